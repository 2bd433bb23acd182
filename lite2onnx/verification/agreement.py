"""When two arrays count as the same result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lite2onnx.errors import InputError
from lite2onnx.interface import TensorInfo, describe
from lite2onnx.model import Array

TOLERANCE = 2e-3
"""For floats, as a share of the expected array's peak."""
FLOOR = 1e-5
"""An error that is always allowed, because sums that cancel leave this much."""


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
    finite = np.isfinite(array)
    return max(float(array.max(initial=0, where=finite)), -float(array.min(initial=0, where=finite)))


def compare(
    actual: Array, expected: Array, tolerance: float, *, floor: float = FLOOR, steps: float = 0, share: float = 1
) -> Difference:
    """Integers may be `steps` apart, on at most `share` of the elements."""
    if (actual.shape, actual.dtype) != (expected.shape, expected.dtype):
        found, wanted = describe(actual.dtype, actual.shape), describe(expected.dtype, expected.shape)
        return Difference(math.inf, f"is {found}, not {wanted}")
    if expected.dtype.kind != "f":
        return _compare_integers(actual, expected, steps, share)
    finite = np.isfinite(expected)
    if not np.isfinite(actual[finite]).all():
        return Difference(math.inf, "has NaN or infinity where the reference has a number")
    if not np.array_equal(actual[~finite], expected[~finite], equal_nan=True):
        return Difference(math.inf, "differs where the reference has NaN or infinity")
    error = float(np.abs(actual[finite].astype(np.float64) - expected[finite]).max(initial=0))
    allowed = tolerance * peak(expected)
    if error > max(allowed, floor):
        return Difference(error, f"is off by {error:.3g}, where {max(allowed, floor):.3g} is allowed")
    return Difference(error, is_conclusive=error <= allowed and allowed > 0)


def compare_outputs(
    actual: Sequence[Array],
    expected: Sequence[Array],
    infos: Sequence[TensorInfo],
    tolerance: float,
    drift: Sequence[float] = (),
) -> list[Difference]:
    """One run's outputs. A quantized one may be a step off, and any may be off by its `drift`."""
    if len(actual) < len(expected):
        return [Difference(math.inf, "is missing")] * len(expected)
    differences = []
    for position, info in enumerate(infos):
        allowed = drift[position] if drift else 0
        steps = allowed if info.scale is None else max(allowed, 1)
        found = np.asarray(actual[position])
        differences.append(compare(found, expected[position], tolerance, floor=max(allowed, FLOOR), steps=steps))
    return differences


def _compare_integers(actual: Array, expected: Array, steps: float, share: float) -> Difference:
    differs = actual != expected
    # Python's integers neither overflow nor round.
    exact = object if expected.dtype.itemsize == 8 else np.int64
    error = float(np.abs(actual[differs].astype(exact) - expected[differs].astype(exact)).max(initial=0))
    if error > steps:
        return Difference(error, f"is off by {error:g}" + (f" steps, where {steps:g} is allowed" if steps else ""))
    count, usual = np.count_nonzero(differs), share * expected.size
    if count > usual + 3 * math.sqrt(usual) + 1:  # small tensors exceed any share by chance
        return Difference(error, f"is a step off in {count / expected.size:.0%} of its elements, too many for rounding")
    return Difference(error)
