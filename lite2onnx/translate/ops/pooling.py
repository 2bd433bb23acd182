"""Pools, and the general window reduction."""

import numpy as np

from lite2onnx.errors import UnsupportedError
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import arange, combine, filled, larger, per_axis, take
from lite2onnx.translate.builder.layout import NCHW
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
    if x.dtype.kind != "f" and x.dtype.itemsize > 2:
        raise UnsupportedError(f"a pool of {x.dtype}, which neither LiteRT nor ONNX Runtime has")
    window = (filter_height, filter_width)
    strides = (stride_h, stride_w)
    pairs = margins(x, padding, window, strides)
    check_fits(x, window, (1, 1), pairs)
    x, pads = with_pads(g, x, pairs, mode="edge")  # repeating the edge changes no window's maximum
    return g.emit("MaxPool", x.transposed(NCHW), order=NCHW, kernel_shape=window, strides=strides, pads=pads)


@translates("AVERAGE_POOL_2D", kind="copies")
def average_pool_2d(
    g: Builder, x: Value, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> Value:
    window = (filter_height, filter_width)
    strides = (stride_h, stride_w)
    pairs = margins(x, padding, window, strides)
    check_fits(x, window, (1, 1), pairs)
    if x.shape[1:3] == window and pairs == [(0, 0), (0, 0)]:
        return g.emit("GlobalAveragePool", x.transposed(NCHW), order=NCHW)

    def pool(image: Value) -> Value:
        image, pads = with_pads(g, image, pairs)
        return g.emit(
            "AveragePool", image.transposed(NCHW), order=NCHW, kernel_shape=window, strides=strides, pads=pads
        )

    if are_fixed(pairs):
        return pool(x)
    # A Pad node's zeros count in the mean, so divide by each window's share of real pixels.
    return pool(x) / pool(filled(g, [1, x.dim(1), x.dim(2), 1], g.const(1, x.dtype)))


@translates("L2_POOL_2D")
def l2_pool_2d(
    g: Builder, x: Value, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> Value:
    mean = average_pool_2d(
        g, x * x, padding=padding, stride_h=stride_h, stride_w=stride_w,
        filter_height=filter_height, filter_width=filter_width,
    )  # fmt: skip
    return g.map("Sqrt", mean)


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
