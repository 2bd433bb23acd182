"""Quantization in blocks, whose scales and zero points are tensors of their own."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lite2onnx.model import Array, Quantization, Tensor
from lite2onnx.reader.tables import Fields

BLOCKWISE, MULTI_AXIS = 2, 3
"""The two kinds of details that say so. They differ in their last slot."""
_SCALES, _ZERO_POINTS, _BLOCK_SIZE, _AXES = range(4)
_BYTES_PER_BLOCK = 12  # a float32 and an int64


def in_blocks(tensor: Tensor, kind: int, details: Fields | None, tensors: Sequence[Tensor]) -> Tensor:
    """Blocks of any shape become blocks of the last axis, by repeating their scales."""
    if details is None or tensor.dtype.kind not in "iu":
        raise ValueError("its blockwise quantization has no parameters, or it is not made of integers")
    if tensor.data is None:
        return replace(tensor, unsupported="a computed tensor that is quantized in blocks")
    shape = tensor.data.shape
    block = _block_shape(details, shape) if kind == BLOCKWISE else _slice_shape(details, shape)
    if block is None:
        return replace(tensor, unsupported="multi-axis quantization in blocks, or along axes that are out of order")
    counts = [math.ceil(size / length) for size, length in zip(shape, block, strict=True)]
    block_size = math.gcd(shape[-1], block[-1]) if counts[-1] > 1 else max(shape[-1], 1)
    spread_shape = (*shape[:-1], shape[-1] // block_size)
    details.file.count_unpacked(_BYTES_PER_BLOCK * math.prod(spread_shape))

    def spread(slot: int, kinds: str) -> Array:
        index = details.integer(slot)
        values = tensors[index].data if 0 <= index < len(tensors) else None
        if values is None or values.size != math.prod(counts) or values.dtype.kind not in kinds:
            raise ValueError("it lacks a scale or zero point for each block")
        values = values.reshape(counts)
        steps = (*[1] * (len(shape) - 1), block_size)
        for axis, (size, length, step) in enumerate(zip(shape, block, steps, strict=True)):
            if length != step:
                values = values.take(np.arange(0, size, step) // length, axis)
        return values

    scales = details.integer(_SCALES)
    if 0 <= scales < len(tensors) and (missing := tensors[scales].unsupported):
        return replace(tensor, unsupported=missing)
    with np.errstate(all="ignore"):
        scale = spread(_SCALES, "f").astype(np.float32)
    if not np.isfinite(scale).all():
        raise ValueError("its quantization scale is not finite")
    zero_point = np.broadcast_to(np.int64(0), spread_shape)
    if details.integer(_ZERO_POINTS) >= 0:
        zero_point = spread(_ZERO_POINTS, "iu").astype(np.int64)
    stated = tuple(block) if kind == BLOCKWISE and details.numbers(_AXES, "<i4").size else ()
    return replace(tensor, quantization=Quantization(scale, zero_point, len(shape) - 1, block_size, stated))


def _block_shape(details: Fields, shape: tuple[int, ...]) -> list[int]:
    """The last block along an axis may be cut short, where the whole shape is given."""
    if block := details.numbers(_AXES, "<i4").tolist():
        if len(block) != len(shape) or min(block) < 1:
            raise ValueError(f"blocks of {block[:8]} do not fit its shape {list(shape)}")
        return list(block)
    size = details.integer(_BLOCK_SIZE)
    if size < 1 or not shape or shape[-1] % size:
        raise ValueError(f"blocks of {size} do not divide its last axis")
    return [*[1] * (len(shape) - 1), size]


def _slice_shape(details: Fields, shape: tuple[int, ...]) -> list[int] | None:
    """A scale for each index of the listed axes. The schema does not say how blocks would combine with that."""
    axes = details.numbers(_AXES, "<i4").tolist()
    if not axes or not all(0 <= axis < len(shape) for axis in axes):
        raise ValueError(f"its multi-axis quantization names no axes of {list(shape)}")
    if details.integer(_BLOCK_SIZE) or axes != sorted(set(axes)):
        return None
    return [1 if axis in axes else max(size, 1) for axis, size in enumerate(shape)]
