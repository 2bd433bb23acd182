"""Pools, and the general window reduction."""

import math
from collections.abc import Sequence

import numpy as np

from lite2onnx.errors import UnsupportedError
from lite2onnx.translate.builder import Builder, Value, known
from lite2onnx.translate.builder.arrays import arange, at_least_float32, combine, filled, larger, per_axis, take
from lite2onnx.translate.builder.layout import channels_first
from lite2onnx.translate.ops import integers
from lite2onnx.translate.ops.window import are_fixed, check_fits, check_positive, margins, with_pads
from lite2onnx.translate.registry import translates

_WINDOW_REDUCTIONS = {
    "ADD": ("ReduceSum", "Add"),
    "MUL": ("ReduceProd", "Mul"),
    "MINIMUM": ("ReduceMin", "Min"),
    "MAXIMUM": ("ReduceMax", "Max"),
    "ALL": ("ReduceMin", "Min"),
    "ANY": ("ReduceMax", "Max"),
}


@translates("MAX_POOL_2D", kind="copies")
def max_pool_2d(
    g: Builder, x: Value, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> Value:
    return max_pool(g, x, padding, (filter_height, filter_width), (stride_h, stride_w))


def max_pool(g: Builder, x: Value, padding: str, window: Sequence[int], strides: Sequence[int]) -> Value:
    if x.dtype.kind != "f" and x.dtype.itemsize > 2:
        raise UnsupportedError(f"a pool of {x.dtype}, which neither LiteRT nor ONNX Runtime has")
    order = channels_first(x.rank)
    pairs = margins(x, padding, window, strides)
    check_fits(x, window, [1] * len(window), pairs)
    x, pads = with_pads(g, x, pairs, mode="edge")  # repeating the edge changes no window's maximum
    return g.emit("MaxPool", x.transposed(order), order=order, kernel_shape=window, strides=strides, pads=pads)


@translates("AVERAGE_POOL_2D", kind="copies")
def average_pool_2d(
    g: Builder, x: Value, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> Value:
    window, strides = (filter_height, filter_width), (stride_h, stride_w)
    if x.dtype.kind not in "iu":
        return average_pool(g, x, padding, window, strides)
    # The result has no scale. LiteRT averages the integers all the same, and rounds a tie away from zero.
    mean = average_pool(g, g.cast(x, np.float32), padding, window, strides)
    half = 0.5 + 0.25 / math.prod(window)  # a tie may come out a little low, and no other mean is as near
    return g.cast(mean + g.map("Sign", mean) * half, x.dtype)


def average_pool(g: Builder, x: Value, padding: str, window: Sequence[int], strides: Sequence[int]) -> Value:
    order = channels_first(x.rank)
    pairs = margins(x, padding, window, strides)
    check_fits(x, window, [1] * len(window), pairs)
    if x.shape[1:-1] == window and all(known(pair) == (0, 0) for pair in pairs):
        return g.emit("GlobalAveragePool", x.transposed(order), order=order)

    def pool(image: Value) -> Value:
        image, pads = with_pads(g, image, pairs)
        return g.emit(
            "AveragePool", image.transposed(order), order=order, kernel_shape=window, strides=strides, pads=pads
        )

    if are_fixed(pairs):
        return pool(x)
    # A Pad node's zeros count in the mean, so divide by each window's share of real pixels.
    return pool(x) / pool(filled(g, [1, *map(x.dim, range(1, x.rank - 1)), 1], g.const(1, x.dtype)))


@translates("L2_POOL_2D")
def l2_pool_2d(
    g: Builder, x: Value, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> Value:
    x = at_least_float32(g, x)
    return g.map("Sqrt", average_pool(g, x * x, padding, (filter_height, filter_width), (stride_h, stride_w)))


@translates("REDUCE_WINDOW")
def reduce_window(
    g: Builder, x: Value, initial: Value, window: Value, strides: Value, dilations: Value, *, reduce_function: str
) -> Value:
    if reduce_function not in _WINDOW_REDUCTIONS:
        raise UnsupportedError(f"the reduction {reduce_function}")
    reducer, combiner = _WINDOW_REDUCTIONS[reduce_function]
    check_positive(*(operand.ints() for operand in (window, strides, dilations) if operand.is_constant))
    dtype = x.dtype
    initial = g.reshape(initial, [])
    if reduce_function in ("ALL", "ANY"):
        x = g.cast(x, np.bool_)
        initial = g.cast(initial, np.bool_)
    steps = zip(*(per_axis(g, operand, x.rank) for operand in (window, strides, dilations)), strict=True)
    for axis, (taps, stride, dilation) in enumerate(steps):
        count = larger((x.dim(axis) - (taps - 1) * dilation - 1) // stride + 1, 0)
        positions = g.unsqueeze(arange(g, count) * stride, [1]) + arange(g, taps) * dilation
        x = integers.reduce(g, reducer, take(g, x, positions, axis), [axis + 1])
    return g.cast(combine(combiner, x, initial), dtype)
