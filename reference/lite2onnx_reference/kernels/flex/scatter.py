"""Scatters into a given tensor, and counts of values."""

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.flex.ragged import row_lengths
from lite2onnx_reference.kernels.indexing import coordinates
from lite2onnx_reference.kernels.operands import check_indices, check_same_type, integer
from lite2onnx_reference.registry import kernel


def _scatter(name: str, combine: np.ufunc | None) -> None:
    @kernel(f"FlexTensorScatter{name}", custom=True, values="real" if combine else "stored")
    def scatter(x: Array, indices: Array, updates: Array) -> Array:
        check_same_type(x, updates)
        expected = indices.shape[:-1] + x.shape[indices.shape[-1] :]
        require(indices.shape[-1] and updates.shape == expected, f"the updates must be {list(expected)}")
        y = x.copy()
        if combine:
            combine.at(y, coordinates(indices, x.shape), updates)
        else:
            y[coordinates(indices, x.shape)] = updates
        return y


_scatter("Update", None)
_scatter("Add", np.add)
_scatter("Sub", np.subtract)
_scatter("Max", np.maximum)
_scatter("Min", np.minimum)


def _counts(rows: Array, row_count: int, values: Array, size: Array, weights: Array, binary: bool, call: Call) -> Array:
    """[row_count, size]. Values from `size` on are not counted, and empty weights stand for ones."""
    require((values >= 0).all(), "its values must not be negative")
    require(weights.shape == values.shape or not weights.size, "it needs a weight for each value, or none")
    counts = call.full((row_count, integer(size)), 0, weights.dtype)
    counted = values < integer(size)
    places = np.broadcast_to(rows, values.shape)[counted], values[counted]
    if binary:
        counts[places] = 1
    else:
        np.add.at(counts, places, weights[counted] if weights.size else 1)
    return counts


@kernel("FlexBincount", custom=True)
def bincount(values: Array, size: Array, weights: Array, *, call: Call, binary_output: bool = False) -> Array:
    return np.asarray(_counts(np.zeros((), int), 1, values, size, weights, binary_output, call)[0])


@kernel("FlexDenseBincount", custom=True)
def dense_bincount(values: Array, size: Array, weights: Array, *, call: Call, binary_output: bool = False) -> Array:
    if values.ndim < 2:
        return bincount(values, size, weights, call=call, binary_output=binary_output)
    return _counts(np.arange(len(values))[:, None], len(values), values, size, weights, binary_output, call)


@kernel("FlexRaggedBincount", custom=True)
def ragged_bincount(
    splits: Array, values: Array, size: Array, weights: Array, *, call: Call, binary_output: bool = False
) -> Array:
    lengths = row_lengths(splits, len(values))
    return _counts(np.arange(len(lengths)).repeat(lengths), len(lengths), values, size, weights, binary_output, call)


@kernel("FlexSparseBincount", custom=True)
def sparse_bincount(
    indices: Array, values: Array, shape: Array, size: Array, weights: Array, *, call: Call, binary_output: bool = False
) -> Array:
    require(indices.shape == (len(values), len(shape)) and len(shape), "its indices do not fit its values and shape")
    if len(shape) == 1:
        return bincount(values, size, weights, call=call, binary_output=binary_output)
    check_indices(indices[:, 0], int(shape[0]))
    return _counts(indices[:, 0], int(shape[0]), values, size, weights, binary_output, call)
