"""Rewrites that only ONNX Runtime's CPU provider gains from. They need true shapes."""

from functools import partial

from lite2onnx.passes.ort_cpu.blocked import (
    channel_pad_as_conv,
    clamp_in_conv,
    depth_to_space_by_rows,
    enter_blocks_before_sums,
    prelu_as_convs,
    spread_gates,
)
from lite2onnx.passes.ort_cpu.integer import pack_pixels
from lite2onnx.passes.ort_cpu.interpolation import resize_as_products
from lite2onnx.passes.ort_cpu.reordering import conv_before_upsampling, single_filter_as_depthwise
from lite2onnx.passes.ort_cpu.widening import widen_channels
from lite2onnx.passes.scope import Pass, SubgraphPass, on_main_graph


def passes(block: int) -> tuple[Pass, ...]:
    """`block` is how many channels the provider packs together, or 0 if it does not."""
    rewrites: list[SubgraphPass] = [conv_before_upsampling]
    if block:
        rewrites += [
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
        ]
    return tuple(map(on_main_graph, rewrites))
