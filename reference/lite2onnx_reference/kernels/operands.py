"""Reading the operands that hold axes, sizes and indices."""

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require

_MAX_RANK = 64


def integers(values: Array) -> list[int]:
    """A shape, or anything else with an entry or two for each axis."""
    require(values.dtype.kind in "iu", f"sizes and axes must be integers, not {values.dtype}")
    require(values.size <= 2 * _MAX_RANK, f"{values.size} sizes or axes are too many")
    return list(values.ravel().tolist())


def integer(value: Array) -> int:
    require(value.size == 1, f"expected one integer, not {value.size}")
    return integers(value)[0]


def pairs(values: Array, count: int) -> list[tuple[int, int]]:
    """Amounts before and after each of `count` axes."""
    require(values.shape == (count, 2), f"expected {count} pairs of amounts, not the shape {list(values.shape)}")
    flat = integers(values)
    require(min(flat, default=0) >= 0, f"the amounts {flat} must not be negative")
    return list(zip(flat[::2], flat[1::2], strict=True))


def axis_of(axis: int | Array, rank: int) -> int:
    number = integer(axis) if isinstance(axis, np.ndarray) else axis
    require(-rank <= number < rank, f"axis {number} is out of range for rank {rank}")
    return number % rank


def check_rank(x: Array, *ranks: int) -> None:
    require(x.ndim in ranks, f"expected rank {' or '.join(map(str, ranks))}, not the shape {list(x.shape)}")


def check_indices(indices: Array, size: int) -> None:
    require(indices.dtype.kind in "iu", f"indices must be integers, not {indices.dtype}")
    if indices.size:
        for index in (int(indices.min()), int(indices.max())):
            require(0 <= index < size, f"index {index} is out of range for a size of {size}")


def check_same_type(first: Array, *others: Array) -> None:
    for other in others:
        require(other.dtype == first.dtype, f"its operands mix {first.dtype} and {other.dtype}")


def extremes(x: Array) -> tuple[float, float]:
    """The lowest and highest finite values of x's type."""
    if x.dtype.kind == "b":
        return False, True
    if x.dtype.kind == "f":
        return float(np.finfo(x.dtype).min), float(np.finfo(x.dtype).max)
    return np.iinfo(x.dtype).min, np.iinfo(x.dtype).max


def result_extremes(x: Array, call: Call) -> tuple[float, float]:
    """The `extremes` of the result's type, since float16 arrives as float32."""
    dtype = call.result().dtype
    return extremes(np.empty(0, dtype) if dtype == np.float16 else x)


def along(axis: int, index: slice) -> tuple[slice, ...]:
    return (slice(None),) * axis + (index,)
