"""Convolutions, plain and transposed."""

from collections.abc import Sequence

from lite2onnx.errors import Malformed
from lite2onnx.model import Tensor
from lite2onnx.translate.builder import Builder, Dim, Value, known
from lite2onnx.translate.builder.arrays import Span, arange, filled, larger, padded, sliced, take
from lite2onnx.translate.builder.layout import channels_first
from lite2onnx.translate.ops.window import Margins, check_fits, check_positive, margin, margins, with_pads
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site


@translates("CONV_2D")
def conv_2d(
    g: Builder, x: Value, kernel: Value, bias: Value | None = None, *,
    padding: str, stride_h: int, stride_w: int, dilation_h_factor: int, dilation_w_factor: int,
    site: Site, leading_pad: Margins = (),
) -> Value:  # fmt: skip
    strides = (stride_h, stride_w)
    dilations = (dilation_h_factor, dilation_w_factor)
    return _conv(g, site, x, kernel.transposed((0, 3, 1, 2)), bias, padding, strides, dilations, leading_pad)


@translates("DEPTHWISE_CONV_2D")
def depthwise_conv_2d(
    g: Builder, x: Value, kernel: Value, bias: Value | None = None, *,
    padding: str, stride_h: int, stride_w: int, dilation_h_factor: int, dilation_w_factor: int,
    depth_multiplier: int, site: Site, leading_pad: Margins = (),
) -> Value:  # fmt: skip
    del depth_multiplier  # LiteRT takes it from the shapes, and old files have it wrong
    strides = (stride_h, stride_w)
    dilations = (dilation_h_factor, dilation_w_factor)
    if kernel.fixed(0) != 1:
        raise Malformed(f"its kernel has the shape {list(kernel.shape)}")
    if x.shape[3] is None:
        x = _one_channel_per_filter(g, x, kernel.fixed(3))
    return _conv(g, site, x, kernel.transposed((3, 0, 1, 2)), bias, padding, strides, dilations, leading_pad)


@translates("CONV_3D")
def conv_3d(
    g: Builder, x: Value, kernel: Value, bias: Value | None = None, *, padding: str,
    stride_d: int, stride_h: int, stride_w: int, dilation_d_factor: int, dilation_h_factor: int, dilation_w_factor: int,
    site: Site,
) -> Value:  # fmt: skip
    strides = (stride_d, stride_h, stride_w)
    dilations = (dilation_d_factor, dilation_h_factor, dilation_w_factor)
    return _conv(g, site, x, kernel.transposed((4, 3, 0, 1, 2)), bias, padding, strides, dilations)


@translates("TRANSPOSE_CONV")
def transpose_conv(
    g: Builder, shape: Value, kernel: Value, x: Value, bias: Value | None = None, *,
    padding: str, stride_h: int, stride_w: int,
) -> Value:  # fmt: skip
    sizes = g.elements(shape)[1:-1]
    return conv_transposed(g, x, kernel.transposed((3, 0, 1, 2)), bias, padding, sizes, (stride_h, stride_w), (1, 1))


@translates("CONV_3D_TRANSPOSE")
def conv_3d_transpose(
    g: Builder, shape: Value, kernel: Value, x: Value, bias: Value | None = None, *, padding: str,
    stride_d: int, stride_h: int, stride_w: int, dilation_d_factor: int, dilation_h_factor: int, dilation_w_factor: int,
) -> Value:  # fmt: skip
    strides = (stride_d, stride_h, stride_w)
    dilations = (dilation_d_factor, dilation_h_factor, dilation_w_factor)
    sizes = g.elements(shape)[1:-1]
    return conv_transposed(g, x, kernel.transposed((4, 3, 0, 1, 2)), bias, padding, sizes, strides, dilations)


