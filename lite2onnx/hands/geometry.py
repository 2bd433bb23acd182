"""What the 21 landmarks mean, and the regions that follow from a palm or from a hand."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from lite2onnx.vision.detection import Detection
from lite2onnx.vision.regions import Floats, Region, bounds, enclosing, iou, rotated, turn_to

LANDMARKS = 21
WRIST, INDEX_KNUCKLE, MIDDLE_KNUCKLE, RING_KNUCKLE, LITTLE_KNUCKLE = 0, 5, 9, 13, 17
CHAINS = ((0, 1, 2, 3, 4), (5, 6, 7, 8), (9, 10, 11, 12), (13, 14, 15, 16), (17, 18, 19, 20), (0, 5, 9, 13, 17, 0))
"""The bones: along each finger from the thumb on, and around the palm."""

_STEADY = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]  # all but the ends of the fingers
_PALM_WRIST, _PALM_MIDDLE_KNUCKLE = 0, 2
_PALM_TARGET = 90.0  # radians: MediaPipe means degrees, and its results depend on the tilt that follows
_DEPTH_SCALE = 0.4


@dataclass(frozen=True)
class Hand:
    """One hand in one frame."""

    pixels: Floats
    world: Floats
    presence: float
    rightness: float
    """The probability that it is a right hand."""
    next_region: Region

    @classmethod
    def placed(cls, in_crop: Floats, world: Floats, presence: float, rightness: float, region: Region) -> "Hand":
        """From the network's view into the frame's. `in_crop` is in fractions of the crop's side."""
        points = region.to_frame(in_crop[:, :2])
        pixels = np.column_stack([points, in_crop[:, 2] * (region.width / _DEPTH_SCALE)])
        upright = np.column_stack([rotated(world[:, :2], region.angle), world[:, 2]])
        return cls(pixels, upright, presence, rightness, _hand_region(points))

    def duplicates(self, other: "Hand") -> bool:
        mine, theirs = self.pixels[:, :2], other.pixels[:, :2]
        close = np.linalg.norm(mine - theirs, axis=1) < 0.2 * max(_palm_size(mine), _palm_size(theirs))
        return bool(close.sum() >= 10 and iou(bounds(mine), bounds(theirs)) > 0.2)


def palm_region(palm: Detection) -> Region:
    (x, y), (width, height) = palm.box.mean(axis=0).tolist(), (palm.box[1] - palm.box[0]).tolist()
    angle = turn_to(palm.keypoints[_PALM_MIDDLE_KNUCKLE] - palm.keypoints[_PALM_WRIST], _PALM_TARGET)
    return Region(x, y, width, height, angle).squared(2.6, lift=0.5)


def _hand_region(points: Floats) -> Region:
    knuckles = (points[INDEX_KNUCKLE] + points[RING_KNUCKLE]) / 4 + points[MIDDLE_KNUCKLE] / 2
    return enclosing(points[_STEADY], turn_to(knuckles - points[WRIST], math.pi / 2)).squared(2.0, lift=0.1)


def _palm_size(points: Floats) -> float:
    return max(math.dist(a, b) for a, b in itertools.combinations(points[[WRIST, INDEX_KNUCKLE, LITTLE_KNUCKLE]], 2))
