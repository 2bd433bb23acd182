"""Sliding windows over images and volumes, and batch normalisation. All are channel-last."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import check_same_type, result_extremes
from lite2onnx_reference.kernels.pooling import average, slide
from lite2onnx_reference.kernels.windows import Window, windows
from lite2onnx_reference.registry import kernel

Sizes = tuple[int, ...]


@kernel("FlexMaxPool3D", custom=True)
def max_pool_3d(x: Array, *, padding: str, window_dimensions: Sizes, strides: Sizes) -> Array:
    return slide(x, windows(padding, x.shape[1:-1], window_dimensions, strides), np.maximum, -math.inf)


@kernel("FlexAvgPool3D", custom=True)
def average_pool_3d(x: Array, *, padding: str, window_dimensions: Sizes, strides: Sizes) -> Array:
    return average(x, windows(padding, x.shape[1:-1], window_dimensions, strides))


def _taps(axes: Sequence[Window]) -> Iterator[tuple[Any, Any, Any]]:
    """Each tap, the index of the results whose window has it inside the image, and the index of what it reads."""
    for overlap in itertools.product(*(axis.overlaps() for axis in axes)):
        tap, places, elements = zip(*overlap, strict=True)
        yield tap, (slice(None), *places), (slice(None), *elements)


def _places(x: Array, axes: Sequence[Window]) -> tuple[int, ...]:
    return len(x), *(axis.count for axis in axes)


@kernel("FlexExtractImagePatches", "FlexExtractVolumePatches", custom=True, values="stored")
def patches(x: Array, *, call: Call, padding: str, window_dimensions: Sizes, strides: Sizes, rates: Sizes) -> Array:
    axes = windows(padding, x.shape[1:-1], window_dimensions, strides, rates)
    y = call.full((*_places(x, axes), *window_dimensions, x.shape[-1]), call.zero(x), x.dtype)
    for tap, places, elements in _taps(axes):
        y[*places, *tap] = x[elements]
    return y.reshape(*_places(x, axes), math.prod(window_dimensions) * x.shape[-1])


@kernel("FlexDilation2D", custom=True)
def dilation_2d(x: Array, heights: Array, *, call: Call, padding: str, strides: Sizes, rates: Sizes) -> Array:
    check_same_type(x, heights)
    require(heights.shape[2] == x.shape[3], f"a kernel of {list(heights.shape)} does not fit {x.shape[3]} channels")
    axes = windows(padding, x.shape[1:-1], heights.shape[:2], strides, rates)
    y = call.full((*_places(x, axes), x.shape[-1]), result_extremes(x, call)[0], x.dtype)
    for tap, places, elements in _taps(axes):
        y[places] = np.maximum(y[places], x[elements] + heights[tap])
    return y


@kernel("FlexMaxPoolWithArgmax", custom=True)
def max_pool_with_argmax(
    x: Array, *, call: Call, padding: str, window_dimensions: Sizes, strides: Sizes, include_batch_in_index: bool
) -> tuple[Array, Array]:
    axes = windows(padding, x.shape[1:-1], window_dimensions, strides)
    counted = x.shape if include_batch_in_index else x.shape[1:]
    numbers = np.broadcast_to(np.arange(math.prod(counted)).reshape(counted), x.shape)
    best = np.full((*_places(x, axes), x.shape[-1]), -np.inf, x.dtype)
    index = np.full(best.shape, -1)
    for _, places, elements in _taps(axes):
        is_better = (x[elements] > best[places]) | (index[places] < 0)
        best[places] = np.where(is_better, x[elements], best[places])
        index[places] = np.where(is_better, numbers[elements], index[places])
    return best, index.astype(call.result_integers(1))


@kernel("FlexFusedBatchNormV3", custom=True)
def batch_norm(
    x: Array, scale: Array, offset: Array, mean: Array, variance: Array, *,
    epsilon: float, exponential_avg_factor: float, is_training: bool,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """The result, and the running mean and variance."""
    check_same_type(x, scale, offset, mean, variance)
    require(scale.shape == offset.shape == x.shape[-1:], f"its scale and offset do not fit {x.shape[-1]} channels")
    if not is_training:
        return (x - mean) / np.sqrt(variance + epsilon) * scale + offset, mean, variance
    require(x.size, "it has no samples to take statistics of")
    rows = x.reshape(-1, x.shape[-1]).astype(np.float64)
    y = (x - rows.mean(0)) / np.sqrt(rows.var(0) + epsilon) * scale + offset
    statistics = [rows.mean(0), rows.var(0, ddof=int(len(rows) > 1))]
    if exponential_avg_factor != 1:
        pairs = zip((mean, variance), statistics, strict=True)
        statistics = [old + (new - old) * exponential_avg_factor for old, new in pairs]
    return y.astype(x.dtype), statistics[0].astype(x.dtype), statistics[1].astype(x.dtype)