def _conv(
    g: Builder, site: Site, x: Value, kernel: Value, bias: Value | None,
    padding: str, strides: Sequence[int], dilations: Sequence[int], leading_pad: Margins = (),
) -> Value:  # fmt: skip
    """`leading_pad` is a zero PAD that a pass folded into a VALID convolution."""
    window = [kernel.fixed(axis) for axis in range(2, kernel.rank)]
    order = channels_first(kernel.rank)
    pairs = margins(x, padding, window, strides, dilations)
    depth = kernel.fixed(1)
    if not depth:
        raise Malformed("its kernel has no channels")
    channels = x.shape[-1]
    if channels is None:
        channels = _likely_channels(site.inputs[0], depth)
    groups, spare = divmod(channels, depth)
    if spare or not groups or kernel.fixed(0) % groups:
        raise Malformed(f"its kernel does not fit an input of {channels} channels")
    check_fits(x, window, dilations, leading_pad or pairs)
    x, pads = with_pads(g, x, leading_pad or pairs)
    return g.emit(
        "Conv", x.transposed(order), kernel, _checked_bias(g, bias, kernel.fixed(0)), order=order,
        kernel_shape=window, pads=pads, strides=strides, dilations=dilations, group=groups,
    )  # fmt: skip


def _one_channel_per_filter(g: Builder, x: Value, filters: int) -> Value:
    """ONNX needs the number of groups before run time. With each channel repeated, that is the number of filters."""
    channels = x.dim(3)
    multiplier = filters // larger(channels, 1)
    sources = filled(g, [channels, multiplier], g.unsqueeze(arange(g, channels), [1]))
    return take(g, x, g.reshape(sources, [filters]), 3)


def _likely_channels(declared: Tensor | None, depth: int) -> int:
    """For an open number of channels: the file's default if that makes whole groups, or else one group."""
    default = declared.default_shape[-1] if declared and declared.default_shape else 0
    return default if default and default % depth == 0 else depth


def _checked_bias(g: Builder, bias: Value | None, channels: int) -> Value | None:
    if bias is None or bias.size == 0:
        return None
    return g.reshape(bias, [channels])


def conv_transposed(
    g: Builder, x: Value, kernel: Value, bias: Value | None,
    padding: str, sizes: Sequence[Dim], strides: Sequence[int], dilations: Sequence[int],
) -> Value:  # fmt: skip
    """The gradient of a convolution over an input of `sizes`, with `kernel` as [in, out, ...]."""
    window = [kernel.fixed(axis) for axis in range(2, kernel.rank)]
    order = channels_first(kernel.rank)
    check_positive(window, strides, dilations)
    if x.shape[-1] not in (None, kernel.shape[0]):
        raise Malformed(f"its kernel does not fit an input of {x.shape[-1]} channels")
    bias = _checked_bias(g, bias, kernel.fixed(1))
    fronts = []
    backs = []
    for axis, (size, taps, stride, dilation) in enumerate(zip(sizes, window, strides, dilations, strict=True), 1):
        extent = (taps - 1) * dilation + 1
        fronts.append(margin(padding, size, extent, stride)[0])
        backs.append((x.dim(axis) - 1) * stride + extent - fronts[-1] - size)

    def spread(bias: Value | None, pads: Sequence[int], extra: Sequence[int]) -> Value:
        return g.emit(
            "ConvTranspose", x.transposed(order), kernel, bias, order=order, kernel_shape=window,
            strides=strides, dilations=dilations, pads=[*pads, *pads], output_padding=extra,
        )  # fmt: skip

    # CUDA takes only symmetric pads, so the rest of the far margin is added or sliced off.
    pads = [front for front in known(fronts) if front is not None]
    differences = [front - back for front, back in zip(fronts, backs, strict=True)]
    short = [size for size in known(differences) if size is not None]
    if len(short) == len(sizes) and all(size < stride for size, stride in zip(short, strides, strict=True)):
        y = spread(bias, pads, [max(size, 0) for size in short])
        return sliced(g, y, {axis: Span(0, size) for axis, size in enumerate(short, 1) if size < 0})
    crops = {axis: (-front, -back) for axis, (front, back) in enumerate(zip(fronts, backs, strict=True), 1)}
    y = padded(g, spread(None, [0] * len(sizes), [0] * len(sizes)), crops)
    return y if bias is None else y + bias
