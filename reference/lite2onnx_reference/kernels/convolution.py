"""Convolutions, channel-last."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import check_rank, check_same_type, integers
from lite2onnx_reference.kernels.windows import Window, windows
from lite2onnx_reference.quantization import weighted
from lite2onnx_reference.registry import kernel

# The width of LiteRT's accumulator. Ours is a float.
_ACCUMULATOR = ("quantized_bias_type",)
_PATCH_BYTES = 1 << 20


@kernel("CONV_2D", reads=weighted(0, 1, 2), ignores=_ACCUMULATOR)
def conv_2d(
    x: Array, weights: Array, bias: Array | None = None, *, call: Call,
    padding: str, stride_h: int, stride_w: int, dilation_h_factor: int, dilation_w_factor: int,
) -> Array:  # fmt: skip
    axes = windows(
        padding, x.shape[1:-1], weights.shape[1:-1], (stride_h, stride_w), (dilation_h_factor, dilation_w_factor)
    )
    return add_bias(_correlate(x, weights, axes, call), bias)


@kernel("CONV_3D")
def conv_3d(
    x: Array, weights: Array, bias: Array | None = None, *, call: Call, padding: str,
    stride_d: int, stride_h: int, stride_w: int, dilation_d_factor: int, dilation_h_factor: int, dilation_w_factor: int,
) -> Array:  # fmt: skip
    dilations = dilation_d_factor, dilation_h_factor, dilation_w_factor
    axes = windows(padding, x.shape[1:-1], weights.shape[:-2], (stride_d, stride_h, stride_w), dilations)
    return add_bias(_correlate(x, np.moveaxis(weights, -1, 0), axes, call), bias)


# LiteRT takes the multiplier from the shapes: some converters wrote it wrongly.
@kernel("DEPTHWISE_CONV_2D", reads=weighted(0, 1, 2), ignores=("depth_multiplier",))
def depthwise_conv_2d(
    x: Array, weights: Array, bias: Array | None = None, *, call: Call,
    padding: str, stride_h: int, stride_w: int, dilation_h_factor: int, dilation_w_factor: int,
) -> Array:  # fmt: skip
    axes = windows(
        padding, x.shape[1:-1], weights.shape[1:-1], (stride_h, stride_w), (dilation_h_factor, dilation_w_factor)
    )
    check_same_type(x, weights)
    require(x.shape[-1], "its input has no channels")
    multiplier, rest = divmod(weights.shape[-1], x.shape[-1])
    require(len(weights) == 1 and not rest, f"weights {list(weights.shape)} do not fit {x.shape[-1]} channels")
    call.check_size((*x.shape[:-1], weights.shape[-1]), x.dtype)
    patches = _patches(x if multiplier == 1 else x.repeat(multiplier, axis=-1), axes, call)
    batch, height, width, *taps, channels = patches.shape
    if stride_w > 1:
        return add_bias(np.einsum("nhwijc,ijc->nhwc", patches, weights[0]), bias)
    # Whole rows are contiguous here, and einsum is far faster along one long axis.
    call.check_size((*taps, width, channels), x.dtype)
    rows = np.moveaxis(patches, 2, 4).reshape(batch, height, *taps, width * channels)
    y = np.einsum("nhijr,ijr->nhr", rows, np.tile(weights[0], width))
    return add_bias(y.reshape(batch, height, width, channels), bias)


@kernel("TRANSPOSE_CONV", reads=weighted(2, 1, 3), ignores=_ACCUMULATOR)
def transpose_conv(
    shape: Array, weights: Array, x: Array, bias: Array | None = None, *, call: Call,
    padding: str, stride_h: int, stride_w: int,
) -> Array:  # fmt: skip
    axes = windows(padding, _spatial(shape, x, len(weights)), weights.shape[1:-1], (stride_h, stride_w))
    return add_bias(spread(x, weights, axes, call), bias)


@kernel("CONV_3D_TRANSPOSE")
def conv_3d_transpose(
    shape: Array, weights: Array, x: Array, bias: Array | None = None, *, call: Call, padding: str,
    stride_d: int, stride_h: int, stride_w: int, dilation_d_factor: int, dilation_h_factor: int, dilation_w_factor: int,
) -> Array:  # fmt: skip
    weights = np.moveaxis(weights, -2, 0)
    strides = stride_d, stride_h, stride_w
    dilations = dilation_d_factor, dilation_h_factor, dilation_w_factor
    axes = windows(padding, _spatial(shape, x, len(weights)), weights.shape[1:-1], strides, dilations)
    return add_bias(spread(x, weights, axes, call), bias)


def add_bias(y: Array, bias: Array | None) -> Array:
    """Adds the bias in place."""
    if bias is not None:
        check_same_type(y, bias)
        require(bias.size == y.shape[-1], f"a bias of {bias.size} does not fit {y.shape[-1]} channels")
        bias = bias.ravel()
        if y.ndim > 2 and y.flags.c_contiguous and y.size:
            # NumPy is slow along a short axis, so add to whole rows.
            rows = y.reshape(-1, y.shape[-2] * y.shape[-1])
            rows += np.tile(bias, y.shape[-2])
        else:
            y += bias
    return y


def _patches(x: Array, axes: Sequence[Window], call: Call) -> Array:
    """A view [batch, *places, *taps, channels] of x, padded with zeros."""
    places = [axis.count for axis in axes]
    taps = [axis.taps for axis in axes]
    if 0 in places:
        return call.full((len(x), *places, *taps, x.shape[-1]), 0, x.dtype)
    if any(axis.before or axis.after for axis in axes):
        padded = call.full((len(x), *(a.before + a.length + a.after for a in axes), x.shape[-1]), 0, x.dtype)
        padded[:, *(slice(axis.before, axis.before + axis.length) for axis in axes)] = x
        x = padded
    spatial = tuple(range(1, len(axes) + 1))
    view = sliding_window_view(np.ascontiguousarray(x), [axis.span for axis in axes], spatial)
    strided = (slice(None, axis.count * axis.stride, axis.stride) for axis in axes)
    dilated = (slice(None, None, axis.dilation) for axis in axes)
    return np.moveaxis(view[:, *strided, :, *dilated], len(axes) + 1, -1)


def _correlate(x: Array, weights: Array, axes: Sequence[Window], call: Call) -> Array:
    """`weights` is [filters, *taps, channels of one group]."""
    check_same_type(x, weights)
    depth = weights.shape[-1]
    require(depth and x.shape[-1], "its operands have no channels")
    groups, rest = divmod(x.shape[-1], depth)
    require(not rest and not len(weights) % groups, f"weights {list(weights.shape)} do not fit {x.shape[-1]} channels")
    shape = (len(x), *(axis.count for axis in axes), len(weights))
    call.check_size(shape, x.dtype)
    if groups == 1 and all(axis.stride == 1 for axis in axes):
        if all(axis.taps == 1 for axis in axes):
            return (x.reshape(-1, depth) @ weights.reshape(-1, depth).T).reshape(shape)
        if 8 * len(weights) <= depth:
            return _correlate_few_filters(x, weights, axes, call)
    y = np.empty(shape, x.dtype)
    patches = _patches(x, axes, call)
    filters = weights.reshape(groups, len(weights) // groups, -1)

    # Patches are copied out a few rows at a time, which bounds the memory.
    row = (len(x), *patches.shape[2:-1], depth)
    call.check_size(row, x.dtype)
    rows = max(_PATCH_BYTES // max(math.prod(row) * x.itemsize, 1), 1)
    for group, top in itertools.product(range(groups), range(0, shape[1], rows)):
        block = patches[:, top : top + rows, ..., group * depth : (group + 1) * depth]
        target = y[:, top : top + rows, ..., group * filters.shape[1] : (group + 1) * filters.shape[1]]
        target[...] = (block.reshape(-1, filters.shape[2]) @ filters[group].T).reshape(target.shape)
    return y


def _correlate_few_filters(x: Array, weights: Array, axes: Sequence[Window], call: Call) -> Array:
    """Multiplies first and shifts afterwards: with few filters, copying out patches would cost more than the sums."""
    call.check_size((*weights.shape[1:-1], *x.shape[:-1]), x.dtype)
    y = np.zeros((len(weights), len(x), *(axis.count for axis in axes)), x.dtype)
    for plane, kernel_weights in zip(y, weights, strict=True):
        products = np.tensordot(kernel_weights, x, (-1, -1))
        for overlap in itertools.product(*(axis.overlaps() for axis in axes)):
            tap, places, elements = zip(*overlap, strict=True)
            plane[:, *places] += products[*tap, :, *elements]
    return np.ascontiguousarray(np.moveaxis(y, 0, -1))


def _spatial(shape: Array, x: Array, filters: int) -> list[int]:
    batch, *sizes, channels = integers(shape)
    require((batch, channels) == (len(x), filters), f"the output shape {integers(shape)} does not fit its operands")
    return sizes


def spread(x: Array, weights: Array, axes: Sequence[Window], call: Call) -> Array:
    """The transpose of the convolution that `axes` describe. `weights` is [filters, *taps, channels]."""
    check_rank(x, len(axes) + 2)
    check_same_type(x, weights)
    lengths = [axis.length for axis in axes]
    require(
        x.shape[1:-1] == tuple(axis.count for axis in axes),
        f"an output of {lengths} does not fit an input of {list(x.shape[1:-1])}",
    )
    y = call.full((len(x), *lengths, len(weights)), 0, x.dtype)
    for overlap in itertools.product(*(axis.overlaps() for axis in axes)):
        tap, places, elements = zip(*overlap, strict=True)
        y[:, *elements] += np.tensordot(x[:, *places], weights[:, *tap], (-1, -1))
    return y
