"""Reductions, running sums and ranking."""

import math

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import along, axis_of, integer, integers, result_extremes
from lite2onnx_reference.registry import kernel


def _axes(x: Array, axes: Array) -> tuple[int, ...]:
    """Axes may repeat, and a scalar takes any."""
    return tuple({axis_of(axis, x.ndim) for axis in integers(axes)}) if x.ndim else ()


def _accumulator(x: Array) -> np.dtype[np.generic]:
    return np.promote_types(x.dtype, np.float64) if x.dtype.kind in "fc" else np.dtype(np.int64)


@kernel("SUM")
def reduce_sum(x: Array, axes: Array, *, keep_dims: bool) -> Array:
    return np.asarray(x.sum(_axes(x, axes), _accumulator(x), keepdims=keep_dims).astype(x.dtype))


@kernel("MEAN")
def mean(x: Array, axes: Array, *, call: Call, keep_dims: bool) -> Array:
    total = x.sum(_axes(x, axes), _accumulator(x), keepdims=keep_dims)
    count = math.prod(x.shape[axis] for axis in _axes(x, axes))
    if not count and call.result().quantization:  # LiteRT stores a 0, whatever the zero point
        return np.zeros_like(total, call.result().dtype)
    if x.dtype.kind in "fc":
        return np.asarray((total / count).astype(x.dtype))
    return np.asarray((np.sign(total) * (np.abs(total) // count)).astype(x.dtype))


@kernel("REDUCE_PROD")
def reduce_prod(x: Array, axes: Array, *, keep_dims: bool) -> Array:
    return np.asarray(x.prod(_axes(x, axes), x.dtype, keepdims=keep_dims))


@kernel("REDUCE_MAX", "REDUCE_ANY", values="stored")
def reduce_max(x: Array, axes: Array, *, call: Call, keep_dims: bool) -> Array:
    return np.asarray(x.max(_axes(x, axes), keepdims=keep_dims, initial=_start(x, 0, call)))


@kernel("REDUCE_MIN", "REDUCE_ALL", values="stored")
def reduce_min(x: Array, axes: Array, *, call: Call, keep_dims: bool) -> Array:
    return np.asarray(x.min(_axes(x, axes), keepdims=keep_dims, initial=_start(x, 1, call)))


def _start(x: Array, end: int, call: Call) -> float:
    """An infinity is kept, but the extreme of nothing is finite."""
    if x.size and x.dtype.kind == "f":
        return (-math.inf, math.inf)[end]
    return result_extremes(x, call)[end]


@kernel("ARG_MAX")
def arg_max(x: Array, axis: Array, *, output_type: str) -> Array:
    number = axis_of(axis, x.ndim)
    return np.asarray(_ranked(x, number, -math.inf).argmax(number).astype(index_type(output_type)))


@kernel("ARG_MIN")
def arg_min(x: Array, axis: Array, *, output_type: str) -> Array:
    number = axis_of(axis, x.ndim)
    return np.asarray(_ranked(x, number, math.inf).argmin(number).astype(index_type(output_type)))


def _ranked(x: Array, axis: int, worst: float) -> Array:
    """No comparison with NaN is true, so a search passes one over, unless it starts on it."""
    if x.dtype.kind != "f" or not np.isnan(x).any():
        return x
    ranked = np.where(np.isnan(x), worst, x)
    first = along(axis, slice(1))
    ranked[first] = x[first]
    return ranked


def index_type(name: str) -> np.dtype[np.generic]:
    require(name in ("INT32", "INT64"), f"indices must be INT32 or INT64, not {name}")
    return np.dtype(name.lower())


@kernel("CUMSUM")
def cumsum(x: Array, axis: Array, *, exclusive: bool, reverse: bool) -> Array:
    number = axis_of(axis, x.ndim)
    order = along(number, slice(None, None, -1 if reverse else 1))
    sums = x[order].cumsum(number, x.dtype)
    if exclusive:
        sums = np.roll(sums, 1, number)
        sums[along(number, slice(1))] = 0
    return sums[order]


@kernel("TOPK_V2", values="stored")
def top_k(x: Array, k: Array, *, call: Call) -> tuple[Array, Array]:
    """Of equal values, the earlier comes first."""
    count = integer(k)
    length = x.shape[-1]
    require(0 <= count <= length, f"it cannot take {count} of {length} values")
    index_dtype = call.result(1).dtype
    require(index_dtype.kind == "i", f"its indices cannot be {index_dtype}")
    # A stable ascending sort of the reversed row, reversed again, is a stable descending sort.
    descending = length - 1 - np.argsort(x[..., ::-1], kind="stable")[..., ::-1]
    indices = descending[..., :count]
    return np.take_along_axis(x, indices, -1), indices.astype(index_dtype)


@kernel("UNIQUE", values="stored")
def unique(x: Array, *, idx_out_type: str) -> tuple[Array, Array]:
    """In order of first appearance."""
    _, first, inverse = np.unique(x, return_index=True, return_inverse=True)
    places = first.argsort().argsort()
    return x[np.sort(first)], places[inverse].astype(index_type(idx_out_type))


@kernel("BUCKETIZE")
def bucketize(x: Array, *, boundaries: tuple[float, ...]) -> Array:
    require(list(boundaries) == sorted(boundaries) and not np.isnan(boundaries).any(), "the boundaries must be sorted")
    # C++ compares an integer with a float as floats.
    values = x if x.dtype.kind == "f" else x.astype(np.float32)
    return np.searchsorted(boundaries, values, side="right").astype(np.int32)
