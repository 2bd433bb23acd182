"""The StableHLO operators that LiteRT runs. A reduction's body is run as it stands, on many elements at once."""

from collections.abc import Callable, Sequence

import numpy as np

from lite2onnx.model import Array, Op
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.registry import Operands, kernel

_INT64 = np.dtype(np.int64)


def _quantized(op: Op, operands: Operands) -> str | None:
    is_quantized = any(tensor and tensor.quantization for tensor in operands)
    return "on quantized operands" if is_quantized else None


def _without_branches(op: Op, operands: Operands) -> str | None:
    return None if op.callees else "without a branch"


def _binary(name: str, function: Callable[[Array, Array], Array]) -> None:
    @kernel(f"STABLEHLO_{name}", broadcasts=True, refuses=_quantized)
    def binary(a: Array, b: Array) -> Array:
        return function(a, b)


_binary("ADD", np.add)
_binary("AND", np.bitwise_and)
_binary("MAXIMUM", np.maximum)
_binary("MINIMUM", np.minimum)
_binary("MULTIPLY", np.multiply)
_binary("SHIFT_LEFT", np.left_shift)


@kernel("STABLEHLO_CASE", values="untouched", refuses=_without_branches)
def case(index: Array, *values: Array, call: Call, branch_subgraph_indices: Sequence[int]) -> list[Array]:
    require(index.dtype == np.int32 and index.size == 1, "the index must be a single int32")
    chosen = index.item() if 0 <= index.item() < len(branch_subgraph_indices) else -1
    return call.run.subgraph(branch_subgraph_indices[chosen], values)


def _apply(call: Call, body: int, a: Array, b: Array) -> Array:
    results = call.run.subgraph(body, [a, b])
    fits = [(result.shape, result.dtype) for result in results] == [(a.shape, a.dtype)]
    require(fits, "its body does not combine two elements into one")
    return results[0]


