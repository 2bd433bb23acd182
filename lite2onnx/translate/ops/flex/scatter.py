"""Scatters into a given tensor, and counts of values."""

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.builder import Builder, Dim, Value
from lite2onnx.translate.builder.arrays import Span, arange, combine, filled, finite_range, pick, product, sliced, where
from lite2onnx.translate.ops.flex.ragged import row_numbers
from lite2onnx.translate.ops.scatter import accumulate, extremes_by_segment, flat_indices
from lite2onnx.translate.registry import translates


def _check_updates(x: Value, indices: Value, updates: Value) -> int:
    """The number of coordinates in an index."""
    depth = indices.fixed(-1)
    wanted = indices.shape[:-1] + x.shape[depth:]
    fits = updates.rank == len(wanted) and all(
        None in p or p[0] == p[1] for p in zip(updates.shape, wanted, strict=True)
    )
    if not 0 < depth <= x.rank or not fits:
        raise Malformed(f"updates of {list(updates.shape)} do not fit its indices and its input of {list(x.shape)}")
    if updates.dtype != x.dtype:
        raise Malformed(f"its updates are {updates.dtype}, and its input is {x.dtype}")
    return depth


@translates("FlexTensorScatterUpdate", custom=True, kind="copies")
def update(g: Builder, x: Value, indices: Value, updates: Value) -> Value:
    """Not ScatterND, whose threads race where an index repeats."""
    rows, places, new_rows = _as_rows(g, x, indices, updates)
    targets = filled(g, new_rows.dims(), g.unsqueeze(places, [1]))
    return g.reshape(g.emit("ScatterElements", rows, targets, new_rows, axis=0), x.dims())


def _as_rows(g: Builder, x: Value, indices: Value, updates: Value) -> tuple[Value, Value, Value]:
    """`x` as the rows that an index can name, the row that each does name, and the updates as rows."""
    depth = _check_updates(x, indices, updates)
    outer = x.dims()[:depth]
    width = product(x.dims()[depth:])
    new_rows = g.reshape(updates, [product(indices.dims()[:-1]), width])
    return g.reshape(x, [product(outer), width]), flat_indices(g, indices, outer), new_rows


def _combining(op_type: str) -> None:
    @translates(f"FlexTensorScatter{op_type}", custom=True)
    def scatter(g: Builder, x: Value, indices: Value, updates: Value) -> Value:
        rows, places, new_rows = _as_rows(g, x, indices, updates)
        if op_type in ("Add", "Sub"):
            gathered = accumulate(g, new_rows, places, rows.dim(0))
        else:
            ends = (-np.inf, np.inf) if x.dtype.kind == "f" else finite_range(x.dtype)
            gathered = extremes_by_segment(g, op_type, new_rows, places, rows.dim(0), ends[op_type == "Min"])
        return g.reshape(combine(op_type, rows, gathered), x.dims())


for _op_type in ("Add", "Sub", "Max", "Min"):
    _combining(_op_type)


def _counts(g: Builder, values: Value, rows: Dim, row_count: Dim, size: Value, weights: Value, binary: bool) -> Value:
    """[row_count, size], where `rows` says which row each value counts in. Empty weights stand for ones."""
    (bins,) = g.elements(size)
    values = g.cast(values, np.int64)
    total = row_count * bins
    places = g.reshape(where(values < g.scalar(bins), values + rows * bins, g.scalar(total)), [-1])  # a spare bin
    if binary or weights.size == 0:
        weights = filled(g, places.dims(), g.const(1, weights.dtype))
    counts = sliced(g, accumulate(g, g.reshape(weights, places.dims()), places, total + 1), {0: Span(0, total)})
    return g.reshape(g.cast(counts > 0, counts.dtype) if binary else counts, [row_count, bins])


@translates("FlexBincount", custom=True)
def bincount(g: Builder, values: Value, size: Value, weights: Value) -> Value:
    return g.squeeze(_counts(g, values, 0, 1, size, weights, False), [0])


@translates("FlexDenseBincount", custom=True)
def dense_bincount(g: Builder, values: Value, size: Value, weights: Value, *, binary_output: bool = False) -> Value:
    if values.rank < 2:
        return g.squeeze(_counts(g, values, 0, 1, size, weights, binary_output), [0])
    rows = g.unsqueeze(arange(g, values.dim(0)), [1])
    return _counts(g, values, rows, values.dim(0), size, weights, binary_output)


@translates("FlexRaggedBincount", custom=True)
def ragged_bincount(
    g: Builder, splits: Value, values: Value, size: Value, weights: Value, *, binary_output: bool = False
) -> Value:
    return _counts(g, values, row_numbers(g, splits, values.dim(0)), splits.dim(0) - 1, size, weights, binary_output)


@translates("FlexSparseBincount", custom=True)
def sparse_bincount(
    g: Builder, indices: Value, values: Value, shape: Value, size: Value, weights: Value, *, binary_output: bool = False
) -> Value:
    if shape.fixed(0) < 2:
        return dense_bincount(g, values, size, weights, binary_output=binary_output)
    rows = g.cast(pick(g, indices, 0, 1), np.int64)
    return _counts(g, values, rows, g.elements(shape)[0], size, weights, binary_output)
