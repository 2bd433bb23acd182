"""Tensors made from a description."""

import math

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import axis_of, check_same_type, integer, integers
from lite2onnx_reference.registry import kernel


@kernel("FILL", values="stored")
def fill(shape: Array, value: Array, *, call: Call) -> Array:
    return call.full(integers(shape), value.reshape(()), value.dtype)


@kernel("ZEROS_LIKE")
def zeros_like(x: Array) -> Array:
    return np.zeros_like(x)


@kernel("RANGE")
def range_(start: Array, limit: Array, delta: Array, *, call: Call) -> Array:
    check_same_type(start, limit, delta)
    first = start.item()
    last = limit.item()
    step = delta.item()
    require(step != 0 and (last - first) * step >= 0, f"steps of {step} do not lead from {first} to {last}")
    if start.dtype.kind == "f":
        quotient = ((limit - start) / delta).item()
        require(math.isfinite(quotient), f"steps of {step} from {first} to {last} never end")
        count = math.ceil(quotient)
    else:
        count = -((first - last) // step)
    # LiteRT adds step by step, and its rounding errors add up too.
    steps = call.full((count,), step, start.dtype)
    steps[:1] = first
    return steps.cumsum(dtype=start.dtype)


@kernel("ONE_HOT", values="stored")
def one_hot(indices: Array, depth: Array, on: Array, off: Array, *, call: Call, axis: int) -> Array:
    """An index out of range, negative ones included, gives a row of `off`."""
    check_same_type(on, off)
    call.check_size((*indices.shape, integer(depth)), on.dtype)
    call.check_size((integer(depth),), np.dtype(np.intp))
    rows = np.where(indices[..., None] == np.arange(integer(depth)), on.reshape(()), off.reshape(()))
    return np.moveaxis(rows, -1, axis_of(axis, rows.ndim))


@kernel("MATRIX_DIAG", values="bits")
def matrix_diag(diagonal: Array, *, call: Call) -> Array:
    return matrix_set_diag(call.full((*diagonal.shape, diagonal.shape[-1]), 0, diagonal.dtype), diagonal)


@kernel("MATRIX_SET_DIAG", values="stored")
def matrix_set_diag(x: Array, diagonal: Array) -> Array:
    check_same_type(x, diagonal)
    length = min(x.shape[-2:])
    require(diagonal.shape == (*x.shape[:-2], length), f"{list(diagonal.shape)} is no diagonal of {list(x.shape)}")
    y = x.copy()
    y[..., np.arange(length), np.arange(length)] = diagonal
    return y
