"""Operators that rearrange a whole tensor."""

import math

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import axis_of, check_indices, check_same_type, integers
from lite2onnx_reference.kernels.reduction import index_type
from lite2onnx_reference.registry import kernel


@kernel("SHAPE", values="untouched")
def shape_of(x: Array, *, out_type: str) -> Array:
    return np.array(x.shape, index_type(out_type))


@kernel("RANK", values="untouched")
def rank(x: Array) -> Array:
    return np.array(x.ndim, np.int32)


@kernel("BROADCAST_ARGS")
def broadcast_args(a: Array, b: Array) -> Array:
    return np.array(np.broadcast_shapes(tuple(integers(a)), tuple(integers(b))), a.dtype)


@kernel("RESHAPE", values="stored")
def reshape(x: Array, shape: Array | None = None, *, new_shape: tuple[int, ...]) -> Array:
    """The operand counts only if it is an int32 vector. In the option, [0] is how old converters wrote a scalar."""
    if shape is not None and shape.ndim == 1 and shape.dtype == np.int32:
        sizes = integers(shape)
    else:
        sizes = [] if new_shape == (0,) else list(new_shape)
    require(min(sizes, default=0) >= -1, f"{sizes} is not a shape")
    if -1 in sizes and 0 in sizes and not x.size:  # LiteRT leaves empty axes out of both products
        known = math.prod(size for size in sizes if size > 0)
        total = math.prod(size for size in x.shape if size > 0)
        sizes[sizes.index(-1)] = total // known
    return x.reshape(sizes)


@kernel("SQUEEZE", values="stored")
def squeeze(x: Array, *, squeeze_dims: tuple[int, ...]) -> Array:
    return x.squeeze(tuple({axis_of(axis, x.ndim) for axis in squeeze_dims}) or None)


@kernel("EXPAND_DIMS", values="stored")
def expand_dims(x: Array, axis: Array) -> Array:
    return np.expand_dims(x, axis_of(axis, x.ndim + 1))


@kernel("TRANSPOSE", values="stored")
def transpose(x: Array, order: Array) -> Array:
    return x.transpose(integers(order))


@kernel("REVERSE_V2", values="stored")
def reverse(x: Array, axes: Array) -> Array:
    return np.flip(x, tuple(integers(axes)))


@kernel("REVERSE_SEQUENCE", values="stored")
def reverse_sequence(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int) -> Array:
    require(min(seq_dim, batch_dim) >= 0, "its axes must not be negative")
    x = np.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    require(lengths.shape == x.shape[:1], f"there must be {len(x)} lengths, not {list(lengths.shape)}")
    check_indices(lengths, x.shape[1] + 1)
    steps = np.arange(x.shape[1])
    ends = lengths[:, None].astype(np.int64)
    reversed_ = x[np.arange(len(x))[:, None], np.where(steps < ends, ends - 1 - steps, steps)]
    return np.moveaxis(reversed_, (0, 1), (batch_dim, seq_dim))


@kernel("CONCATENATION")
def concatenation(*parts: Array, call: Call, axis: int) -> Array:
    """On real values, because each part may have a scale of its own."""
    check_same_type(*parts)
    call.check_size((sum(part.size for part in parts),), parts[0].dtype)
    parts = tuple(np.atleast_1d(part) for part in parts)
    return np.concatenate(parts, axis_of(axis, parts[0].ndim))


@kernel("PACK", values="stored")
def pack(*parts: Array, call: Call, values_count: int, axis: int) -> Array:
    require(values_count == len(parts), f"it has {len(parts)} operands, and values_count is {values_count}")
    check_same_type(*parts)
    call.check_size((len(parts), *parts[0].shape), parts[0].dtype)
    return np.stack(parts, axis)


@kernel("TILE", values="stored")
def tile(x: Array, multiples: Array, *, call: Call) -> Array:
    counts = integers(multiples)
    require(len(counts) == x.ndim and min(counts, default=0) >= 0, f"{counts} cannot tile {list(x.shape)}")
    call.check_size((max(size, 1) * count for size, count in zip(x.shape, counts, strict=True)), x.dtype)
    return np.tile(x, counts)


@kernel("BROADCAST_TO", values="stored")
def broadcast_to(x: Array, shape: Array, *, call: Call) -> Array:
    call.check_size(integers(shape), x.dtype)
    return np.broadcast_to(x, integers(shape))


@kernel("SPACE_TO_DEPTH", values="stored")
def space_to_depth(x: Array, *, block_size: int) -> Array:
    require(block_size > 0, "the block size must be positive")
    batch, height, width, channels = x.shape
    height //= block_size
    width //= block_size
    blocks = x.reshape(batch, height, block_size, width, block_size, channels)
    return blocks.swapaxes(2, 3).reshape(batch, height, width, channels * block_size**2)


@kernel("DEPTH_TO_SPACE", values="stored")
def depth_to_space(x: Array, *, block_size: int) -> Array:
    require(block_size > 0, "the block size must be positive")
    batch, height, width, channels = x.shape
    channels //= block_size**2
    blocks = x.reshape(batch, height, width, block_size, block_size, channels)
    return blocks.swapaxes(2, 3).reshape(batch, height * block_size, width * block_size, channels)
