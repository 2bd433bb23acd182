"""Reductions over groups of rows."""

import math

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import check_indices, integer, integers, result_extremes
from lite2onnx_reference.registry import kernel


def _by_segment(x: Array, ids: Array, count: int, combine: np.ufunc, empty: float, call: Call) -> Array:
    """Rows with a negative id are dropped."""
    require(x.shape[: ids.ndim] == ids.shape, f"ids of shape {list(ids.shape)} do not fit {list(x.shape)}")
    kept = ids >= 0
    check_indices(ids[kept], count)
    y = call.full((count, *x.shape[ids.ndim :]), empty, x.dtype)
    combine.at(y, ids[kept], x[kept])
    return y


@kernel("SEGMENT_SUM")
def segment_sum(x: Array, ids: Array, *, call: Call) -> Array:
    steps = np.diff(ids, prepend=0)
    counts_up = not ids[:1].any() and np.isin(steps, (0, 1)).all()
    require(counts_up, "segment ids must count up from 0 without gaps")
    return _by_segment(x, ids, int(ids.max(initial=-1)) + 1, np.add, 0, call)


@kernel("UNSORTED_SEGMENT_SUM")
def unsorted_segment_sum(x: Array, ids: Array, count: Array, *, call: Call) -> Array:
    return _by_segment(x, ids, integer(count), np.add, 0, call)


@kernel("UNSORTED_SEGMENT_PROD")
def unsorted_segment_prod(x: Array, ids: Array, count: Array, *, call: Call) -> Array:
    return _by_segment(x, ids, integer(count), np.multiply, 1, call)


@kernel("UNSORTED_SEGMENT_MAX")
def unsorted_segment_max(x: Array, ids: Array, count: Array, *, call: Call) -> Array:
    return _by_segment(x, ids, integer(count), np.maximum, result_extremes(x, call)[0], call)


@kernel("UNSORTED_SEGMENT_MIN")
def unsorted_segment_min(x: Array, ids: Array, count: Array, *, call: Call) -> Array:
    return _by_segment(x, ids, integer(count), np.minimum, result_extremes(x, call)[1], call)


@kernel("EMBEDDING_LOOKUP_SPARSE")
def embedding_lookup_sparse(
    ids: Array, indices: Array, dense_shape: Array, weights: Array, table: Array, *, call: Call, combiner: str
) -> Array:
    """`ids` and `weights` are the entries of a sparse tensor, whose last axis is combined away."""
    *outer, _ = integers(dense_shape)
    require(indices.shape == (len(ids), len(outer) + 1) and weights.shape == ids.shape, "its entries do not match")
    check_indices(ids, len(table))
    call.check_size((*outer, *table.shape[1:]), table.dtype)
    call.check_size((len(ids), *table.shape[1:]), table.dtype)
    buckets = np.ravel_multi_index(tuple(indices.T[:-1]), outer) if outer else np.zeros_like(ids)

    def total(values: Array) -> Array:
        return _by_segment(values, np.asarray(buckets), math.prod(outer), np.add, 0, call)

    weights = weights.reshape((-1,) + (1,) * (table.ndim - 1))
    y = total(table[ids] * weights)
    if combiner != "SUM":
        divisor = total(weights) if combiner == "MEAN" else np.sqrt(total(weights * weights))
        y /= np.where(total(np.ones_like(weights)) > 0, divisor, 1)
    return y.reshape(*outer, *table.shape[1:])
