"""Pure functions from subgraph to subgraph. Each documents itself by a before and an after.

A tensor keeps its index only while it keeps its meaning, so what survives can still be compared with the reference.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from lite2onnx.interface import Entry
from lite2onnx.model import Subgraph
from lite2onnx.passes.operands import relabel_constants
from lite2onnx.passes.padding import channel_pad_as_conv, fold_spatial_pad

Pass: TypeAlias = Callable[[Subgraph], Subgraph]

FOR_EVERY_TARGET: tuple[Pass, ...] = (relabel_constants, fold_spatial_pad)

FOR_THE_CPU: tuple[Pass, ...] = (channel_pad_as_conv,)
"""These keep ONNX Runtime's CPU provider in its blocked layout. They need true shapes, and add nodes that a GPU would
pay for."""


def prepared(entry: Entry) -> Entry:
    subgraphs = tuple(_through(FOR_EVERY_TARGET, graph) for graph in entry.model.subgraphs)
    return replace(entry, model=replace(entry.model, subgraphs=subgraphs))


def tuned(entry: Entry) -> Entry:
    return entry.with_graph(_through(FOR_THE_CPU, entry.graph))


def _through(passes: tuple[Pass, ...], graph: Subgraph) -> Subgraph:
    for rewrite in passes:
        graph = rewrite(graph)
    return graph
