"""The dataclasses that tasks' results are made of."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from lite2onnx.mediapipe import formats


@dataclass
class _Point:
    _message: ClassVar[Any]

    x: float | None = None
    y: float | None = None
    z: float | None = None
    visibility: float | None = None
    presence: float | None = None

    def to_pb2(self) -> Any:
        return self._message(x=self.x, y=self.y, z=self.z, visibility=self.visibility, presence=self.presence)

    @classmethod
    def create_from_pb2(cls, pb2_obj: Any) -> Self:
        return cls(pb2_obj.x, pb2_obj.y, pb2_obj.z, pb2_obj.visibility, pb2_obj.presence)

    @classmethod
    def _lists(cls, points: NDArray[np.float32], *confidences: NDArray[np.float32]) -> list[list[Self]]:
        """A list for each subject. Without a visibility and a presence, both are 0, as in MediaPipe."""
        table = np.dstack([points, *(confidences or [np.zeros_like(points[..., :2])])])
        return [[cls(*row) for row in rows] for rows in table.tolist()]


class Landmark(_Point):
    """In metres."""

    _message = formats.Landmark


class NormalizedLandmark(_Point):
    """In fractions of the picture's sides."""

    _message = formats.NormalizedLandmark


@dataclass
class Category:
    index: int | None = None
    score: float | None = None
    display_name: str | None = None
    category_name: str | None = None

    def to_pb2(self) -> Any:
        names = {"label": self.category_name, "display_name": self.display_name}
        return formats.Classification(index=self.index, score=self.score, **names)

    @classmethod
    def create_from_pb2(cls, pb2_obj: Any) -> Self:
        return cls(pb2_obj.index, pb2_obj.score, pb2_obj.display_name, pb2_obj.label)


@dataclass
class BoundingBox:
    """In pixels."""

    origin_x: int
    origin_y: int
    width: int
    height: int


@dataclass
class NormalizedKeypoint:
    x: float | None = None
    y: float | None = None
    label: str | None = None
    score: float | None = None


@dataclass
class Detection:
    bounding_box: BoundingBox
    categories: list[Category]
    keypoints: list[NormalizedKeypoint] | None = None


@dataclass
class DetectionResult:
    detections: list[Detection]


@dataclass
class Rect:
    left: float
    top: float
    right: float
    bottom: float


@dataclass
class NormalizedRect:
    x_center: float
    y_center: float
    width: float
    height: float
    rotation: float | None = 0.0
    rect_id: int | None = None


@dataclass
class Connection:
    start: int
    end: int
