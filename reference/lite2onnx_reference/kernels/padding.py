"""Operators that add a border, or gaps."""

import math
from collections.abc import Sequence

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import check_same_type, integers, pairs
from lite2onnx_reference.registry import kernel


def _padded_shape(x: Array, amounts: Sequence[tuple[int, int]]) -> list[int]:
    return [before + size + after for size, (before, after) in zip(x.shape, amounts, strict=True)]


def _surround(x: Array, amounts: Sequence[tuple[int, int]], value: Array | int, call: Call) -> Array:
    y = call.full(_padded_shape(x, amounts), value, x.dtype)
    box = [slice(before, before + size) for size, (before, _) in zip(x.shape, amounts, strict=True)]
    y[tuple(box)] = x
    return y


@kernel("PAD", "PADV2", values="stored")
def pad(x: Array, paddings: Array, value: Array | None = None, *, call: Call) -> Array:
    amounts = pairs(paddings, x.ndim)
    if value is None:
        return _surround(x, amounts, call.zero(x), call)
    check_same_type(x, value)
    return _surround(x, amounts, value.reshape(()), call)


@kernel("MIRROR_PAD", values="stored")
def mirror_pad(x: Array, paddings: Array, *, call: Call, mode: str) -> Array:
    amounts = pairs(paddings, x.ndim)
    for size, amount in zip(x.shape, amounts, strict=True):
        require(max(amount) <= max(size - (mode == "REFLECT"), 0), f"an axis of {size} cannot mirror {max(amount)}")
    call.check_size(_padded_shape(x, amounts), x.dtype)
    return np.pad(x, amounts, "reflect" if mode == "REFLECT" else "symmetric") if x.ndim else x


@kernel("DILATE", values="stored")
def dilate(x: Array, dilations: Array, value: Array, *, call: Call) -> Array:
    steps = integers(dilations)
    require(min(steps, default=1) > 0, f"the dilations {steps} must be positive")
    check_same_type(x, value)
    shape = [max((size - 1) * step + 1, 0) for size, step in zip(x.shape, steps, strict=True)]
    y = call.full(shape, value.reshape(()), x.dtype)
    y[tuple(slice(None, None, step) for step in steps)] = x
    return y


def _block(x: Array, block_shape: Array) -> list[int]:
    block = integers(block_shape)
    require(len(block) == x.ndim - 2 and min(block, default=0) > 0, f"blocks of {block} do not fit {list(x.shape)}")
    return block


@kernel("SPACE_TO_BATCH_ND", values="stored")
def space_to_batch(x: Array, block_shape: Array, paddings: Array, *, call: Call) -> Array:
    block = _block(x, block_shape)
    x = _surround(x, [(0, 0), *pairs(paddings, len(block)), (0, 0)], call.zero(x), call)
    sizes = [size // step for size, step in zip(x.shape[1:-1], block, strict=True)]
    interleaved = [n for pair in zip(sizes, block, strict=True) for n in pair]
    split = x.reshape(len(x), *interleaved, x.shape[-1])
    moved = np.moveaxis(split, range(2, 2 * len(block) + 1, 2), range(len(block)))
    return moved.reshape(math.prod(block) * len(x), *sizes, x.shape[-1])


@kernel("BATCH_TO_SPACE_ND", values="stored")
def batch_to_space(x: Array, block_shape: Array, crops: Array) -> Array:
    block = _block(x, block_shape)
    batch = len(x) // math.prod(block)
    split = x.reshape(*block, batch, *x.shape[1:])
    moved = np.moveaxis(split, range(len(block)), range(2, 2 * len(block) + 1, 2))
    sizes = [size * step for size, step in zip(x.shape[1:-1], block, strict=True)]
    amounts = pairs(crops, len(block))
    kept = [slice(before, size - after) for size, (before, after) in zip(sizes, amounts, strict=True)]
    require(all(part.start <= part.stop for part in kept), f"the crops {crops.tolist()} exceed {sizes}")
    return moved.reshape(batch, *sizes, x.shape[-1])[:, *kept]
