"""Pure functions from subgraph to subgraph. Each documents itself by a before and an after.

A tensor keeps its index only while it keeps its meaning, so what survives can still be compared with the reference.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeAlias

from lite2onnx.interface import Entry
from lite2onnx.model import Subgraph
from lite2onnx.passes.blocked import (
    clamp_in_conv,
    depth_to_space_by_rows,
    enter_blocks_before_sums,
    prelu_as_convs,
    spread_gates,
)
from lite2onnx.passes.integer import pack_pixels
from lite2onnx.passes.interpolation import resize_as_products
from lite2onnx.passes.machine import channel_block
from lite2onnx.passes.operands import relabel_constants
from lite2onnx.passes.padding import channel_pad_as_conv, fold_spatial_pad, keep_pad_before_pool
from lite2onnx.passes.reordering import conv_before_upsampling, single_filter_as_depthwise
from lite2onnx.passes.widening import widen_channels

Pass: TypeAlias = Callable[[Subgraph], Subgraph]

FOR_EVERY_TARGET: tuple[Pass, ...] = (relabel_constants, fold_spatial_pad, keep_pad_before_pool)


def for_the_cpu(block: int) -> tuple[Pass, ...]:
    """These need true shapes. `block` is how many channels the CPU provider packs together, or 0 if it does not."""
    if not block:
        return (conv_before_upsampling,)
    return (
        conv_before_upsampling,
        pack_pixels,
        partial(widen_channels, block=block),
        single_filter_as_depthwise,
        channel_pad_as_conv,
        prelu_as_convs,
        enter_blocks_before_sums,
        clamp_in_conv,
        spread_gates,
        depth_to_space_by_rows,
        pack_pixels,  # again, for the convolutions that widening has changed
        resize_as_products,
    )


def prepared(entry: Entry) -> Entry:
    subgraphs = tuple(_through(FOR_EVERY_TARGET, graph) for graph in entry.model.subgraphs)
    return replace(entry, model=replace(entry.model, subgraphs=subgraphs))


def tuned(entry: Entry) -> Entry:
    return entry.with_graph(_through(for_the_cpu(channel_block()), entry.graph))


def _through(passes: tuple[Pass, ...], graph: Subgraph) -> Subgraph:
    for rewrite in passes:
        graph = rewrite(graph)
    return graph
