"""The order of the passes for ONNX Runtime's CPU provider."""

from lite2onnx.passes import convolutions, widening
from lite2onnx.passes.scope import Pass, on_program
from lite2onnx.passes.scope import on_reachable_subgraphs as everywhere
from lite2onnx.program import Program
from lite2onnx.targets import gelu, normalization
from lite2onnx.targets.cpu import (
    attention,
    blocked,
    broadcasting,
    halves,
    integer_elementwise,
    integer_weights,
    interpolation,
    narrow,
    packing,
    scales,
    shortcuts,
)
from lite2onnx.targets.plain import schedule


def passes(block: int, *, signed_weights: bool, fuses_hard_sigmoid: bool) -> tuple[Pass, ...]:
    """`block` is how many channels the provider packs together, or 0 if it does not."""
    on_stored_weights = [
        everywhere(integer_weights.look_up_before_dequantizing),
        on_program(integer_weights.products_on_integer_kernels, signed_weights=signed_weights),
    ]
    tuning = [
        on_program(attention.fuse_attention),
        everywhere(attention.update_rows_in_one_copy),
        everywhere(normalization.fuse_norms),
        everywhere(gelu.fuse_gelu),
        everywhere(convolutions.pointwise_as_dense),
        everywhere(convolutions.conv_before_upsampling),
        *(_for_blocks(block, signed_weights, fuses_hard_sigmoid) if block else []),
        everywhere(integer_elementwise.maximum_on_integers),
        everywhere(integer_elementwise.rescale_by_adding_zero),
        everywhere(broadcasting.lengthen_broadcast_rows),
        everywhere(integer_elementwise.subtract_on_integers),
    ]
    return schedule(on_stored_weights, tuning)


def _for_blocks(block: int, signed_weights: bool, fuses_hard_sigmoid: bool) -> list[Pass]:
    def pack(program: Program) -> Program:
        is_signed = signed_weights or program.is_calibrated  # `quantize=True` makes weights that cannot saturate
        return everywhere(packing.pack_pixels, signed_weights=is_signed)(program)

    pack_pixels = Pass("pack_pixels", pack)
    return [
        on_program(narrow.convolve_interleaved, block=block),
        pack_pixels,
        everywhere(narrow.prelu_in_spare_channels, block=block),
        everywhere(blocked.single_filter_as_depthwise),
        everywhere(halves.stack_halves_of_picture, block=block),
        everywhere(widening.widen_channels, block=block),
        everywhere(shortcuts.sum_without_channel_pad, block=block),
        *([everywhere(scales.clamp_sums_in_sixths)] if fuses_hard_sigmoid else []),
        everywhere(convolutions.fold_scale_into_conv),
        everywhere(blocked.prelu_as_convs),
        everywhere(blocked.enter_blocks_before_sums),
        everywhere(blocked.clamp_in_conv),
        everywhere(blocked.spread_gates),
        everywhere(blocked.depth_to_space_by_rows),
        pack_pixels,  # again, for the convolutions that widening has changed
        everywhere(interpolation.resize_as_products),
    ]
