"""Where a body's face and hands are, and when the regions of the frame before are still better."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lite2onnx.tracking.face.geometry import Face, level_box
from lite2onnx.tracking.hands.geometry import Hand
from lite2onnx.tracking.pose.geometry import NAMES, Pose
from lite2onnx.tracking.vision.detection import Detection
from lite2onnx.tracking.vision.regions import UP, Floats, Region, around, turn_to, wrapped

_HEAD = slice(NAMES.index("mouth_right") + 1)
_RIGHT_EYE, _LEFT_EYE = NAMES.index("right_eye"), NAMES.index("left_eye")


@dataclass(frozen=True)
class Person:
    """One person in one frame."""

    pose: Pose
    face: Face | None = None
    left_hand: Hand | None = None
    right_hand: Hand | None = None
    mask: Floats | None = None
    """The body's segmentation, over the whole frame."""

    @property
    def next_region(self) -> Region:
        return self.pose.next_region


class Side(NamedTuple):
    """The landmarks of the body that belong to one hand."""

    wrist: int
    pinky: int
    index_finger: int


LEFT = Side(*map(NAMES.index, ("left_wrist", "left_pinky", "left_index")))
RIGHT = Side(*map(NAMES.index, ("right_wrist", "right_pinky", "right_index")))


@dataclass(frozen=True, kw_only=True)
class Tolerance:
    """How far a tracked region may be from a fresh one. Lengths are fractions of the fresh region's side."""

    degrees: float
    shift: float
    growth: float
    inner: float
    """The part of the fresh region that must hold all of the last landmarks."""

    def choose(self, fresh: Region, tracked: Region, last_points: Floats) -> Region:
        """The tracked region, which is the steadier, for as long as the fresh one bears it out."""
        if not fresh.width:
            return tracked
        turn = math.degrees(wrapped(tracked.angle - fresh.angle))
        shift = fresh.from_frame(tracked.centre) - 0.5
        growth = np.array([tracked.width / fresh.width, tracked.height / fresh.height]) - 1
        is_close = abs(turn) <= self.degrees and abs(shift).max() <= self.shift and abs(growth).max() <= self.growth
        if is_close and abs(fresh.from_frame(last_points) - 0.5).max() < self.inner / 2:
            return tracked
        return fresh


HAND_TOLERANCE = Tolerance(degrees=40, shift=0.2, growth=0.4, inner=0.9)
FACE_TOLERANCE = Tolerance(degrees=15, shift=0.1, growth=0.3, inner=0.8)


def rough_hand_region(body: Floats, side: Side) -> Region:
    knuckles = (2 * body[side.index_finger] + body[side.pinky]) / 3
    wrist = body[side.wrist]
    x, y = knuckles.tolist()
    size = 2 * math.dist(knuckles, wrist)
    return Region(x, y, size, size, turn_to(knuckles - wrist, UP)).squared(2.7, lift=0.1)


def refined_hand_region(centre: Floats, bottom: Floats) -> Region:
    """The region of the two points that the refinement model gives."""
    return around(centre, bottom, -UP).squared(1.0, lift=0.1)


def head_region(body: Floats) -> Region:
    """Where to search for the face."""
    return level_box(body[_HEAD], body[_RIGHT_EYE], body[_LEFT_EYE]).squared(3.0)


def detected_face_region(detection: Detection, lift: float = 0.0) -> Region:
    return level_box(detection.keypoints, *detection.keypoints[:2]).squared(2.0, lift=lift)
