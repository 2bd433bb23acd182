"""Sparse weights, made dense."""

from typing import Any

import numpy as np
import tflite

from lite2onnx.model import Array
from lite2onnx.reader.tables import Fields, integers, items

_INDEX_TYPES = {1: "<i4", 2: "<u2", 3: "u1"}


def densify(values: Array, shape: tuple[int, ...], sparsity: Any) -> Array:
    """Walk the storage levels, outermost first, keeping each stored value's flat position in the dense tensor."""
    order = integers(sparsity.TraversalOrderAsNumpy())
    blocked = integers(sparsity.BlockMapAsNumpy())
    levels = items(sparsity.DimMetadata, sparsity.DimMetadataLength())
    rank = len(shape)
    if sorted(order) != list(range(rank + len(blocked))) or len(levels) != len(order):
        raise ValueError("its sparse layout does not match its shape")

    # Each blocked axis is split in two: the block's number, and, as an extra axis, the place in the block.
    sizes, strides = list(shape), [int(np.prod(shape[axis + 1 :])) for axis in range(rank)]
    for extra, axis in enumerate(blocked, rank):
        block = levels[order.index(extra)].DenseSize()
        if block < 1 or not 0 <= axis < rank or sizes[axis] % block:
            raise ValueError("its sparse blocks do not divide its shape")
        sizes.append(block)
        strides.append(strides[axis])
        sizes[axis] //= block
        strides[axis] *= block

    positions = np.zeros(1, np.int64)
    for axis, level in zip(order, levels, strict=True):
        if level.Format() == tflite.DimensionType.DENSE:
            positions = (positions[:, None] + np.arange(sizes[axis]) * strides[axis]).ravel()
            continue
        segments, indices = _index_vector(Fields.of(level), 2), _index_vector(Fields.of(level), 4)
        counts = np.diff(segments)
        if len(counts) != len(positions) or counts.sum() != len(indices) or (counts < 0).any():
            raise ValueError("its sparse segments do not match its indices")
        if ((indices < 0) | (indices >= sizes[axis])).any():
            raise ValueError("a sparse index is out of range")
        positions = np.repeat(positions, counts) + indices * strides[axis]

    if len(values) < len(positions):
        raise ValueError("its buffer is too short for its sparse indices")
    dense = np.zeros(shape, values.dtype)
    dense.reshape(-1)[positions] = values[: len(positions)]
    return dense


def _index_vector(level: Fields, slot: int) -> Array:
    return level.table(slot + 1).numbers(0, _INDEX_TYPES[level.byte(slot)]).astype(np.int64)
