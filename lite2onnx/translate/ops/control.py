"""Subgraphs and resource variables."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.translate import qdq, scopes
from lite2onnx.translate.arrays import where
from lite2onnx.translate.driver import Driver, Result
from lite2onnx.translate.registry import translates
from lite2onnx.translate.value import Complex, Value
from lite2onnx.translate.variables import Handle

T = TypeVar("T")

_MOST_BRANCHES = 256


@translates("STABLEHLO_COMPOSITE", kind="calls")
def composite(
    driver: Driver, *operands: Result, decomposition_subgraph_index: int,
    name: str, version: int, composite_attributes: tuple[int, ...], composite_attributes_format: int,
) -> list[Result]:  # fmt: skip
    del name, version, composite_attributes, composite_attributes_format  # the decomposition has them built in
    return driver.call(decomposition_subgraph_index, operands)


@translates("IF", kind="calls")
def if_(
    driver: Driver, condition: Value, *operands: Result, then_subgraph_index: int, else_subgraph_index: int
) -> list[Result]:
    g = driver.g
    truth = g.cast(g.reshape(condition, []), np.bool_)
    index = g.cast(truth, np.int32)
    return _switch(driver, index, (else_subgraph_index, then_subgraph_index), operands)


@translates("STABLEHLO_CASE", kind="calls")
def case(driver: Driver, index: Value, *operands: Result, branch_subgraph_indices: tuple[int, ...]) -> list[Result]:
    g = driver.g
    last = len(branch_subgraph_indices) - 1
    if not 0 <= last < _MOST_BRANCHES:
        raise UnsupportedError(f"{last + 1} branches; there may be 1 to {_MOST_BRANCHES}")
    if index.dtype != np.int32:
        raise Malformed(f"its index is {index.dtype}, not int32")
    index = g.reshape(index, [])
    index = where(index < 0, last, g.map("Min", index, last))  # any index out of range means the last branch
    return _switch(driver, index, branch_subgraph_indices, operands)


def _switch(driver: Driver, index: Value, branches: Sequence[int], operands: Sequence[Result]) -> list[Result]:
    if index.is_constant:
        return driver.call(branches[index.array.item()], operands)
    written = _variables_written(driver, branches, operands)
    like: list[Result] = []

    def among(start: int, stop: int) -> list[Value]:
        if (middle := (start + stop) // 2) > start:
            return scopes.branch(driver.g, index < middle, lambda: among(start, middle), lambda: among(middle, stop))
        like[:], state = _with_state(driver, written, None, lambda: driver.call(branches[start], operands))
        return _flatten(like) + state

    results = among(0, len(branches))
    return _finish(driver, like, written, results)


@translates("WHILE", kind="calls")
def while_(driver: Driver, *operands: Result, cond_subgraph_index: int, body_subgraph_index: int) -> list[Result]:
    g = driver.g
    written = _variables_written(driver, [cond_subgraph_index, body_subgraph_index], operands)
    count = len(_flatten(operands))

    def go_on(values: Sequence[Result]) -> Value:
        (answer,) = _flatten(driver.call(cond_subgraph_index, values))
        return g.reshape(answer, [])

    def trip(carried: Sequence[Value]) -> tuple[Value, list[Value]]:
        results = driver.call(body_subgraph_index, _unflatten(operands, carried))
        if [x for x in results if isinstance(x, Handle)] != [x for x in operands if isinstance(x, Handle)]:
            raise UnsupportedError("the loop swaps one variable's handle for another")
        return go_on(results), _flatten(results)

    def body(_: Value, carried: list[Value]) -> tuple[Value, list[Value], list[Value]]:
        (again, results), state = _with_state(driver, written, carried[count:], lambda: trip(carried))
        return again, results + state, []

    condition = go_on(operands)
    initial = _flatten(operands) + [driver.variables[key] for key in written]
    return _finish(driver, operands, written, scopes.loop(g, body, initial, condition=condition)[0])


@translates("CALL_ONCE", kind="calls")
def call_once(driver: Driver, *, init_subgraph_index: int) -> list[Result]:
    """The initialiser runs now, and what it assigns becomes the state's default."""
    variables = driver.variables
    if init_subgraph_index in driver.initialised:
        return []
    driver.initialised.add(init_subgraph_index)
    before = dict(variables.written)
    with driver.g.folding_any_size():
        driver.call(init_subgraph_index, [])
    assigned = variables.written
    variables.written = before
    for key, value in assigned.items():
        if value is not before.get(key):
            if value.data is None:
                raise UnsupportedError("a variable's first value is not a constant")
            variables.declare(key, value.data)
    return []


@translates("VAR_HANDLE", kind="calls")
def var_handle(driver: Driver, *, container: str, shared_name: str) -> Handle:
    return Handle(container, shared_name)


@translates("READ_VARIABLE", kind="calls")
def read_variable(driver: Driver, handle: Handle) -> Value:
    if handle not in driver.variables.inputs:
        raise Malformed(f"it reads the variable {handle.name!r} before anything assigns it")
    return driver.variables[handle]


@translates("ASSIGN_VARIABLE", kind="calls")
def assign_variable(driver: Driver, handle: Handle, value: Value) -> list[Result]:
    driver.variables[handle] = qdq.to_float(driver.g, value)
    return []


def _variables_written(driver: Driver, callees: Sequence[int], operands: Sequence[Result]) -> list[Hashable]:
    """Found by translating the callees once, and throwing the nodes away."""
    graphs = [graph for callee in callees for graph in driver.model.reachable(callee)]
    if not any(tensor.is_state for graph in graphs for tensor in graph.tensors):
        return []
    before = dict(driver.variables.written)
    changed: list[Hashable] = []
    with driver.g.graph.scope():
        # Not constants, which would fold an inner IF down to its first trip's branch.
        opaque = _unflatten(operands, scopes.unknown_like(driver.g, _flatten(operands)))
        for callee in callees:
            driver.variables.written.update(zip(before, scopes.unknown_like(driver.g, before.values()), strict=True))
            untouched = dict(driver.variables.written)
            driver.call(callee, opaque)
            changed += [key for key, value in driver.variables.written.items() if value is not untouched.get(key)]
    driver.variables.written = before
    return list(dict.fromkeys(changed))


def _with_state(
    driver: Driver, keys: Sequence[Hashable], values: Sequence[Value] | None, emit: Callable[[], T]
) -> tuple[T, list[Value]]:
    """Run `emit` in a body, where the variables `keys` start as `values`, and return their last values too."""
    variables = driver.variables
    outer = dict(variables.written)
    variables.written.update(zip(keys, values or [], strict=False))
    result = emit()
    state = [variables[key] for key in keys]
    variables.written = outer
    return result, state


def _finish(driver: Driver, like: Sequence[Result], keys: Sequence[Hashable], values: list[Value]) -> list[Result]:
    driver.variables.written.update(zip(keys, values[len(values) - len(keys) :], strict=True))
    return _unflatten(like, values)


def _flatten(results: Sequence[Result]) -> list[Value]:
    """The values that cross into or out of an ONNX subgraph."""
    return [part for x in results if not isinstance(x, Handle) for part in (x if isinstance(x, Complex) else [x])]


def _unflatten(like: Sequence[Result], values: Sequence[Value]) -> list[Result]:
    rest = iter(values)
    return [
        x if isinstance(x, Handle) else Complex(next(rest), next(rest)) if isinstance(x, Complex) else next(rest)
        for x in like
    ]
