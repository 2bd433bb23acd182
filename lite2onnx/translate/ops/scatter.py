"""Writing and accumulating by index."""

from collections.abc import Sequence

import numpy as np

from lite2onnx.translate.arrays import Span, arange, filled, pick, product, reduce, sliced, take, where
from lite2onnx.translate.builder import Builder
from lite2onnx.translate.registry import translates
from lite2onnx.translate.value import Dim, Value


def _accumulate(g: Builder, rows: Value, ids: Value, count: Dim, reduction: str = "add") -> Value:
    """Combine the rows that share an id. ScatterElements does so in order; ScatterND races on repeated ids."""
    start = filled(g, [count, *rows.dims()[1:]], g.const(reduction == "mul", rows.dtype))
    targets = filled(g, rows.dims(), g.unsqueeze(ids, range(1, rows.rank)))
    return g.emit("ScatterElements", start, targets, rows, axis=0, reduction=reduction)


def _flat_indices(g: Builder, indices: Value, sizes: Sequence[Dim]) -> Value:
    """Row-major positions, from indices whose last axis runs over `sizes`."""
    tuples = g.cast(g.reshape(indices, [-1, indices.dim(-1)]), np.int64)
    flat = pick(g, tuples, 0, 1)
    for axis, size in enumerate(sizes[1:], 1):
        flat = flat * size + pick(g, tuples, axis, 1)
    return flat


@translates("SCATTER_ND")
def scatter_nd(g: Builder, indices: Value, updates: Value, shape: Value) -> Value:
    dims = g.elements(shape)
    depth = indices.fixed(-1)
    rows = g.reshape(updates, [-1, product(dims[depth:])])
    places = _flat_indices(g, indices, dims[:depth])
    return g.reshape(_accumulate(g, rows, places, product(dims[:depth])), dims)


@translates("SPARSE_TO_DENSE", kind="copies")
def sparse_to_dense(
    g: Builder, indices: Value, shape: Value, values: Value, default: Value, *, validate_indices: bool
) -> Value:
    del validate_indices  # it asks for a check that LiteRT does not make either
    dims = g.elements(shape)
    if indices.rank != 2:
        indices = g.reshape(indices, [-1, 1])
    flat = _flat_indices(g, indices, dims)
    dense = filled(g, [product(dims)], g.reshape(default, []))
    return g.reshape(g.emit("ScatterElements", dense, flat, filled(g, flat.dims(), values)), dims)


@translates("SEGMENT_SUM")
def segment_sum(g: Builder, x: Value, ids: Value) -> Value:
    (last,) = g.elements(reduce(g, "ReduceMax", ids, [0]))
    return _accumulate(g, x, ids, last + 1)


def _rows_and_ids(g: Builder, x: Value, ids: Value) -> tuple[Value, Value]:
    rows = g.reshape(x, [product(ids.dims()), *x.dims()[ids.rank :]])
    return rows, g.cast(g.reshape(ids, [-1]), np.int64)


def _unsorted_accumulation(name: str, reduction: str) -> None:
    @translates(name)
    def unsorted(g: Builder, x: Value, ids: Value, segments: Value) -> Value:
        (count,) = g.elements(segments)
        rows, ids = _rows_and_ids(g, x, ids)
        # Rows with a negative id go to a spare segment.
        with_spare = _accumulate(g, rows, where(ids < 0, count, ids), count + 1, reduction)
        return sliced(g, with_spare, {0: Span(0, count)})


def _unsorted_extreme(name: str, reducer: str) -> None:
    @translates(name)
    def unsorted(g: Builder, x: Value, ids: Value, segments: Value) -> Value:
        # Scatters learn max and min only in opset 18.
        (count,) = g.elements(segments)
        rows, ids = _rows_and_ids(g, x, ids)
        limits = np.finfo(x.dtype) if x.dtype.kind == "f" else np.iinfo(x.dtype)
        member = g.unsqueeze(g.unsqueeze(arange(g, count), [1]).equals(ids), range(2, rows.rank + 1))
        empty = g.const(limits.min if reducer == "ReduceMax" else limits.max, x.dtype)
        return reduce(g, reducer, where(member, rows, empty), [1])


_unsorted_accumulation("UNSORTED_SEGMENT_SUM", "add")
_unsorted_accumulation("UNSORTED_SEGMENT_PROD", "mul")
_unsorted_extreme("UNSORTED_SEGMENT_MAX", "ReduceMax")
_unsorted_extreme("UNSORTED_SEGMENT_MIN", "ReduceMin")


@translates("EMBEDDING_LOOKUP_SPARSE")
def embedding_lookup_sparse(
    g: Builder, ids: Value, indices: Value, shape: Value, weights: Value, table: Value, *, combiner: str
) -> Value:
    dims = g.elements(shape)[:-1]
    buckets = _flat_indices(g, indices, dims) if dims else ids * 0
    weights = g.unsqueeze(weights, range(1, table.rank))

    def total(rows: Value) -> Value:
        return _accumulate(g, rows, buckets, product(dims))

    y = total(take(g, table, ids) * weights)
    if combiner != "SUM":
        norm = total(weights) if combiner == "MEAN" else g.map("Sqrt", total(weights * weights))
        y = where(total(weights * 0 + 1) > 0, y / norm, y)
    return g.reshape(y, [*dims, *table.dims()[1:]])
