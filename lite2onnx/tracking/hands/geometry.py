"""What the 21 landmarks mean, and the regions that follow from a palm or from a hand."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from lite2onnx.tracking.vision.detection import Detection
from lite2onnx.tracking.vision.regions import (
    UP,
    Floats,
    Region,
    bounds,
    boxed,
    enclosing,
    iou,
    rotated_about_z,
    turn_to,
)
from lite2onnx.tracking.vision.smoothing import Smoothed

NAMES = (
    "wrist",
    *(f"thumb_{joint}" for joint in ("cmc", "mcp", "ip", "tip")),
    *(
        f"{finger}_{joint}"
        for finger in ("index_finger", "middle_finger", "ring_finger", "pinky")
        for joint in ("mcp", "pip", "dip", "tip")
    ),
)
LANDMARKS = len(NAMES)
WRIST, INDEX_KNUCKLE, MIDDLE_KNUCKLE, RING_KNUCKLE, LITTLE_KNUCKLE = 0, 5, 9, 13, 17
CHAINS = ((0, 1, 2, 3, 4), (5, 6, 7, 8), (9, 10, 11, 12), (13, 14, 15, 16), (17, 18, 19, 20), (0, 5, 9, 13, 17, 0))
"""The bones: along each finger from the thumb on, and around the palm."""

STEADY = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]  # all but the ends of the fingers
PALM_WRIST, PALM_MIDDLE_KNUCKLE = 0, 2
PALM_TARGET = 90.0  # radians: MediaPipe means degrees, and its results depend on the tilt that follows
PALM_SCALE, PALM_LIFT = 2.6, 0.5
HAND_SCALE, HAND_LIFT = 2.0, 0.1
DEPTH_SCALE = 0.4
DUPLICATE_LANDMARKS, DUPLICATE_DISTANCE, DUPLICATE_OVERLAP = 10, 0.2, 0.2
"""Two hands are one if so many landmarks lie within this share of a palm, and their boxes overlap by more than this."""


@dataclass(frozen=True)
class Hand:
    """One hand in one frame."""

    pixels: Floats
    world: Floats
    presence: float
    rightness: float
    """The probability that it is a right hand."""
    next_region: Region
    votes: float = 0.0
    """Positive for a right hand. Each frame of its track counts by how sure it was."""
    smoothed: Smoothed | None = None
    """The filter of the pixels and the world landmarks, stacked."""
    gesture: str = ""
    gesture_score: float = math.nan

    @classmethod
    def placed(cls, in_crop: Floats, world: Floats, presence: float, rightness: float, region: Region) -> "Hand":
        """From the network's view into the frame's. `in_crop` is in fractions of the crop's side."""
        points = region.to_frame(in_crop[:, :2])
        pixels = np.column_stack([points, in_crop[:, 2] * (region.width / DEPTH_SCALE)])
        return cls(pixels, rotated_about_z(world, region.angle), presence, rightness, _hand_region(points))

    @property
    def smooth_pixels(self) -> Floats:
        return self.smoothed.values[0] if self.smoothed else self.pixels

    @property
    def smooth_world(self) -> Floats:
        return self.smoothed.values[1] if self.smoothed else self.world

    def duplicates(self, other: "Hand") -> bool:
        mine = self.pixels[:, :2]
        theirs = other.pixels[:, :2]
        close = np.linalg.norm(mine - theirs, axis=1) < DUPLICATE_DISTANCE * max(_palm_size(mine), _palm_size(theirs))
        return bool(close.sum() >= DUPLICATE_LANDMARKS and iou(bounds(mine), bounds(theirs)) > DUPLICATE_OVERLAP)


def palm_region(palm: Detection, target: float = PALM_TARGET) -> Region:
    angle = turn_to(palm.keypoints[PALM_MIDDLE_KNUCKLE] - palm.keypoints[PALM_WRIST], target)
    return boxed(palm.box, angle).squared(PALM_SCALE, lift=PALM_LIFT)


def _hand_region(points: Floats) -> Region:
    knuckles = (points[INDEX_KNUCKLE] + points[RING_KNUCKLE]) / 4 + points[MIDDLE_KNUCKLE] / 2
    angle = turn_to(knuckles - points[WRIST], UP)
    return enclosing(points[STEADY], angle).squared(HAND_SCALE, lift=HAND_LIFT)


def _palm_size(points: Floats) -> float:
    corners = points[[WRIST, INDEX_KNUCKLE, LITTLE_KNUCKLE]]
    return max(math.dist(a, b) for a, b in itertools.combinations(corners, 2))
