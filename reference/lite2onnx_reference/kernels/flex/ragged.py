"""Ragged tensors."""

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import check_indices, check_same_type, integer, integers
from lite2onnx_reference.registry import kernel


def row_lengths(splits: Array, count: int | None = None) -> Array:
    """The lengths of the rows into which `splits` divides `count` values."""
    require(splits.ndim == 1 and len(splits) and splits[0] == 0, "row splits must start at 0")
    lengths = np.diff(splits.astype(np.int64))
    require((lengths >= 0).all() and count in (None, splits[-1]), "row splits must ascend to the number of values")
    return lengths


@kernel("FlexRaggedTensorToTensor", custom=True, values="stored", ignores=("num_row_partition_tensors",))
def to_tensor(
    shape: Array, values: Array, default: Array, *partitions: Array, call: Call, row_partition_types: tuple[str, ...]
) -> Array:
    """Rows are cut or filled up to `shape`, where a size of -1, or a scalar shape, asks for the longest row's."""
    check_same_type(values, default)
    levels: list[Array] = []
    for kind, partition in zip(row_partition_types, partitions, strict=True):
        if kind == "ROW_SPLITS":
            levels.append(row_lengths(partition))
        elif kind != "FIRST_DIM_SIZE":
            require(
                kind == "VALUE_ROWIDS" and (np.diff(partition) >= 0).all(), f"it cannot read a {kind!r:.40} partition"
            )
            rows = int(levels[-1].sum()) if levels else integer(partitions[0])
            check_indices(partition, rows)
            call.check_size((rows,), np.dtype(np.int64))
            levels.append(np.bincount(partition.astype(np.int64), minlength=rows))
    counts = [*map(len, levels[1:]), len(values)]
    require(levels and [level.sum() for level in levels] == counts, "its partitions do not add up to its values")

    longest = [len(levels[0]), *(int(level.max(initial=0)) for level in levels), *values.shape[1:]]
    wanted = integers(shape) if shape.ndim else [-1] * len(longest)
    sizes = [most if size < 0 else size for size, most in zip(wanted, longest, strict=True)]
    require(sizes[len(levels) + 1 :] == list(values.shape[1:]), f"the shape {sizes} does not fit its values")
    y = call.full(sizes, np.broadcast_to(default, values.shape[1:]), values.dtype)
    places = np.arange(len(levels[0]))[None]
    for lengths in levels:
        columns = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
        places = np.vstack([places.repeat(lengths, axis=1), columns])
    fits = (sizes[: len(places)] > places.T).all(axis=1)
    y[tuple(places[:, fits])] = values[fits]
    return y


@kernel("FlexRaggedRange", custom=True)
def ranges(starts: Array, limits: Array, steps: Array, *, call: Call) -> tuple[Array, Array]:
    check_same_type(starts, limits, steps)
    starts, limits, steps = np.broadcast_arrays(*np.atleast_1d(starts, limits, steps))
    distances = limits - starts if starts.dtype.kind == "f" else limits.astype(np.int64) - starts
    counts = np.maximum(np.ceil(distances / steps), 0)
    require(steps.all() and np.isfinite(counts).all(), "its steps must lead to its limits")
    call.check_size((int(counts.sum()),), np.dtype(np.int64))
    rows = [
        start + step * np.arange(count, dtype=starts.dtype)
        for start, step, count in zip(starts, steps, counts, strict=True)
    ]
    return np.cumsum([0, *counts]).astype(call.result_integers()), np.concatenate([starts[:0], *rows])
