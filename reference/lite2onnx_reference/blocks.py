"""Elementwise work on large arrays. NumPy is several times faster while its temporary arrays stay in the cache."""

from collections.abc import Callable

import numpy as np

from lite2onnx.model import Array

BLOCK = 1 << 16


def in_blocks(function: Callable[..., Array], *arrays: Array) -> Array:
    """`function(*arrays)` for an elementwise function. Each array has the result's shape, or a single element."""
    largest = max(arrays, key=np.size)
    if largest.size <= BLOCK:
        return function(*arrays)
    flat = [array.reshape(-1) for array in arrays]

    def block(start: int) -> Array:
        return function(*(x if x.size == 1 else x[start : start + BLOCK] for x in flat))

    first = block(0)
    result = np.empty(largest.size, first.dtype)
    result[:BLOCK] = first
    for start in range(BLOCK, largest.size, BLOCK):
        result[start : start + BLOCK] = block(start)
    return result.reshape(np.broadcast_shapes(*(array.shape for array in arrays)))


def by_table(function: Callable[[Array], Array], x: Array) -> Array:
    """`function(x)` for an elementwise function of 8-bit numbers, of which there are only 256."""
    table = function(np.arange(256, dtype=np.uint8).view(x.dtype))
    if table.itemsize == 1:  # twice as fast as `take`, which first widens each index
        return np.frombuffer(bytearray(x.data).translate(table.tobytes()), table.dtype).reshape(x.shape)
    return in_blocks(table.take, x.view(np.uint8))
