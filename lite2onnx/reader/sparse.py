"""Sparse weights, made dense."""

from typing import Any

import numpy as np

from lite2onnx.model import Array
from lite2onnx.reader.schema import tflite
from lite2onnx.reader.tables import Fields, children, integers

_INDEX_TYPES = {1: "<i4", 2: "<u2", 3: "u1"}
_LEVELS = 2


def densify(values: Array, shape: tuple[int, ...], sparsity: Any) -> Array:
    """Walk the storage levels, outermost first, keeping each stored value's flat position in the dense tensor."""
    order = integers(sparsity.TraversalOrderAsNumpy())
    blocked = integers(sparsity.BlockMapAsNumpy())
    levels = children(sparsity, _LEVELS, tflite.DimensionMetadata)
    rank = len(shape)
    if sorted(order) != list(range(rank + len(blocked))) or len(levels) != len(order):
        raise ValueError("its sparse layout does not match its shape")

    # Each blocked axis is split in two: the block's number, and, as an extra axis, the place in the block.
    sizes = list(shape)
    strides = [int(np.prod(shape[axis + 1 :])) for axis in range(rank)]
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
        if level.Format() not in (tflite.DimensionType.DENSE, tflite.DimensionType.SPARSE_CSR):
            raise ValueError(f"its sparse format {level.Format()} is unknown")
        if level.Format() == tflite.DimensionType.DENSE:
            # A sound file holds a value or a segment for each of these.
            if len(positions) * sizes[axis] > max(len(values), len(Fields.of(level).file.data)):
                raise ValueError("its buffer is too short for its sparse indices")
            positions = (positions[:, None] + np.arange(sizes[axis]) * strides[axis]).ravel()
            continue
        segments = _index_vector(Fields.of(level), 2)
        indices = _index_vector(Fields.of(level), 4)
        counts = np.diff(segments)
        if (
            len(counts) != len(positions)
            or segments[:1].tolist() != [0]
            or segments[-1] != len(indices)
            or (counts < 0).any()
        ):
            raise ValueError("its sparse segments do not match its indices")
        if ((indices < 0) | (indices >= sizes[axis])).any():
            raise ValueError("a sparse index is out of range")
        positions = np.repeat(positions, counts) + indices * strides[axis]

    if len(values) < len(positions):
        raise ValueError("its buffer is too short for its sparse indices")
    dense = np.zeros(shape, values.dtype)
    dense.reshape(-1)[positions] = values[: len(positions)]
    return dense


def layout_of(sparsity: Any) -> dict[str, Any]:
    """The storage levels, under the schema's names."""
    layout: dict[str, Any] = {"traversal_order": np.array(integers(sparsity.TraversalOrderAsNumpy()), np.int32)}
    if blocked := integers(sparsity.BlockMapAsNumpy()):
        layout["block_map"] = np.array(blocked, np.int32)
    layout["dim_metadata"] = list(map(_level_layout, children(sparsity, _LEVELS, tflite.DimensionMetadata)))
    return layout


def _level_layout(level: Any) -> dict[str, Any]:
    if level.Format() == tflite.DimensionType.DENSE:
        return {"format": level.Format(), "dense_size": level.DenseSize()}
    segments, indices = (_index_vector(Fields.of(level), slot).astype(np.int32) for slot in (2, 4))
    return {"format": level.Format(), "array_segments": segments, "array_indices": indices}


def _index_vector(level: Fields, slot: int) -> Array:
    if level.byte(slot) not in _INDEX_TYPES:
        raise ValueError("its sparse indices are of an unknown type")
    return level.table(slot + 1).numbers(0, _INDEX_TYPES[level.byte(slot)]).astype(np.int64)
