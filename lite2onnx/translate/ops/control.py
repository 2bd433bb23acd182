"""Subgraphs and resource variables."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.translate.builder import Value, qdq, scopes
from lite2onnx.translate.builder.arrays import where
from lite2onnx.translate.driver import AnyValue, Driver
from lite2onnx.translate.ops.carried import flatten, unflatten, with_item_shapes
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site
from lite2onnx.translate.tensors import qtype_of
from lite2onnx.translate.variables import Handle

T = TypeVar("T")

_MOST_BRANCHES = 256


@translates("STABLEHLO_COMPOSITE", kind="calls")
def composite(
    driver: Driver, *operands: AnyValue, decomposition_subgraph_index: int,
    name: str, version: int, composite_attributes: tuple[int, ...], composite_attributes_format: int,
) -> list[AnyValue]:  # fmt: skip
    del name, version, composite_attributes, composite_attributes_format  # the decomposition has them built in
    return driver.call(decomposition_subgraph_index, operands)


@translates("IF", kind="calls")
def if_(
    driver: Driver, condition: Value, *operands: AnyValue, then_subgraph_index: int, else_subgraph_index: int
) -> list[AnyValue]:
    g = driver.g
    truth = g.cast(g.reshape(condition, []), np.bool_)
    index = g.cast(truth, np.int32)
    return _switch(driver, index, (else_subgraph_index, then_subgraph_index), operands)


@translates("STABLEHLO_CASE", kind="calls")
def case(driver: Driver, index: Value, *operands: AnyValue, branch_subgraph_indices: tuple[int, ...]) -> list[AnyValue]:
    g = driver.g
    last = len(branch_subgraph_indices) - 1
    if not 0 <= last < _MOST_BRANCHES:
        raise UnsupportedError(f"{last + 1} branches; there may be 1 to {_MOST_BRANCHES}")
    if index.dtype != np.int32:
        raise Malformed(f"its index is {index.dtype}, not int32")
    index = g.reshape(index, [])
    index = where(index < 0, last, g.map("Min", index, last))  # any index out of range means the last branch
    return _switch(driver, index, branch_subgraph_indices, operands)


def _switch(driver: Driver, index: Value, branches: Sequence[int], operands: Sequence[AnyValue]) -> list[AnyValue]:
    if index.is_constant:
        return driver.call(branches[index.array.item()], operands)
    if len(set(branches)) == 1:
        return driver.call(branches[0], operands)
    written = _variables_written(driver, branches, operands)
    by_branch: list[list[AnyValue]] = []

    def emit(number: int) -> list[Value]:
        results, state = _with_state(driver, written, None, lambda: driver.call(branches[number], operands))
        by_branch.append(results)
        return flatten(results) + state

    merged = scopes.switch(driver.g, index, range(len(branches)), emit)
    return _finish(driver, by_branch[-1], written, merged)


@translates("WHILE", kind="calls")
def while_(driver: Driver, *operands: AnyValue, cond_subgraph_index: int, body_subgraph_index: int) -> list[AnyValue]:
    loop = _While(driver, cond_subgraph_index, body_subgraph_index)
    unrolled = loop.unrolled(operands)
    return loop.as_loop(operands) if unrolled is None else unrolled


@dataclass(frozen=True)
class _While:
    driver: Driver
    condition: int
    body: int

    def unrolled(self, values: Sequence[AnyValue]) -> list[AnyValue] | None:
        """The results, if constants decide the condition, and end the loop soon enough."""
        g = self.driver.g
        variables = self.driver.variables
        before = dict(variables.written)
        with g.graph.scope() as nodes:
            for _ in range(g.target.unrolled_trips + 1):
                go_on = self._go_on(values)
                if not go_on.is_constant or not go_on.array:
                    break
                values = self._trip(values)
                if not scopes.may_unroll(g, nodes):
                    break
        if not go_on.is_constant or go_on.array:
            variables.written = before
            return None
        g.graph.nodes.extend(nodes)
        return list(values)

    def as_loop(self, initial: Sequence[AnyValue]) -> list[AnyValue]:
        driver = self.driver
        initial = with_item_shapes(driver.g, initial, self._trip_without_effects)
        written = _variables_written(driver, [self.condition, self.body], initial)
        condition = self._go_on(initial)
        # What the body hands on unchanged is read from outside the loop.
        graph = driver.model.subgraphs[self.body]
        if not len(graph.inputs) == len(graph.outputs) == len(initial):
            raise Malformed(f"its body does not take and give {len(initial)} values")
        changing = [position for position, index in enumerate(graph.inputs) if index != graph.outputs[position]]
        first = [initial[position] for position in changing]
        count = len(flatten(first))

        def all_values(changed: Sequence[AnyValue]) -> list[AnyValue]:
            by_position = dict(zip(changing, changed, strict=True))
            return [by_position.get(position, value) for position, value in enumerate(initial)]

        def trip(carried: Sequence[Value]) -> tuple[Value, list[Value]]:
            results = self._trip(all_values(unflatten(first, carried)))
            return self._go_on(results), flatten([results[position] for position in changing])

        def body(_: Value, carried: list[Value]) -> tuple[Value, list[Value], list[Value]]:
            (again, results), state = _with_state(driver, written, carried[count:], lambda: trip(carried))
            return again, results + state, []

        state = [driver.variables[key] for key in written]
        last, _ = scopes.loop(driver.g, body, flatten(first) + state, condition=condition)
        return all_values(_finish(driver, first, written, last))

    def _go_on(self, values: Sequence[AnyValue]) -> Value:
        answers = flatten(self.driver.call(self.condition, values))
        if len(answers) != 1 or answers[0].dtype != np.bool_:
            raise Malformed("its condition is not a single bool")
        return self.driver.g.reshape(answers[0], [])

    def _trip_without_effects(self, values: Sequence[AnyValue]) -> list[AnyValue]:
        results, _ = _with_state(self.driver, [], None, lambda: self._trip(values))
        return results

    def _trip(self, values: Sequence[AnyValue]) -> list[AnyValue]:
        results = self.driver.call(self.body, values)
        if list(map(type, results)) != list(map(type, values)):
            raise Malformed("its body gives other kinds of value than it takes")
        if any(isinstance(old, Handle) and old != new for old, new in zip(values, results, strict=True)):
            raise UnsupportedError("the loop swaps one variable's handle for another")
        return results


@translates("CALL_ONCE", kind="calls")
def call_once(driver: Driver, *, init_subgraph_index: int) -> list[AnyValue]:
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
def read_variable(driver: Driver, handle: Handle, *, site: Site) -> Value:
    if handle not in driver.variables.inputs:
        raise Malformed(f"it reads the variable {handle.name!r} before anything assigns it")
    value = driver.variables[handle]
    qtype = qtype_of(site.outputs[0])
    if qtype and value.dtype == qtype.unsigned().dtype:
        return qdq.encoded(value, qtype.unsigned())
    return value


@translates("ASSIGN_VARIABLE", kind="calls")
def assign_variable(driver: Driver, handle: Handle, value: Value) -> list[AnyValue]:
    g = driver.g
    if g.target.integer_state and g.holds_integers and value.qtype:
        driver.variables[handle] = qdq.integers(qdq.with_dtype(g, value, np.uint8))
    else:
        driver.variables[handle] = qdq.to_float(g, value)
    return []


def _variables_written(driver: Driver, callees: Sequence[int], operands: Sequence[AnyValue]) -> list[Hashable]:
    graphs = [graph for callee in callees for graph in driver.model.reachable(callee)]
    if not any(tensor.is_state for graph in graphs for tensor in graph.tensors):
        return []
    # Remembered, or each level of nesting would translate all those inside it twice.
    handles = tuple(x for x in operands if isinstance(x, Handle))
    call = tuple(callees), handles, tuple(x.shape for x in flatten(operands))
    if call not in driver.variables.written_by:
        driver.variables.written_by[call] = _written_in_a_dry_run(driver, callees, operands)
    return driver.variables.written_by[call]


def _written_in_a_dry_run(driver: Driver, callees: Sequence[int], operands: Sequence[AnyValue]) -> list[Hashable]:
    """Found by translating the callees once, and throwing the nodes away."""
    before = dict(driver.variables.written)
    changed: list[Hashable] = []
    with driver.g.graph.scope():
        # Not constants, which would fold an inner IF down to its first trip's branch.
        opaque = unflatten(operands, scopes.unknown_like(driver.g, flatten(operands)))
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


def _finish(driver: Driver, like: Sequence[AnyValue], keys: Sequence[Hashable], values: list[Value]) -> list[AnyValue]:
    driver.variables.written.update(zip(keys, values[len(values) - len(keys) :], strict=True))
    return unflatten(like, values)
