"""Rewrites that only ONNX Runtime's CPU provider gains from."""

from functools import partial

from lite2onnx.model.editor import SubgraphPass
from lite2onnx.passes.scope import Pass, on_reachable_subgraphs
from lite2onnx.targets.cpu.activations import fuse_gelu, maximum_as_prelu
from lite2onnx.targets.cpu.attention import fuse_attention, update_rows_in_one_copy
from lite2onnx.targets.cpu.blocked import (
    clamp_in_conv,
    depth_to_space_by_rows,
    enter_blocks_before_sums,
    prelu_as_convs,
    product_as_conv,
    spread_gates,
)
from lite2onnx.targets.cpu.broadcasting import lengthen_broadcast_rows
from lite2onnx.targets.cpu.integer import pack_pixels
from lite2onnx.targets.cpu.integer_elementwise import (
    maximum_on_integers,
    prelu_on_integers,
    rescale_by_adding_zero,
    subtract_on_integers,
)
from lite2onnx.targets.cpu.integer_weights import look_up_before_dequantizing, products_on_integer_kernels
from lite2onnx.targets.cpu.interpolation import resize_as_products
from lite2onnx.targets.cpu.narrow import convolve_interleaved, prelu_in_spare_channels
from lite2onnx.targets.cpu.normalization import fuse_norms
from lite2onnx.targets.cpu.reordering import conv_before_upsampling, pointwise_as_dense, single_filter_as_depthwise
from lite2onnx.targets.cpu.scales import clamp_sums_in_sixths, fold_scale_into_conv
from lite2onnx.targets.cpu.shortcuts import channel_pad_as_conv, sum_without_channel_pad
from lite2onnx.targets.cpu.widening import widen_channels


def on_stored_weights(*, signed_weights: bool) -> tuple[Pass, ...]:
    """Those that go before anything turns the weights into floats."""
    products = partial(products_on_integer_kernels, signed_weights=signed_weights)
    return on_reachable_subgraphs(look_up_before_dequantizing), products


def passes(block: int, *, signed_weights: bool, fuses_hard_sigmoid: bool) -> tuple[Pass, ...]:
    """Those that need true shapes. `block` is how many channels the provider packs together, or 0 if it does not."""
    first = _everywhere(update_rows_in_one_copy, fuse_norms, fuse_gelu, pointwise_as_dense, conv_before_upsampling)
    last = _everywhere(
        maximum_on_integers, prelu_on_integers, rescale_by_adding_zero, lengthen_broadcast_rows, subtract_on_integers
    )
    blocked = _for_blocks(block, signed_weights, fuses_hard_sigmoid) if block else ()
    return fuse_attention, *first, *blocked, *last


def _for_blocks(block: int, signed_weights: bool, fuses_hard_sigmoid: bool) -> tuple[Pass, ...]:
    pack = partial(pack_pixels, signed_weights=signed_weights)
    rewrites = _everywhere(
        maximum_as_prelu,
        pack,
        partial(prelu_in_spare_channels, block=block),
        partial(widen_channels, block=block),
        single_filter_as_depthwise,
        partial(sum_without_channel_pad, block=block),
        channel_pad_as_conv,
        *([clamp_sums_in_sixths] if fuses_hard_sigmoid else []),
        fold_scale_into_conv,
        prelu_as_convs,
        product_as_conv,
        enter_blocks_before_sums,
        clamp_in_conv,
        spread_gates,
        depth_to_space_by_rows,
        pack,  # again, for the convolutions that widening has changed
        resize_as_products,
    )
    return partial(convolve_interleaved, block=block), *rewrites


def _everywhere(*rewrites: SubgraphPass) -> tuple[Pass, ...]:
    return tuple(map(on_reachable_subgraphs, rewrites))
