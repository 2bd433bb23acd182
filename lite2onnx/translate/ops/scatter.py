"""Writing and accumulating by index."""

from collections.abc import Sequence

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.builder import Builder, Dim, Value, scopes
from lite2onnx.translate.builder.arrays import (
    Span,
    arange,
    combine,
    concat,
    filled,
    finite_range,
    pick,
    product,
    sliced,
    take,
    top_k,
    where,
)
from lite2onnx.translate.ops import integers
from lite2onnx.translate.registry import translates

_MOST_COMPARISONS = 1 << 20
"""Up to this many, comparing every row with every segment takes fewer nodes than sorting, and little time."""


def scatter_combining(g: Builder, start: Value, targets: Value, updates: Value, reduction: str) -> Value:
    """Along the first axis. ScatterElements combines updates in order; ScatterND races on repeated targets."""
    dtype = start.dtype
    if dtype == np.float16:  # it has no float16 arithmetic
        start = g.cast(start, np.float32)
        updates = g.cast(updates, np.float32)
    return g.cast(g.emit("ScatterElements", start, targets, updates, axis=0, reduction=reduction), dtype)


def accumulate(g: Builder, rows: Value, ids: Value, count: Dim, reduction: str = "add") -> Value:
    """Combine the rows that share an id."""
    start = filled(g, [count, *rows.dims()[1:]], g.const(reduction == "mul", rows.dtype))
    targets = filled(g, rows.dims(), g.unsqueeze(ids, range(1, rows.rank)))
    return scatter_combining(g, start, targets, rows, reduction)


def flat_indices(g: Builder, indices: Value, sizes: Sequence[Dim]) -> Value:
    """Row-major positions, from indices whose last axis runs over `sizes`."""
    tuples = g.cast(g.reshape(indices, [-1, indices.dim(-1)]), np.int64)
    flat = pick(g, tuples, 0, 1)
    for axis, size in enumerate(sizes[1:], 1):
        flat = flat * size + pick(g, tuples, axis, 1)
    return flat


@translates("SCATTER_ND", kind="bits")
def scatter_nd(g: Builder, indices: Value, updates: Value, shape: Value) -> Value:
    """LiteRT adds up the stored numbers from 0, whatever the zero point."""
    dims = g.elements(shape)
    depth = indices.fixed(-1)
    if not 0 < depth <= len(dims):
        raise Malformed(f"{depth} coordinates do not fit a result of rank {len(dims)}")
    rows = g.reshape(updates, [-1, product(dims[depth:])])
    places = flat_indices(g, indices, dims[:depth])
    return g.reshape(accumulate(g, rows, places, product(dims[:depth])), dims)


@translates("SPARSE_TO_DENSE", kind="copies")
def sparse_to_dense(
    g: Builder, indices: Value, shape: Value, values: Value, default: Value, *, validate_indices: bool
) -> Value:
    del validate_indices  # it asks for a check that LiteRT does not make either
    dims = g.elements(shape)
    if indices.rank != 2:
        indices = g.reshape(indices, [-1, 1])
    flat = flat_indices(g, indices, dims)
    dense = filled(g, [product(dims)], g.reshape(default, []))
    return g.reshape(g.emit("ScatterElements", dense, flat, filled(g, flat.dims(), values)), dims)


@translates("SEGMENT_SUM")
def segment_sum(g: Builder, x: Value, ids: Value) -> Value:
    with_none = concat(g, [g.const([-1], ids.dtype), ids], 0)
    (last,) = g.elements(pick(g, with_none, -1))  # they are sorted
    return accumulate(g, x, ids, last + 1)


def _rows_and_ids(g: Builder, x: Value, ids: Value) -> tuple[Value, Value]:
    if ids.rank > x.rank:
        raise Malformed(f"ids of rank {ids.rank} do not fit an input of rank {x.rank}")
    rows = g.reshape(x, [product(ids.dims()), *x.dims()[ids.rank :]])
    return rows, g.cast(g.reshape(ids, [-1]), np.int64)


