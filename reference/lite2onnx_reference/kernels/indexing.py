"""Gathering and scattering by index. LiteRT takes no negative indices."""

import math

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import axis_of, check_indices, check_same_type, integers
from lite2onnx_reference.quantization import as_signed
from lite2onnx_reference.registry import Operands, kernel


@kernel("GATHER", values="stored")
def gather(x: Array, indices: Array, *, call: Call, axis: int, batch_dims: int) -> Array:
    axis = axis_of(axis, x.ndim)
    if batch_dims < 0:
        batch_dims += indices.ndim
    batch = x.shape[:batch_dims]
    require(0 <= batch_dims <= axis and indices.shape[:batch_dims] == batch, "its batch axes do not match")
    check_indices(indices, x.shape[axis])
    shape = (*x.shape[:axis], *indices.shape[batch_dims:], *x.shape[axis + 1 :])
    call.check_size(shape, x.dtype)
    if not batch_dims:
        return x.take(indices, axis)
    count = math.prod(batch)
    outer = math.prod(x.shape[batch_dims:axis])
    inner = math.prod(x.shape[axis + 1 :])
    rows = x.reshape(count, outer, x.shape[axis], inner)
    picks = indices.reshape(count, 1, math.prod(indices.shape[batch_dims:]), 1)
    return np.take_along_axis(rows, picks, 2).reshape(shape)


def coordinates(indices: Array, shape: tuple[int, ...]) -> tuple[Array, ...]:
    """The last axis of `indices`, as an index into the first axes of `shape`."""
    require(indices.shape[-1] <= len(shape), f"{indices.shape[-1]} coordinates are too many for {list(shape)}")
    by_axis = tuple(np.moveaxis(indices, -1, 0))
    for coordinate, size in zip(by_axis, shape, strict=False):
        check_indices(coordinate, size)
    return by_axis


@kernel("GATHER_ND", values="stored")
def gather_nd(x: Array, indices: Array, *, call: Call) -> Array:
    shape = indices.shape[:-1] + x.shape[indices.shape[-1] :]
    call.check_size(shape, x.dtype)
    return np.broadcast_to(x[coordinates(indices, x.shape)], shape)


@kernel("SCATTER_ND", values="bits")
def scatter_nd(indices: Array, updates: Array, shape: Array, *, call: Call) -> Array:
    """Updates to one place add up."""
    y = call.full(integers(shape), 0, updates.dtype)
    expected = indices.shape[:-1] + y.shape[indices.shape[-1] :]
    require(updates.shape == expected, f"the updates must be {list(expected)}, not {list(updates.shape)}")
    np.add.at(y, coordinates(indices, y.shape), updates)
    return y


# LiteRT does not act on validate_indices. Indices out of range are always refused here.
@kernel("SPARSE_TO_DENSE", values="stored", ignores=("validate_indices",))
def sparse_to_dense(indices: Array, shape: Array, values: Array, default: Array, *, call: Call) -> Array:
    check_same_type(values, default)
    y = call.full(integers(shape), default.reshape(()), values.dtype)
    points = indices if indices.ndim == 2 else indices.reshape(-1, 1)
    require(points.shape[1] == y.ndim, f"{points.shape[1]} coordinates do not fit {list(y.shape)}")
    y[coordinates(points, y.shape)] = values
    return y


@kernel("WHERE")
def where(condition: Array, *, call: Call) -> Array:
    call.check_size((int(np.count_nonzero(condition)), condition.ndim), np.dtype(np.int64))
    return np.argwhere(condition).astype(np.int64)


def _signed_table(operands: Operands) -> Operands:
    return [tensor and as_signed(tensor) for tensor in operands]


@kernel("EMBEDDING_LOOKUP", reads=_signed_table)
def embedding_lookup(ids: Array, table: Array, *, call: Call) -> Array:
    if call.result().dtype.kind in "iu":  # copied as stored, whatever the scales
        stored = call.operand(1).data
        table = table if stored is None else stored
    return gather(table, ids, call=call, axis=0, batch_dims=0)


@kernel("HASHTABLE_LOOKUP", values="bits")
def hashtable_lookup(wanted: Array, keys: Array, values: Array, *, call: Call) -> tuple[Array, Array]:
    """The rows of the keys that are found, zeros for the others, and which were found. Keys are sorted."""
    require(keys.shape == values.shape[:1], f"{list(keys.shape)} keys do not fit {list(values.shape)} values")
    require((keys[1:] >= keys[:-1]).all(), "the keys must be sorted")
    hits = np.isin(wanted, keys)
    y = call.full((len(wanted), *values.shape[1:]), np.array("") if values.dtype.kind == "O" else 0, values.dtype)
    y[hits] = values[np.searchsorted(keys, wanted[hits], side="right") - 1]  # LiteRT leaves open which of equal keys
    return y, hits.astype(np.uint8)


@kernel("HASHTABLE_FIND", values="bits")
def hashtable_find(keys: Array, values: Array, wanted: Array, default: Array) -> Array:
    """The reader has made operands of the table's keys and values. Of equal keys, the first counts."""
    check_same_type(keys, wanted)
    check_same_type(values, default)
    require(keys.shape == values.shape, f"{list(keys.shape)} keys do not fit {list(values.shape)} values")
    table = dict(zip(keys.ravel()[::-1].tolist(), values.ravel()[::-1].tolist(), strict=True))
    found = [table.get(key, default.item()) for key in wanted.ravel().tolist()]
    return np.array(found, values.dtype).reshape(wanted.shape)
