"""Rotated rectangles and upright boxes, as in `vision/regions.py`.

An angle is held as a heading: its cosine and sine. So no arctangent is needed, which CUDA lacks.
"""

import math
from typing import NamedTuple

from lite2onnx.tracking.export.stages.arrays import (
    COORDINATES,
    POINTS,
    at_least,
    at_most,
    constant,
    flag,
    joined,
    largest,
    length,
    nonzero,
    part,
    picked,
    slots_as_points,
    smallest,
)
from lite2onnx.translate.builder import Value

_ANGLE_STEPS = 2  # each cubes the error, which starts below 0.34


class Boxes(NamedTuple):
    """Upright boxes, by their top left and bottom right corners."""

    low: Value
    high: Value

    @classmethod
    def around(cls, points: Value) -> "Boxes":
        return cls(smallest(points, POINTS), largest(points, POINTS))

    @property
    def centre(self) -> Value:
        return (self.low + self.high) * 0.5

    @property
    def size(self) -> Value:
        return self.high - self.low

    def iou(self, other: "Boxes") -> Value:
        sides = at_most(self.high, other.high) - at_least(self.low, other.low)
        shared = _area(sides.g.map("Relu", sides))
        return shared / nonzero(_area(self.size) + _area(other.size) - shared)

    def pairwise_iou(self) -> Value:
        """[slots, slots, 1]."""
        return self.iou(Boxes(*map(slots_as_points, self)))


class Regions(NamedTuple):
    """Each field is [slots, 1, 2]."""

    centre: Value
    size: Value
    heading: Value

    @property
    def width(self) -> Value:
        return part(self.size, COORDINATES, 0)

    @property
    def upright_boxes(self) -> Boxes:
        half = self.size * 0.5
        return Boxes(self.centre - half, self.centre + half)

    @property
    def angle(self) -> Value:
        """In radians: a first guess, to which the sine of its own error is added."""
        g = self.heading.g
        cos, sin = x_and_y(self.heading)
        angle = (flag(sin > 0) - 0.5) * (1 - cos) * math.pi
        for _ in range(_ANGLE_STEPS):
            angle = angle + (sin * g.map("Cos", angle) - cos * g.map("Sin", angle))
        return angle

    def to_frame(self, points: Value) -> Value:
        return rotated((points - 0.5) * self.size, self.heading) + self.centre

    def scaled(self, scale: float) -> "Regions":
        return self._replace(size=self.size * scale)

    def squared(self, scale: float, *, lift: float = 0.0) -> "Regions":
        size = largest(self.size, COORDINATES) * constant([scale, scale])
        if not lift:
            return self._replace(size=size)
        shift = part(self.size, COORDINATES, 1) * lift
        return Regions(self.centre - quarter_turned(self.heading) * shift, size, self.heading)

    def mirrored(self, frame_width: Value) -> "Regions":
        return Regions(mirrored(self.centre, frame_width), self.size, _reversed(self.heading))


def x_and_y(points: Value) -> tuple[Value, Value]:
    return part(points, COORDINATES, 0), part(points, COORDINATES, 1)


def flat(points: Value) -> Value:
    """The points without their depth."""
    return part(points, COORDINATES, 0, 2)


def depth(points: Value) -> Value:
    return part(points, COORDINATES, 2)


def mirrored(points: Value, frame_width: Value | None = None) -> Value:
    """Points on the other side of the frame, or of the origin."""
    is_x = constant([1] + [0] * (points.fixed(COORDINATES) - 1))
    flipped: Value = points * (1 - 2 * is_x)
    return flipped if frame_width is None else flipped + frame_width * is_x


def enclosing(points: Value, heading: Value) -> Regions:
    box = Boxes.around(rotated(points, _reversed(heading)))
    return Regions(rotated(box.centre, heading), box.size, heading)


def boxed(points: Value, heading: Value) -> Regions:
    box = Boxes.around(points)
    return Regions(box.centre, box.size, heading)


def turn_to(direction: Value, target: float) -> Value:
    """The heading of a region inside which `direction` points `target` radians anticlockwise from the x axis."""
    size = length(direction)
    has_none = flag(size <= 0)
    unit = (direction + has_none * constant([1, 0])) / (size + has_none)
    return unit * math.cos(target) + quarter_turned(unit) * math.sin(target) if target else unit


def quarter_turned(points: Value) -> Value:
    return picked(points, COORDINATES, [1, 0]) * constant([-1, 1])


def rotated(points: Value, heading: Value) -> Value:
    cos, sin = x_and_y(heading)
    return points * cos + quarter_turned(points) * sin


def rotated_about_z(points: Value, heading: Value) -> Value:
    return joined(COORDINATES, rotated(flat(points), heading), depth(points))


def _reversed(heading: Value) -> Value:
    return heading * constant([1, -1])


def _area(size: Value) -> Value:
    width, height = x_and_y(size)
    return width * height
