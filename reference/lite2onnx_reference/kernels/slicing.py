"""Taking boxes out of a tensor, and putting them in."""

from types import EllipsisType

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import axis_of, check_same_type, integers
from lite2onnx_reference.registry import kernel


@kernel("SLICE", values="stored")
def slice_(x: Array, begin: Array, size: Array) -> Array:
    box = []
    for length, start, count in zip(x.shape, integers(begin), integers(size), strict=True):
        stop = length if count == -1 else start + count
        require(0 <= start <= stop <= length, f"{count} elements from {start} do not fit an axis of {length}")
        box.append(slice(start, stop))
    return x[tuple(box)]


@kernel("STRIDED_SLICE", values="stored")
def strided_slice(
    x: Array, begin: Array, end: Array, strides: Array, *,
    begin_mask: int, end_mask: int, ellipsis_mask: int, new_axis_mask: int, shrink_axis_mask: int, offset: bool,
) -> Array:  # fmt: skip
    """NumPy's own indexing, with its colons spelt as masks. With `offset`, `end` counts from `begin`."""
    entries = list(zip(integers(begin), integers(end), integers(strides), strict=True))
    ellipses = ellipsis_mask % (1 << len(entries))
    require(ellipses.bit_count() <= 1, "it has more than one ellipsis")
    taken = sum(not (ellipsis_mask | new_axis_mask) >> position & 1 for position in range(len(entries)))
    require(taken <= x.ndim, f"it slices {taken} axes of {x.ndim}")
    index: list[slice | int | EllipsisType | None] = []
    axis = 0
    for position, (start, stop, stride) in enumerate(entries):
        bit = 1 << position
        if ellipsis_mask & bit:
            index.append(...)
            axis += x.ndim - taken
            continue
        if new_axis_mask & bit:
            index.append(None)
            continue
        require(stride, "a stride is zero")
        length = x.shape[axis]
        axis += 1
        if begin_mask & bit:
            start = 0 if stride > 0 else -1
        first, _, _ = slice(start, None, stride).indices(length)
        if shrink_axis_mask & bit:
            require(-length <= start and 0 <= first < length, f"index {start} is out of range for a size of {length}")
            index.append(first)
        elif end_mask & bit:
            index.append(slice(start, None, stride))
        else:
            index.append(slice(start, first + stop if offset else stop, stride))
    return x[tuple(index)]


def _check_count(count: int, call: Call) -> None:
    require(count == len(call.op.outputs), f"it has {len(call.op.outputs)} results, and would make {count}")


@kernel("SPLIT", values="stored")
def split(axis: Array, x: Array, *, call: Call, num_splits: int) -> list[Array]:
    _check_count(num_splits, call)
    return np.split(x, num_splits, axis_of(axis, x.ndim))


@kernel("SPLIT_V", values="stored")
def split_v(x: Array, sizes: Array, axis: Array, *, call: Call, num_splits: int) -> list[Array]:
    _check_count(num_splits, call)
    _check_count(sizes.size, call)
    number = axis_of(axis, x.ndim)
    counts = sizes.ravel().tolist()
    if -1 in counts:
        counts[counts.index(-1)] = x.shape[number] - sum(counts) - 1
    require(min(counts) >= 0 and sum(counts) == x.shape[number], f"{sizes.tolist()} cannot split {x.shape[number]}")
    return np.split(x, np.cumsum(counts)[:-1], number)


@kernel("UNPACK", values="stored")
def unpack(x: Array, *, call: Call, num: int, axis: int) -> list[Array]:
    _check_count(num, call)
    _check_count(x.shape[axis_of(axis, x.ndim)], call)
    return list(np.moveaxis(x, axis, 0))


@kernel("DYNAMIC_UPDATE_SLICE", values="stored")
def dynamic_update_slice(x: Array, update: Array, starts: Array) -> Array:
    """A box that would stick out is moved back in."""
    check_same_type(x, update)
    box = []
    for length, size, wanted in zip(x.shape, update.shape, integers(starts), strict=True):
        require(size <= length, f"the update {list(update.shape)} is larger than {list(x.shape)}")
        start = min(max(wanted, 0), length - size)
        box.append(slice(start, start + size))
    y = x.copy()
    y[tuple(box)] = update
    return y
