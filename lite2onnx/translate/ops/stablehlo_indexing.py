"""StableHLO's gather and scatter, which read and write a window at each index."""

from collections.abc import Sequence

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import (
    END,
    Span,
    arange,
    combine,
    concat,
    filled,
    pick,
    product,
    sliced,
    take,
    top_k,
    where,
)
from lite2onnx.translate.builder.layout import inverse
from lite2onnx.translate.driver import Driver
from lite2onnx.translate.ops.scatter import scatter_combining
from lite2onnx.translate.ops.stablehlo import combiner_of, refuse_quantized
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site


def _other_axes(name: str, axes: Sequence[int], rank: int, *, ordered: bool = True) -> list[int]:
    """Those that the option `name` does not list."""
    others = [axis for axis in range(rank) if axis not in axes]
    if len(others) + len(axes) != rank or (ordered and list(axes) != sorted(axes)):
        raise Malformed(f"{name} is no list of {'ascending' if ordered else 'distinct'} axes below {rank}")
    return others


def _index_vectors(g: Builder, indices: Value, index_vector_dim: int, length: int) -> Value:
    """As int64, along the last axis."""
    if indices.dtype not in (np.int32, np.int64):
        raise Malformed(f"its indices are {indices.dtype}")
    if index_vector_dim == indices.rank:
        indices = g.unsqueeze(indices, [-1])
    vectors = indices.transposed([*_other_axes("index_vector_dim", [index_vector_dim], indices.rank), index_vector_dim])
    if vectors.fixed(-1) != length:
        raise Malformed(f"its indices have {vectors.shape[-1]} components, for {length} axes")
    return g.cast(vectors, np.int64)


def _slices_fit(slice_sizes: Sequence[int], x: Value, kept: Sequence[int]) -> bool:
    if len(slice_sizes) != x.rank:
        return False
    for axis, (size, limit) in enumerate(zip(slice_sizes, x.shape, strict=True)):
        if size < 0 or (limit is not None and size > limit):
            return False
        if axis not in kept and size != 1:
            return False
    return True


@translates("STABLEHLO_GATHER", kind="copies")
def gather(
    g: Builder, x: Value, indices: Value, *, offset_dims: Sequence[int], collapsed_slice_dims: Sequence[int],
    start_index_map: Sequence[int], index_vector_dim: int, slice_sizes: Sequence[int], indices_are_sorted: bool,
) -> Value:  # fmt: skip
    del indices_are_sorted  # a promise, which changes no result
    vectors = _index_vectors(g, indices, index_vector_dim, len(start_index_map))
    batch = vectors.rank - 1
    unindexed = _other_axes("start_index_map", start_index_map, x.rank, ordered=False)
    kept = _other_axes("collapsed_slice_dims", collapsed_slice_dims, x.rank)
    batch_dims = _other_axes("offset_dims", offset_dims, batch + len(kept))
    if len(offset_dims) != len(kept):
        raise Malformed(f"offset_dims has {len(offset_dims)} entries, not {len(kept)}")
    if not _slices_fit(slice_sizes, x, kept):
        raise Malformed(f"slice_sizes does not fit an operand of {list(x.shape)} and collapsed_slice_dims")

    # The indexed axes merge into one, and a single Gather reads whole rows of the others.
    order = [*start_index_map, *unindexed]
    rows = sliced(g, x, {axis: Span(0, slice_sizes[axis]) for axis in unindexed}).transposed(order)
    count = product([x.dim(axis) for axis in start_index_map])
    rows = g.reshape(rows, [count, *(slice_sizes[axis] for axis in unindexed)])
    positions = filled(g, [1] * batch if start_index_map else vectors.dims()[:-1], g.scalar(0))
    for component, axis in enumerate(start_index_map):
        start = g.map("Clip", pick(g, vectors, component, -1), 0, x.dim(axis) - slice_sizes[axis])
        positions = positions * x.dim(axis) + g.unsqueeze(start, range(batch, positions.rank))
        positions = g.unsqueeze(positions, [-1]) + arange(g, slice_sizes[axis])
    y = take(g, rows, positions).transposed([*range(batch), *(batch + axis for axis in inverse(order))])
    y = g.squeeze(y, [batch + axis for axis in collapsed_slice_dims])
    return y.transposed(inverse([*batch_dims, *offset_dims]))


