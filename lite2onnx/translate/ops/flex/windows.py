"""Sliding windows over images and volumes, and batch normalisation. All are channel-last."""

import math
from collections.abc import Sequence

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import arange, as_declared, finite_range, larger, padded, product, reduce, take
from lite2onnx.translate.ops.pooling import average_pool, max_pool
from lite2onnx.translate.ops.window import margins
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site

Sizes = tuple[int, ...]


@translates("FlexMaxPool3D", custom=True)
def max_pool_3d(g: Builder, x: Value, *, padding: str, window_dimensions: Sizes, strides: Sizes) -> Value:
    return max_pool(g, x, padding, window_dimensions, strides)


@translates("FlexAvgPool3D", custom=True)
def average_pool_3d(g: Builder, x: Value, *, padding: str, window_dimensions: Sizes, strides: Sizes) -> Value:
    return average_pool(g, x, padding, window_dimensions, strides)


def _windows(
    g: Builder, x: Value, padding: str, window: Sequence[int], strides: Sizes, rates: Sizes, fill: float
) -> Value:
    """[batch, *places, taps, channels], with the taps of each window in row-major order."""
    x = padded(g, x, dict(enumerate(margins(x, padding, window, strides, rates), 1)), fill)
    count = len(window)
    for axis in reversed(range(count)):
        g.limits.check_tensor([window[axis]], 8, "a window")
        extent = (window[axis] - 1) * rates[axis] + 1
        places = larger((x.dim(axis + 1) - extent) // strides[axis] + 1, 0)
        starts = g.unsqueeze(arange(g, places) * strides[axis], [1])
        x = take(g, x, starts + np.arange(window[axis], dtype=np.int64) * rates[axis], axis + 1)
    x = x.transposed([0, *range(1, 2 * count, 2), *range(2, 2 * count + 1, 2), 2 * count + 1])
    return g.reshape(x, [*x.dims()[: count + 1], math.prod(window), x.dim(-1)])


@translates("FlexExtractImagePatches", "FlexExtractVolumePatches", custom=True, kind="copies")
def patches(g: Builder, x: Value, *, padding: str, window_dimensions: Sizes, strides: Sizes, rates: Sizes) -> Value:
    windows = _windows(g, x, padding, window_dimensions, strides, rates, 0)
    return g.reshape(windows, [*windows.dims()[:-2], product(windows.dims()[-2:])])


@translates("FlexDilation2D", custom=True)
def dilation_2d(g: Builder, x: Value, kernel: Value, *, padding: str, strides: Sizes, rates: Sizes) -> Value:
    window = kernel.fixed(0), kernel.fixed(1)
    if None not in (x.shape[3], kernel.shape[2]) and x.shape[3] != kernel.shape[2]:
        raise Malformed(f"its kernel does not fit an input of {x.shape[3]} channels")
    windows = _windows(g, x, padding, window, strides, rates, -math.inf)
    largest = reduce(g, "ReduceMax", windows + g.reshape(kernel, [math.prod(window), kernel.dim(2)]), [3])
    return g.map("Max", largest, finite_range(x.dtype)[0])


@translates("FlexMaxPoolWithArgmax", custom=True)
def max_pool_with_argmax(
    g: Builder, x: Value, *, padding: str, window_dimensions: Sizes, strides: Sizes, include_batch_in_index: bool,
    site: Site,
) -> tuple[Value, Value]:  # fmt: skip
    """An index counts the elements of the whole image, or of the whole batch."""
    _, height, width, channels = x.dims()
    windows = _windows(g, x, padding, window_dimensions, strides, (1, 1), -math.inf)
    tap = g.emit("ArgMax", windows, axis=3, keepdims=0)
    (top, _), (left, _) = margins(x, padding, window_dimensions, strides)

    def along(axis: int) -> Value:
        return g.unsqueeze(arange(g, tap.dim(axis)), range(1, 4 - axis))

    row = along(1) * strides[0] - top + tap / window_dimensions[1]
    column = along(2) * strides[1] - left + tap % window_dimensions[1]
    if include_batch_in_index:
        row = row + along(0) * height
    index = (row * width + column) * channels + along(3)
    return reduce(g, "ReduceMax", windows, [3]), as_declared(g, index, site.outputs[1])


@translates("FlexFusedBatchNormV3", custom=True)
def batch_norm(
    g: Builder, x: Value, scale: Value, offset: Value, mean: Value, variance: Value, *,
    epsilon: float, exponential_avg_factor: float, is_training: bool,
) -> tuple[Value, Value, Value]:  # fmt: skip
    """The result, and the running mean and variance."""
    x = g.cast(x, scale.dtype)
    if not is_training:
        return (x - mean) * (scale / g.map("Sqrt", variance + epsilon)) + offset, mean, variance

    axes = range(x.rank - 1)
    batch_mean = reduce(g, "ReduceMean", x, axes)
    centred = x - batch_mean
    batch_variance = reduce(g, "ReduceMean", centred * centred, axes)
    y = centred * (scale / g.map("Sqrt", batch_variance + epsilon)) + offset
    count = g.cast(g.scalar(product(x.dims()[:-1])), x.dtype)
    unbiased = batch_variance * (count / g.map("Max", count - 1, 1))
    if exponential_avg_factor == 1:  # the running ones may then be empty
        return y, batch_mean, unbiased
    kept = 1 - exponential_avg_factor
    return y, mean * kept + batch_mean * exponential_avg_factor, variance * kept + unbiased * exponential_avg_factor
