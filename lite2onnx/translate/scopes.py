"""ONNX's If and Loop, from Python functions that emit their bodies."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lite2onnx.errors import UnsupportedError
from lite2onnx.model import Shape
from lite2onnx.translate import qdq
from lite2onnx.translate.builder import Builder, known
from lite2onnx.translate.graph import live_nodes, value_info
from lite2onnx.translate.layout import natural
from lite2onnx.translate.value import Dim, Value

if TYPE_CHECKING:
    import onnx

Body = Callable[[Value, list[Value]], tuple[Value | None, Sequence[Value], Sequence[Value]]]
"""(trip number, carried values) -> (whether to go on, or None for always; carried values; values to stack)."""


def branch(
    g: Builder, condition: Value, then: Callable[[], Sequence[Value]], otherwise: Callable[[], Sequence[Value]]
) -> list[Value]:
    graphs, results = {}, []
    for attribute, emit in (("then_branch", then), ("else_branch", otherwise)):
        with g.graph.scope() as nodes:
            results.append(emit())
            graphs[attribute] = _subgraph(g, nodes, [], results[-1])
    merged = [replace(a, shape=_common_shape(a, b)) for a, b in zip(*results, strict=True)]
    return _named(merged, g.graph.add("If", [_name(g, condition)], len(merged), graphs)) if merged else []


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
        widened = [replace(x, shape=_common_shape(x, y)) for x, y in zip(carried, outputs, strict=True)]
        if [x.shape for x in widened] == [x.shape for x in carried]:
            break
        carried = widened
    length = known([trips])[0] if trips is not None and again is None else None
    results = carried + [replace(x, shape=(length, *x.shape)) for x in stacked]
    operands = [None if trips is None else g.scalar(trips), g.const(True) if condition is None else condition, *initial]
    results = _named(results, g.graph.add("Loop", [_name(g, x) for x in operands], len(results), {"body": graph}))
    return results[: len(carried)], results[len(carried) :]


def unknown_like(g: Builder, values: Collection[Value]) -> list[Value]:
    """Inputs of a body, with the types and shapes of `values`."""
    return _named(list(values), [g.graph.fresh("carried") for _ in values])


def _name(g: Builder, x: Value | None) -> str:
    return g.name_of(g.view(x))


def _named(like: Sequence[Value], names: Sequence[str]) -> list[Value]:
    return [replace(x, name=name, data=None, order=natural(x.rank)) for x, name in zip(like, names, strict=True)]


def _common_shape(a: Value, b: Value) -> Shape:
    if a.rank != b.rank or a.dtype != b.dtype or a.encoding != b.encoding:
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
