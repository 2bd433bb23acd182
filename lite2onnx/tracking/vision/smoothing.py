"""The One Euro filter (Casiez, Roussel and Vogel, 2012): steady at rest, and quick to follow a movement."""

import math
from dataclasses import dataclass, replace

import numpy as np

from lite2onnx.tracking.vision.regions import Floats

USUAL_FRAME_SECONDS = 1 / 30
SPEED_CUTOFF = 1.0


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
        elapsed = time - last.time
        if elapsed <= 0:
            return last
        raw_speed = (raw - last.raw) / elapsed / np.where(object_size > 0, object_size, 1)
        speed = _low_pass(last.speed, raw_speed, SPEED_CUTOFF, elapsed)
        cutoff = self.min_cutoff + self.beta * abs(speed)
        return Smoothed(_low_pass(last.values, raw, cutoff, elapsed), raw, speed, time)

    def step_like_mediapipe(self, last: Smoothed | None, raw: Floats, time: float, object_size: float) -> Smoothed:
        """MediaPipe takes a timestamp of 0 for none, and so the step after it for 1/30 s, however long it is."""
        if last is not None and last.time == 0 and time > 0:
            last = replace(last, time=time - USUAL_FRAME_SECONDS)
        return self.step(last, raw, time, object_size)


def _low_pass(old: Floats, new: Floats, cutoff: Floats | float, elapsed: float) -> Floats:
    rate = math.tau * cutoff * elapsed
    return old + (new - old) * (rate / (rate + 1))
