"""When two arrays count as the same result."""

import math
from dataclasses import dataclass

import numpy as np

from lite2onnx.errors import InputError
from lite2onnx.model import Array
from lite2onnx.model.interface import describe

TOLERANCE = 2e-3
"""For floats, as a share of the expected array's peak."""
FLOOR = 1e-5
"""An error that is always allowed, because sums that cancel leave this much."""


@dataclass(frozen=True)
class Bound:
    """How far an array may be from the expected one. The default is not at all."""

    tolerance: float = 0
    """For floats, a share of the expected array's peak."""
    floor: float = 0
    """For floats, an error that is allowed however small the peak is."""
    steps: float = 0
    """For integers, the largest difference."""
    share: float = 1
    """For integers, the share of the elements that may differ."""


@dataclass(frozen=True)
class Difference:
    error: float
    """The largest absolute difference; infinite where none can be told."""
    fault: str = ""
    """Empty if the arrays agree."""
    is_conclusive: bool = True
    """False if they agree only because both are near zero."""


def checked_tolerance(tolerance: float) -> float:
    if not isinstance(tolerance, int | float | np.floating) or not 0 <= tolerance < math.inf:
        raise InputError(f"tolerance is a share of an output's peak, such as {TOLERANCE}, not {tolerance!r}")
    return float(tolerance)


def peak(array: Array) -> float:
    """The largest finite magnitude."""
    if array.dtype.kind == "c":
        array = np.abs(array)
    if array.dtype.kind == "O":  # a string counts as 1, unless it is empty
        array = array.astype(bool)
    largest = _largest_magnitude(array)
    if math.isfinite(largest):
        return largest
    return _largest_magnitude(array[np.isfinite(array)])


def compare(actual: Array, expected: Array, bound: Bound) -> Difference:
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        found = describe(actual.dtype, actual.shape)
        wanted = describe(expected.dtype, expected.shape)
        return Difference(math.inf, f"is {found}, not {wanted}")
    if expected.dtype.kind == "f":
        return _compare_floats(actual, expected, bound)
    if expected.dtype.kind == "c":
        return _compare_floats(np.stack([actual.real, actual.imag]), np.stack([expected.real, expected.imag]), bound)
    if expected.dtype.kind == "O":
        return Difference(0) if np.array_equal(actual, expected) else Difference(math.inf, "holds other strings")
    return _compare_integers(actual, expected, bound)


def is_rare(count: int, size: int, share: float) -> bool:
    """Whether `count` elements of `size` are at most this share. Small tensors exceed any share by chance."""
    usual = share * size
    return count <= usual + 3 * math.sqrt(usual) + 1


def _largest_magnitude(array: Array) -> float:
    """NaN if the array holds one."""
    return max(float(array.max(initial=0)), -float(array.min(initial=0)))


def _compare_floats(actual: Array, expected: Array, bound: Bound) -> Difference:
    with np.errstate(all="ignore"):
        error = _largest_magnitude(np.subtract(actual, expected, dtype=np.promote_types(actual.dtype, np.float32)))
    if not math.isfinite(error):
        finite = np.isfinite(expected)
        if not np.isfinite(actual[finite]).all():
            return Difference(math.inf, "has NaN or infinity where the reference has a number")
        if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
            return Difference(math.inf, "differs where the reference has NaN or infinity")
        error = _largest_magnitude(actual[finite].astype(np.float64) - expected[finite])
    relative = bound.tolerance * peak(expected)
    allowed = max(relative, bound.floor)
    if error > allowed:
        return Difference(error, f"is off by {error:.3g}, where {allowed:.3g} is allowed")
    return Difference(error, is_conclusive=error <= relative and relative > 0)


def _compare_integers(actual: Array, expected: Array, bound: Bound) -> Difference:
    differing = np.flatnonzero(actual != expected)
    exact = object if expected.dtype.itemsize == 8 else np.int64  # Python's integers neither overflow nor round
    error = _largest_magnitude(actual.take(differing).astype(exact) - expected.take(differing).astype(exact))
    if error > bound.steps:
        allowed = f" steps, where {bound.steps:g} is allowed" if bound.steps else ""
        return Difference(error, f"is off by {error:g}{allowed}")
    if not is_rare(differing.size, expected.size, bound.share):
        share = differing.size / expected.size
        return Difference(error, f"is a step off in {share:.0%} of its elements, too many for rounding")
    return Difference(error)
