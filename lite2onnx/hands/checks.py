"""Checking the numbers that a tracker is given."""

import math
import numbers

from lite2onnx.errors import InputError
from lite2onnx.vision.smoothing import OneEuro


def fraction(value: float, what: str) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) <= 1:
        raise InputError(f"{what} must be a number from 0 to 1, not {value!r}")
    return float(value)


def seconds(value: float, what: str) -> float:
    if not isinstance(value, numbers.Real) or not math.isfinite(value):
        raise InputError(f"{what} must be a finite number of seconds, not {value!r}")
    return float(value)


def smoother(choice: bool | tuple[float, float] | None) -> OneEuro | None:
    match choice:
        case None | False:
            return None
        case True:
            return OneEuro()
        case [numbers.Real(), numbers.Real()] if 0 < choice[0] < math.inf and 0 <= choice[1] < math.inf:
            return OneEuro(*map(float, choice))
    raise InputError(f"smoothing is True, False, or (min_cutoff > 0, beta >= 0), not {choice!r}")