def _unsorted_accumulation(name: str, reduction: str) -> None:
    @translates(name)
    def unsorted(g: Builder, x: Value, ids: Value, segments: Value) -> Value:
        (count,) = g.elements(segments)
        rows, ids = _rows_and_ids(g, x, ids)
        # Rows with a negative id go to a spare segment.
        with_spare = accumulate(g, rows, where(ids < 0, count, ids), count + 1, reduction)
        return sliced(g, with_spare, {0: Span(0, count)})


def _unsorted_extreme(name: str, op_type: str, end: int) -> None:
    @translates(name)
    def unsorted(g: Builder, x: Value, ids: Value, segments: Value) -> Value:
        (count,) = g.elements(segments)
        return extremes_by_segment(g, op_type, *_rows_and_ids(g, x, ids), count, finite_range(x.dtype)[end])


def extremes_by_segment(g: Builder, op_type: str, rows: Value, ids: Value, count: Dim, start: float) -> Value:
    """The Max or Min of `start` and the rows that share an id. Scatters learn those only in opset 18."""
    neutral = g.const(start, rows.dtype)
    if not (isinstance(count, int) and rows.size and count * rows.size <= _MOST_COMPARISONS):
        return combine(op_type, _by_sorting(g, op_type, rows, ids, count, neutral), neutral)
    is_member = g.unsqueeze(arange(g, count), [1]).equals(ids)
    members = where(g.unsqueeze(is_member, range(2, rows.rank + 1)), rows, neutral)
    return combine(op_type, integers.reduce(g, f"Reduce{op_type}", members, [1]), neutral)


def _by_sorting(g: Builder, op_type: str, rows: Value, ids: Value, count: Dim, neutral: Value) -> Value:
    """Sorted by id, each row takes in those 1, 2, 4 ... places before it, until a segment's last holds its result."""
    # A neutral row in a spare segment comes first. Rows with a negative id join it, and empty segments read it.
    rows = concat(g, [filled(g, [1, *rows.dims()[1:]], neutral), rows], 0)
    ids = concat(g, [g.const([0], np.int64), where(ids < 0, 0, ids + 1)], 0)
    length = ids.dim(0)
    sizes = accumulate(g, filled(g, [length], g.scalar(1)), ids, count + 1)
    stops = g.emit("CumSum", sizes, g.scalar(0))
    negated_ids, order = top_k(g, -ids, length)
    rows = take(g, rows, order)
    firsts = take(g, stops - sizes, -negated_ids)

    def take_in(rows: Value, distance: Dim) -> Value:
        earlier = g.map("Max", arange(g, length) - distance, firsts)
        return combine(op_type, rows, take(g, rows, earlier))

    def trip(_: Value, carried: list[Value]) -> tuple[Value, list[Value], list[Value]]:
        rows, distance = carried
        return distance * 2 < g.scalar(length), [take_in(rows, distance), distance * 2], []

    if isinstance(length, Value):
        (rows, _), _ = scopes.loop(g, trip, [rows, g.scalar(1)], condition=length > 1)
    else:
        for bit in range((length - 1).bit_length()):
            rows = take_in(rows, 1 << bit)
    lasts = where(sizes > 0, stops - 1, 0)
    return take(g, rows, sliced(g, lasts, {0: Span(1)}))


_unsorted_accumulation("UNSORTED_SEGMENT_SUM", "add")
_unsorted_accumulation("UNSORTED_SEGMENT_PROD", "mul")
_unsorted_extreme("UNSORTED_SEGMENT_MAX", "Max", 0)
_unsorted_extreme("UNSORTED_SEGMENT_MIN", "Min", 1)


@translates("EMBEDDING_LOOKUP_SPARSE")
def embedding_lookup_sparse(
    g: Builder, ids: Value, indices: Value, shape: Value, weights: Value, table: Value, *, combiner: str
) -> Value:
    dims = g.elements(shape)[:-1]
    buckets = flat_indices(g, indices, dims) if dims else ids * 0
    weights = g.unsqueeze(weights, range(1, table.rank))

    def total(rows: Value) -> Value:
        return accumulate(g, rows, buckets, product(dims))

    y = total(take(g, table, ids) * weights)
    if combiner != "SUM":
        norm = total(weights) if combiner == "MEAN" else g.map("Sqrt", total(weights * weights))
        y = where(total(weights * 0 + 1) > 0, y / norm, y)
    return g.reshape(y, [*dims, *table.dims()[1:]])
