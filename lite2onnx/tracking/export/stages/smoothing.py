"""The One Euro filter, as in `vision/smoothing.py`, and the state that a graph keeps for it."""

import math

from lite2onnx.tracking.export.stages.arrays import (
    COORDINATES,
    POINTS,
    either,
    flag,
    joined,
    largest,
    mixed,
    nonzero,
    part,
    shaped,
    slots_as_points,
    total,
)
from lite2onnx.tracking.export.stages.regions import Boxes, flat
from lite2onnx.tracking.vision.smoothing import SPEED_CUTOFF, USUAL_FRAME_SECONDS, OneEuro
from lite2onnx.translate.builder import Value

_HEADER = 2
"""A row starts with its subject's number, and the seconds that had passed since that was last seen."""


class Filters:
    """The `filters` input, with a row for each slot. What the stages remember becomes `next_filters`, in their order.

    A row is found again by its subject's number, since `detect` moves subjects between slots. With `outlasts`, the one
    row stays when its subject is lost, and the next subject takes it over.
    """

    def __init__(self, rows: Value, elapsed: Value, number: Value, *, outlasts: bool) -> None:
        rows = shaped(rows, 1, -1)
        self._outlasts = outlasts
        self._remembered: list[Value] = []
        self._column = _HEADER
        last_numbers = part(rows, COORDINATES, 0)
        apart = number - slots_as_points(last_numbers)
        is_own = flag(apart * apart < 0.5) * flag(number > 0)
        self._is_continued = largest(is_own, POINTS)
        self._has_past = flag(last_numbers > 0) if outlasts else self._is_continued
        self._last = rows if outlasts else mixed(is_own, rows)
        elapsed = elapsed.g.map("Relu", shaped(elapsed, 1, 1))
        self._elapsed = elapsed + flag(elapsed <= 0) * USUAL_FRAME_SECONDS + part(self._last, COORDINATES, 1)

    @staticmethod
    def width(smoothed_points: int, averaged_values: int = 0) -> int:
        """How many columns a row needs."""
        return _HEADER + 3 * 3 * smoothed_points + averaged_values

    def one_euro(self, smoother: OneEuro, raw: Value, object_size: Value | None, *, restarts: bool = True) -> Value:
        """Unless it `restarts`, a filter that outlasts its subject carries on with the next."""
        goes_on = self._is_continued if restarts else self._has_past
        last_values, last_raw, last_speed = (self._recalled(raw) for _ in range(3))
        raw_speed = (raw - last_raw) / (self._elapsed if object_size is None else self._elapsed * nonzero(object_size))
        speed = self._low_pass(last_speed, raw_speed, SPEED_CUTOFF) * goes_on
        cutoff = speed.g.map("Abs", speed) * smoother.beta + smoother.min_cutoff
        values = either(goes_on, self._low_pass(last_values, raw, cutoff), raw)
        self._remembered += [values, raw, speed]
        return values

    def average(self, raw: Value, rate: float) -> Value:
        last = self._recalled(raw)
        self._remembered.append(either(self._has_past, last + (raw - last) * rate, raw))
        return self._remembered[-1]

    def next_rows(self, number: Value) -> Value:
        """The rows of the subjects that are seen."""
        return joined(COORDINATES, number, number * 0, *(shaped(x, 1, -1) for x in self._remembered))

    def kept_rows(self) -> Value | None:
        """The rows of those that are not, unless they are zeros."""
        if not self._outlasts:
            return None
        kept = part(self._last, COORDINATES, _HEADER, self._column)
        return joined(COORDINATES, self._has_past, self._elapsed * self._has_past, kept)

    def _recalled(self, like: Value) -> Value:
        points, coordinates = like.fixed(POINTS), like.fixed(COORDINATES)
        start = self._column
        self._column += points * coordinates
        return shaped(part(self._last, COORDINATES, start, self._column), points, coordinates)

    def _low_pass(self, old: Value, new: Value, cutoff: Value | float) -> Value:
        rate = self._elapsed * math.tau * cutoff
        return old + (new - old) * (rate / (rate + 1))


def mean_side(points: Value) -> Value:
    """The size of a subject, for its speed: the mean side of the upright box around its points."""
    return total(Boxes.around(flat(points)).size, COORDINATES) * 0.5