@translates("STABLEHLO_SCATTER", kind="calls")
def scatter(
    driver: Driver, x: Value, indices: Value, updates: Value, *, update_window_dims: Sequence[int],
    inserted_window_dims: Sequence[int], scatter_dims_to_operand_dims: Sequence[int], index_vector_dim: int,
    indices_are_sorted: bool, unique_indices: bool, update_computation_subgraph_index: int, site: Site,
) -> Value:  # fmt: skip
    del indices_are_sorted, unique_indices  # promises, which change no result
    g = driver.g
    body = driver.model.subgraphs[update_computation_subgraph_index]
    refuse_quantized(site)
    overwrites = not body.ops and len(body.inputs) == 2 and body.outputs == body.inputs[1:]
    combiner = None if overwrites else combiner_of(body, x)
    vectors = _index_vectors(g, indices, index_vector_dim, len(scatter_dims_to_operand_dims))
    _other_axes("scatter_dims_to_operand_dims", scatter_dims_to_operand_dims, x.rank, ordered=False)
    spanned = _other_axes("inserted_window_dims", inserted_window_dims, x.rank)
    batch = [updates.shape[axis] for axis in _other_axes("update_window_dims", update_window_dims, updates.rank)]
    if len(spanned) != len(update_window_dims):
        raise Malformed(f"update_window_dims has {len(update_window_dims)} entries, not {len(spanned)}")
    differs = [a != b and None not in (a, b) for a, b in zip(batch, vectors.shape, strict=False)]
    if len(batch) != vectors.rank - 1 or any(differs):
        raise Malformed(f"updates of {list(updates.shape)} do not match indices of {list(indices.shape)}")
    if x.size == 0 or updates.size == 0:
        return x

    # Each element of `updates` gets a row-major position. Those outside the operand go to a spare one.
    size = product(x.dims())
    positions = g.scalar(0)
    inside = g.const(True)
    for axis in range(x.rank):
        coordinate = g.scalar(0)
        if axis in spanned:
            along = update_window_dims[spanned.index(axis)]
            coordinate = g.unsqueeze(arange(g, updates.dim(along)), range(1, updates.rank - along))
        if axis in scatter_dims_to_operand_dims:
            start = pick(g, vectors, scatter_dims_to_operand_dims.index(axis), -1)
            coordinate += g.unsqueeze(start, update_window_dims)
        positions = positions * x.dim(axis) + coordinate
        inside &= (coordinate >= 0) & (coordinate < x.dim(axis))
    positions = filled(g, updates.dims(), where(inside, positions, g.scalar(size)))
    flat = concat(g, [g.reshape(x, [size]), g.const([0], x.dtype)], 0)
    flat = _combined(g, flat, g.reshape(positions, [-1]), g.reshape(updates, [-1]), combiner)
    return g.reshape(sliced(g, flat, {0: Span(0, size)}), x.dims())


def _combined(g: Builder, flat: Value, positions: Value, updates: Value, combiner: str | None) -> Value:
    if combiner in ("Add", "Mul"):
        return scatter_combining(g, flat, positions, updates, combiner.lower())
    if combiner:
        # Scatters learn max and min only in opset 18. So sort the updates, and keep each position's first.
        _, ranking = top_k(g, updates, updates.dim(0))
        ranking = ranking if combiner == "Max" else sliced(g, ranking, {0: Span(-1, -END, -1)})
        positions, first = g.emit_many("Unique", take(g, positions, ranking), shapes=[(None,), (None,)])
        updates = combine(combiner, take(g, flat, positions), take(g, updates, take(g, ranking, first)))
    return g.emit("ScatterElements", flat, positions, updates)
