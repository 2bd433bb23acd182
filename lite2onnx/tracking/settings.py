"""The settings that every tracker has, and their checks."""

import math
import numbers
from dataclasses import dataclass
from typing import TypeAlias

from lite2onnx.errors import InputError
from lite2onnx.tracking.vision.networks import NetworkOptions
from lite2onnx.tracking.vision.smoothing import OneEuro

Smoothing: TypeAlias = bool | tuple[float, float]


class TrackerOptions(NetworkOptions, total=False):
    """The keywords that every tracker takes."""

    detect_every: int
    smoothing: Smoothing
    bgr: bool
    mirrored: bool


@dataclass(frozen=True, kw_only=True)
class TrackerSettings:
    count: int
    """The most subjects to find."""
    min_detection: float
    min_presence: float
    max_overlap: float
    """Two regions that overlap by more are taken to hold the same subject."""
    detect_every: int
    smoother: OneEuro | None
    bgr: bool
    mirrored: bool


def fraction(value: float, what: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{what} must be a number from 0 to 1, not {value!r}")
    return float(value)


def seconds(value: float, what: str) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{what} must be a finite number of seconds, not {value!r}")
    return float(value)


def smoother(choice: Smoothing | None) -> OneEuro | None:
    match choice:
        case None | False:
            return None
        case True:
            return OneEuro()
        case [numbers.Real(), numbers.Real()]:
            min_cutoff, beta = map(float, choice)
            if 0 < min_cutoff < math.inf and 0 <= beta < math.inf:
                return OneEuro(min_cutoff, beta)
    raise InputError(f"smoothing is True, False, or (min_cutoff > 0, beta >= 0), not {choice!r}")
