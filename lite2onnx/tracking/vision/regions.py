"""Rotated rectangles and upright boxes, with x to the right and y down."""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lite2onnx.errors import InputError

Floats: TypeAlias = NDArray[np.floating]

UP = math.pi / 2
_FARTHEST = 1_000_000


class Region(NamedTuple):
    """A rectangle by its centre, turned clockwise by `angle` radians."""

    x: float
    y: float
    width: float
    height: float
    angle: float = 0.0

    @property
    def centre(self) -> Floats:
        return np.array([self.x, self.y])

    def to_frame(self, points: Floats) -> Floats:
        """Where points lie that are given as fractions of the region's sides."""
        return rotated((points - 0.5) * (self.width, self.height), self.angle) + self.centre

    def from_frame(self, points: Floats) -> Floats:
        """The inverse of `to_frame`."""
        fractions: Floats = rotated(points - self.centre, -self.angle) / (self.width, self.height)
        return fractions + 0.5

    def scaled(self, scale: float) -> "Region":
        return self._replace(width=scale * self.width, height=scale * self.height)

    def squared(self, scale: float, *, lift: float = 0.0) -> "Region":
        """A square of `scale` times the longer side, moved towards the region's own top by `lift` heights."""
        side = scale * max(self.width, self.height)
        shift = lift * self.height
        x = self.x + shift * math.sin(self.angle)
        y = self.y - shift * math.cos(self.angle)
        return Region(x, y, side, side, self.angle)

    def mirrored(self, frame_width: int) -> "Region":
        return self._replace(x=frame_width - self.x, angle=-self.angle)

    def overlap(self, other: "Region") -> float:
        """Intersection over union as MediaPipe takes it, without regard to the angles."""
        return float(iou(self._upright_box(), other._upright_box()))

    def _upright_box(self) -> Floats:
        return np.array([(self.x + half * self.width, self.y + half * self.height) for half in (-0.5, 0.5)])


def as_regions(rows: ArrayLike) -> list[Region]:
    """A caller's regions, checked."""
    layout = "rows of (centre x, centre y, width, height) or (centre x, centre y, width, height, angle)"
    try:
        table = np.atleast_2d(np.asarray(rows, np.float64))
    except (TypeError, ValueError) as error:
        raise InputError(f"rois must be {layout}: {error}") from error
    if not table.size:
        return []
    if table.ndim != 2 or table.shape[1] not in (4, 5):
        raise InputError(f"rois must be {layout}, not an array of shape {table.shape}")
    if not (abs(table) < _FARTHEST).all():
        raise InputError(f"rois must be finite numbers below {_FARTHEST:,}")
    if (table[:, 2:4] <= 1).any():
        raise InputError("rois are in pixels, so each width and height must be more than 1")
    return [Region(*row) for row in table.tolist()]


def enclosing(points: Floats, angle: float) -> Region:
    """The smallest region at this angle that holds the points."""
    box = boxed(rotated(points, -angle), angle)
    x, y = rotated(box.centre, angle).tolist()
    return box._replace(x=x, y=y)


def boxed(points: Floats, angle: float) -> Region:
    """The upright box around the points, then turned about its centre."""
    low, high = bounds(points)
    x, y = ((low + high) / 2).tolist()
    width, height = (high - low).tolist()
    return Region(x, y, width, height, angle)


def around(centre: Floats, edge: Floats, target: float) -> Region:
    """The square about `centre` whose inner circle goes through `edge`, turned to put that point at `target`."""
    x, y = centre.tolist()
    side = 2 * math.dist(centre, edge)
    return Region(x, y, side, side, turn_to(edge - centre, target))


def turn_to(direction: Floats, target: float) -> float:
    """The angle of a region inside which `direction` points `target` radians anticlockwise from the x axis."""
    return wrapped(target - math.atan2(-direction[1], direction[0]))


def wrapped(angle: float) -> float:
    """The same angle, from -pi up to pi."""
    return (angle + math.pi) % math.tau - math.pi


def rotated(points: Floats, angle: float) -> Floats:
    cos = math.cos(angle)
    sin = math.sin(angle)
    return np.asarray(points @ [[cos, sin], [-sin, cos]])


def rotated_about_z(points: Floats, angle: float) -> Floats:
    return np.column_stack([rotated(points[:, :2], angle), points[:, 2]])


def bounds(points: Floats) -> Floats:
    """The upright box around points, as its top left and bottom right corners."""
    return np.array([points.min(axis=0), points.max(axis=0)])


def iou(box: Floats, boxes: Floats) -> Floats:
    """Intersection over union of one box with each of [..., 2, 2] others; 0 where there is no area."""
    low = boxes[..., 0, :]
    high = boxes[..., 1, :]
    shared = np.maximum(np.minimum(box[1], high) - np.maximum(box[0], low), 0).prod(axis=-1)
    union = (box[1] - box[0]).prod() + (high - low).prod(axis=-1) - shared
    return np.asarray(shared / np.where(union > 0, union, 1))
