"""The One Euro filter (Casiez, Roussel and Vogel, 2012): steady at rest, and quick to follow a movement."""

import math
from dataclasses import dataclass

import numpy as np

from lite2onnx.vision.regions import Floats

_SPEED_CUTOFF = 1.0


@dataclass(frozen=True)
class Smoothed:
    """A filter's state."""

    values: Floats
    raw: Floats
    speed: Floats
    time: float


@dataclass(frozen=True)
class OneEuro:
    """The cutoff is `min_cutoff` Hz at rest, plus `beta` times the speed in object sizes a second."""

    min_cutoff: float = 0.05
    beta: float = 80.0

    def step(self, last: Smoothed | None, raw: Floats, time: float, object_size: Floats | float) -> Smoothed:
        if last is None:
            return Smoothed(raw, raw, np.zeros_like(raw), time)
        if (elapsed := time - last.time) <= 0:
            return last
        speed = _low_pass(last.speed, (raw - last.raw) / elapsed / object_size, _SPEED_CUTOFF, elapsed)
        return Smoothed(
            _low_pass(last.values, raw, self.min_cutoff + self.beta * abs(speed), elapsed), raw, speed, time
        )


def _low_pass(old: Floats, new: Floats, cutoff: Floats | float, elapsed: float) -> Floats:
    rate = math.tau * cutoff * elapsed
    return old + (new - old) * (rate / (rate + 1))