@kernel("STABLEHLO_PAD", values="stored")
def pad(
    x: Array, value: Array, *, call: Call,
    edge_padding_low: Sequence[int], edge_padding_high: Sequence[int], interior_padding: Sequence[int],
) -> Array:  # fmt: skip
    lengths = {len(edge_padding_low), len(edge_padding_high), len(interior_padding)}
    require(lengths == {x.ndim}, "its paddings need an entry for each axis")
    require(min(interior_padding, default=0) >= 0, "its interior padding is negative")
    require(value.size == 1 and value.dtype == x.dtype, f"it must pad with a single {x.dtype}")
    shape = []
    sources = []
    targets = []
    for size, low, high, gap in zip(x.shape, edge_padding_low, edge_padding_high, interior_padding, strict=True):
        shape.append(low + size + max(size - 1, 0) * gap + high)
        # Element i lands at low + i * step, if that is inside the result.
        step = gap + 1
        first = max(-(low // step), 0)
        count = max(min(size, (shape[-1] - 1 - low) // step + 1) - first, 0)
        sources.append(slice(first, first + count))
        targets.append(slice(low + first * step, low + (first + count) * step, step))
    y = call.full(shape, value.reshape(()), x.dtype)
    y[tuple(targets)] = x[tuple(sources)]
    return y


@kernel("STABLEHLO_REDUCE_WINDOW", refuses=_quantized)
def reduce_window(
    x: Array, initial: Array, *, call: Call, window_dimensions: Sequence[int], window_strides: Sequence[int],
    base_dilations: Sequence[int], window_dilations: Sequence[int], padding: Sequence[int], body_subgraph_index: int,
) -> Array:  # fmt: skip
    ones = [1] * x.ndim
    strides = window_strides or ones
    spacings = base_dilations or ones
    dilations = window_dilations or ones
    for numbers in (window_dimensions, strides, spacings, dilations):
        require(len(numbers) == x.ndim and min(numbers) > 0, "its window needs positive numbers for each axis")
    padding = padding or [0, 0] * x.ndim
    gaps = [spacing - 1 for spacing in spacings]
    x = pad(
        x, initial, call=call, edge_padding_low=padding[::2], edge_padding_high=padding[1::2], interior_padding=gaps
    )
    # StableHLO leaves the order of a reduction open, so one axis may follow another.
    for axis, (taps, stride, dilation) in enumerate(zip(window_dimensions, strides, dilations, strict=True)):
        lines = np.moveaxis(x, axis, 0)
        room = max(len(lines) - (taps - 1) * dilation, 0)
        total = lines[:room:stride]
        for tap in range(1, taps if total.size else 0):
            call.run.count_trip()
            total = _apply(call, body_subgraph_index, total, lines[tap * dilation :][:room:stride])
        x = np.moveaxis(total, 0, axis)
    return _apply(call, body_subgraph_index, np.broadcast_to(initial.reshape(()), x.shape), x)


def _without(rank: int, axes: Sequence[int]) -> list[int]:
    require(len(set(axes)) == len(axes) and all(0 <= axis < rank for axis in axes), "it lists an axis that is not free")
    return sorted(set(range(rank)) - set(axes))


def _starts(indices: Array, vector_axis: int, indexed: Sequence[int], rank: int) -> tuple[list[int], dict[int, Array]]:
    """The shape of the batch, and where its windows start along each of the `indexed` axes."""
    require(indices.dtype in (np.int32, np.int64), f"its indices are {indices.dtype}")
    require(0 <= vector_axis <= indices.ndim, "index_vector_dim is no axis of its indices")
    if vector_axis == indices.ndim:
        indices = indices[..., None]
    components = np.moveaxis(indices, vector_axis, 0)
    require(len(components) + len(_without(rank, indexed)) == rank, "its indices need a component for each axis")
    starts = {axis: components[i, ...].astype(_INT64) for i, axis in enumerate(indexed)}
    return list(components.shape[1:]), starts


def _coordinates(
    shape: Sequence[int], window_axes: Sequence[int], flattened: Sequence[int], starts: dict[int, Array], rank: int
) -> tuple[Array, ...]:
    """Where in the operand each element of a batch of windows lies. Windows lack the operand's `flattened` axes."""
    require(list(window_axes) == sorted(window_axes), "the axes of its windows are out of order")
    grid = np.indices(shape, _INT64, sparse=True)
    offsets = {axis: grid[own] for axis, own in zip(_without(rank, flattened), window_axes, strict=True)}
    origins = {axis: np.expand_dims(start, tuple(window_axes)) for axis, start in starts.items()}
    return tuple(np.broadcast_to(origins.get(axis, 0) + offsets.get(axis, 0), shape) for axis in range(rank))


@kernel("STABLEHLO_GATHER", values="stored", ignores=("indices_are_sorted",))
def gather(
    x: Array, indices: Array, *, call: Call, offset_dims: Sequence[int], collapsed_slice_dims: Sequence[int],
    start_index_map: Sequence[int], index_vector_dim: int, slice_sizes: Sequence[int],
) -> Array:  # fmt: skip
    shape, starts = _starts(indices, index_vector_dim, start_index_map, x.ndim)
    kept = _without(x.ndim, collapsed_slice_dims)
    require(len(slice_sizes) == x.ndim, "slice_sizes needs an entry for each axis")
    require(all(0 <= size <= x.shape[axis] for axis, size in enumerate(slice_sizes)), "its slices do not fit")
    require(all(slice_sizes[axis] == 1 for axis in collapsed_slice_dims), "it collapses an axis whose size is not 1")
    _without(len(shape) + len(kept), offset_dims)
    for position, axis in zip(offset_dims, kept, strict=True):
        shape.insert(position, slice_sizes[axis])
    call.check_size(shape, _INT64)
    starts = {axis: np.clip(start, 0, x.shape[axis] - slice_sizes[axis]) for axis, start in starts.items()}
    return np.broadcast_to(x[_coordinates(shape, offset_dims, collapsed_slice_dims, starts, x.ndim)], shape)


@kernel("STABLEHLO_SCATTER", ignores=("indices_are_sorted", "unique_indices"), refuses=_quantized)
def scatter(
    x: Array, indices: Array, updates: Array, *, call: Call, update_window_dims: Sequence[int],
    inserted_window_dims: Sequence[int], scatter_dims_to_operand_dims: Sequence[int], index_vector_dim: int,
    update_computation_subgraph_index: int,
) -> Array:  # fmt: skip
    batch, starts = _starts(indices, index_vector_dim, scatter_dims_to_operand_dims, x.ndim)
    matches = batch == [updates.shape[axis] for axis in _without(updates.ndim, update_window_dims)]
    require(matches and updates.dtype == x.dtype, "its updates do not match its indices and its operand")
    call.check_size(updates.shape, _INT64)
    coordinates = _coordinates(updates.shape, update_window_dims, inserted_window_dims, starts, x.ndim)
    inside = np.ones(updates.shape, bool)
    places = np.zeros(updates.shape, _INT64)
    for coordinate, size in zip(coordinates, x.shape, strict=True):
        inside &= (coordinate >= 0) & (coordinate < size)
        places = np.asarray(places * size + coordinate)
    by_place = np.argsort(places[inside], kind="stable")
    places = places[inside][by_place]
    values = updates[inside][by_place]
    y = x.flatten()
    # Updates of one place take turns, in their own order.
    _, turn, counts = np.unique(places, return_index=True, return_counts=True)
    while turn.size:
        targets = places[turn]
        y[targets] = _apply(call, update_computation_subgraph_index, y[targets], values[turn])
        has_more = counts > 1
        turn = turn[has_more] + 1
        counts = counts[has_more] - 1
    return y.reshape(x.shape)
