"""ONNX's If and Loop, from Python functions that emit their bodies."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.model import Shape
from lite2onnx.translate.builder import qdq
from lite2onnx.translate.builder.arrays import pick, stack
from lite2onnx.translate.builder.emitter import Builder, known
from lite2onnx.translate.builder.graph import live_nodes, value_info
from lite2onnx.translate.builder.layout import natural
from lite2onnx.translate.builder.value import Dim, Value

if TYPE_CHECKING:
    import onnx

Body: TypeAlias = Callable[[Value, list[Value]], tuple[Value | None, Sequence[Value], Sequence[Value]]]
"""(trip number, carried values) -> (whether to go on, or None for always; carried values; values to stack)."""
Step: TypeAlias = Callable[[Value, list[Value], list[Value]], tuple[Sequence[Value], Sequence[Value]]]
"""(trip number, states, a row of each sequence) -> (states, values to stack)."""

_MOST_UNROLLED_NODES = 1 << 14
_MOST_UNROLLED_BYTES = 1 << 28
"""Runtimes repack the weights of each product, so they hold those of an unrolled loop once for each trip."""
_CANNOT_FAIL = frozenset(
    {"Abs", "Add", "Cast", "Clip", "Concat", "Conv", "DequantizeLinear", "Exp", "Gemm", "MatMul", "Mul", "Neg"}
    | {"ReduceSum", "Relu", "Shape", "Sigmoid", "Softmax", "Sqrt", "Sub", "Tanh", "Transpose", "Unsqueeze"}
)


def branch(
    g: Builder, condition: Value, then: Callable[[], Sequence[Value]], otherwise: Callable[[], Sequence[Value]]
) -> list[Value]:
    graphs = {}
    results = []
    for attribute, emit in (("then_branch", then), ("else_branch", otherwise)):
        with g.graph.scope() as nodes:
            results.append(emit())
            graphs[attribute] = _subgraph(g, nodes, [], results[-1])
    merged = _with_common_shapes(*results)
    if not merged:
        return []
    return _named(merged, g.graph.add("If", [_name(g, condition)], len(merged), graphs))


def switch(g: Builder, index: Value, cases: range, emit: Callable[[int], list[Value]]) -> list[Value]:
    """The results of `emit(index)`, for an index among `cases`, by a tree of Ifs."""
    if len(cases) == 1:
        return emit(cases[0])
    low, high = cases[: len(cases) // 2], cases[len(cases) // 2 :]
    return branch(g, index < high[0], lambda: switch(g, index, low, emit), lambda: switch(g, index, high, emit))


def loop(
    g: Builder, body: Body, initial: Sequence[Value], *, trips: Dim | None = None, condition: Value | None = None
) -> tuple[list[Value], list[Value]]:
    """The carried values after the last trip, and the stacked ones with a new first axis."""
    carried = list(initial)
    while True:
        with g.graph.scope() as nodes:
            trip, go_on, *inputs = unknown_like(g, [g.const(0, np.int64), g.const(True), *carried])
            again, outputs, stacked = body(trip, inputs)
            graph = _subgraph(g, nodes, [trip, go_on, *inputs], [go_on if again is None else again, *outputs, *stacked])
        # A size that the body changes is opened, and the body is emitted again.
        widened = _with_common_shapes(carried, outputs)
        if [x.shape for x in widened] == [x.shape for x in carried]:
            break
        carried = widened

    length = known([trips])[0] if trips is not None and again is None else None
    results = carried + [replace(x, shape=(length, *x.shape)) for x in stacked]
    if not results:
        return [], []
    _lift_invariants(g, graph, runs=bool(length))
    most = None if trips is None else g.scalar(trips)
    operands = [most, g.const(True) if condition is None else condition, *initial]
    names = g.graph.add("Loop", [_name(g, x) for x in operands], len(results), {"body": graph})
    results = _named(results, names)
    return results[: len(carried)], results[len(carried) :]


def scan(
    g: Builder, step: Step, trips: Dim, states: Sequence[Value], sequences: Sequence[Value]
) -> tuple[list[Value], list[Value]]:
    """Run `step` along the first axis of `sequences`. Returns the last states, and what it stacked.

    Where the trips are few and known, they are written out.
    """
    sequences = [g.view(x) for x in sequences]

    def body(trip: Value, carried: list[Value]) -> tuple[None, Sequence[Value], Sequence[Value]]:
        return None, *step(trip, carried, [pick(g, x, trip) for x in sequences])

    if isinstance(trips, Value) or not _is_worth_unrolling(g, body, trips, states):
        return loop(g, body, states, trips=trips)
    rows = []
    for trip in range(trips):
        _, states, stacked = body(g.scalar(trip), list(states))
        rows.append(stacked)
    return list(states), [_stacked(g, parts) for parts in zip(*rows, strict=True)]


def may_unroll(g: Builder, nodes: Sequence[onnx.NodeProto], times: int = 1) -> bool:
    """Whether the graph can bear so many copies of these nodes."""
    if any(node.op_type == "Loop" for node in nodes):
        return False
    weights = (g.graph.initializers.get(name) for node in nodes if node.op_type != "Gather" for name in node.input)
    size = sum(array.nbytes for array in weights if array is not None)
    return len(nodes) * times <= _MOST_UNROLLED_NODES and size * times <= _MOST_UNROLLED_BYTES


def unknown_like(g: Builder, values: Collection[Value]) -> list[Value]:
    """Inputs of a body, with the types and shapes of `values`."""
    return _named(list(values), [g.graph.fresh("carried") for _ in values])


def unfolded(g: Builder, x: Value) -> Value:
    """A plain value as if it were no constant. What follows from it stays nodes, which runtimes fold on loading."""
    x = g.view(x)
    return g.placeholder(g.name_of(x), x.dtype, x.shape)


def row_like(x: Value) -> Value:
    """Only its type and shape mean anything."""
    return replace(x, shape=x.shape[1:])


def _is_worth_unrolling(g: Builder, body: Body, trips: int, states: Sequence[Value]) -> bool:
    if trips == 1:
        return True
    if not 0 < trips <= g.target.unrolled_trips:
        return False
    with g.graph.scope() as nodes:
        trip, *carried = unknown_like(g, [g.const(0, np.int64), *states])
        body(trip, carried)
    return may_unroll(g, nodes, trips)


def _stacked(g: Builder, rows: Sequence[Value]) -> Value:
    """Rows of a known shape are joined first, which saves a node for each."""
    shape = rows[0].shape
    if not shape or None in shape or any(row.shape != shape for row in rows):
        return stack(g, rows, 0)
    return g.reshape(g.emit("Concat", *rows, axis=0), [len(rows), *rows[0].dims()])


def _lift_invariants(g: Builder, body: onnx.GraphProto, runs: bool) -> None:
    """Move what is the same on every trip to before the loop.

    Unless the loop is sure to run, a node that may fail on its values must stay: the condition may guard against that.
    """
    varying = {value.name for value in body.input}
    results = {value.name for value in body.output}
    kept = []
    for node in body.node:
        reads = {node.output[0]}
        live_nodes([node], reads)
        if varying.isdisjoint(reads) and results.isdisjoint(node.output) and (runs or node.op_type in _CANNOT_FAIL):
            g.graph.nodes.append(node)
        else:
            varying.update(node.output)
            kept.append(node)
    del body.node[:]
    body.node.extend(kept)


def _name(g: Builder, x: Value | None) -> str:
    return g.name_of(g.view(x))


def _named(like: Sequence[Value], names: Sequence[str]) -> list[Value]:
    return [replace(x, name=name, data=None, order=natural(x.rank)) for x, name in zip(like, names, strict=True)]


def _with_common_shapes(values: Sequence[Value], others: Sequence[Value]) -> list[Value]:
    if len(values) != len(others):
        raise Malformed(f"it has {len(values)} values in one branch or trip, and {len(others)} in another")
    return [replace(a, shape=_common_shape(a, b)) for a, b in zip(values, others, strict=True)]


def _common_shape(a: Value, b: Value) -> Shape:
    if a.rank != b.rank or a.dtype != b.dtype or a.qtype != b.qtype:
        raise UnsupportedError("a tensor has another rank, type or quantization in another branch or trip")
    return tuple(p if p == q else None for p, q in zip(a.shape, b.shape, strict=True))


def _subgraph(
    g: Builder, nodes: list[onnx.NodeProto], inputs: Sequence[Value], outputs: Sequence[Value]
) -> onnx.GraphProto:
    from onnx import helper

    # A subgraph's outputs must be its own, and distinct.
    copies = [g.graph.add("Identity", [_name(g, qdq.integers(x))], 1, {})[0] for x in outputs]
    return helper.make_graph(
        live_nodes(nodes, set(copies)),
        g.graph.fresh("body"),
        [value_info(x.name, x.stored_dtype, x.shape) for x in inputs],
        [value_info(name, x.stored_dtype, x.shape) for name, x in zip(copies, outputs, strict=True)],
    )
