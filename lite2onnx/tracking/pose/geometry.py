"""What the 33 landmarks mean, how a heatmap refines them, and the region that follows from a body."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from lite2onnx.tracking.vision.detection import Detection, sigmoid
from lite2onnx.tracking.vision.regions import UP, Floats, Region, around, boxed
from lite2onnx.tracking.vision.smoothing import Smoothed

_SIDES = ("left", "right")
_PAIRED = ("shoulder", "elbow", "wrist", "pinky", "index", "thumb", "hip", "knee", "ankle", "heel", "foot_index")
NAMES = (
    "nose",
    *(f"{side}_{part}" for side in _SIDES for part in ("eye_inner", "eye", "eye_outer")),
    *(f"{side}_ear" for side in _SIDES),
    *(f"mouth_{side}" for side in _SIDES),
    *(f"{side}_{part}" for part in _PAIRED for side in _SIDES),
)
LANDMARKS = len(NAMES)
NETWORK_POINTS = 39
"""The network gives six points after the landmarks, and the first two are `Pose.axis`."""
CHAINS = (
    (8, 6, 5, 4, 0, 1, 2, 3, 7),  # from ear to ear
    (9, 10),  # the mouth
    (11, 12, 24, 23, 11),  # the trunk
    (11, 13, 15, 17, 19, 15, 21),  # the arms
    (12, 14, 16, 18, 20, 16, 22),
    (23, 25, 27, 29, 31, 27),  # the legs
    (24, 26, 28, 30, 32, 28),
)

_TRUNK = [NAMES.index(f"{side}_{part}") for side in _SIDES for part in ("shoulder", "hip")]
MARGIN = 1.25
WINDOW = np.arange(-3, 4)
LEAST_PEAK = 0.5


@dataclass(frozen=True)
class Pose:
    """One body in one frame."""

    pixels: Floats
    world: Floats
    visibility: Floats
    presence: Floats
    score: float
    axis: Floats
    """Two points: the middle of the hips, and one above the head that is as far from it as the body reaches."""
    region: Region
    """Where the body was read."""
    crop_mask: Floats | None
    """The logits of its segmentation, over `region`."""
    smoothed_pixels: Smoothed | None = None
    smoothed_world: Smoothed | None = None
    smoothed_axis: Smoothed | None = None

    @property
    def smooth_pixels(self) -> Floats:
        return self.smoothed_pixels.values if self.smoothed_pixels else self.pixels

    @property
    def smooth_world(self) -> Floats:
        return self.smoothed_world.values if self.smoothed_world else self.world

    @property
    def next_region(self) -> Region:
        return axis_region(self.smoothed_axis.values if self.smoothed_axis else self.axis)

    def likeness(self, other: "Pose") -> float:
        """The overlap of the trunks. Whole regions are so wide that those of two neighbours overlap too."""
        mine, theirs = (boxed(pose.pixels[_TRUNK, :2], 0.0).squared(1.5) for pose in (self, other))
        return mine.overlap(theirs)


def axis_region(axis: Floats) -> Region:
    return around(axis[0], axis[1], UP).scaled(MARGIN)


def detected_region(detection: Detection) -> Region:
    return axis_region(detection.keypoints[:2])


def refined(points: Floats, heatmaps: Floats, window: NDArray[np.integer] = WINDOW) -> Floats:
    """Move each point to the weighted mean of a window of cells around it, where its heatmap has a peak there.

    The points are [n, 2], in fractions of the crop. The heatmaps are [n, size, size] logits.
    """
    count, size, _ = heatmaps.shape
    cells = np.trunc(points * size)
    is_on_map = ((cells >= 0) & (cells < size)).all(axis=1)
    windows = np.where(is_on_map[:, None], cells, 0).astype(np.intp)[..., None] + window
    columns, rows = windows.clip(0, size - 1).transpose(1, 0, 2)
    has_column, has_row = ((windows >= 0) & (windows < size)).transpose(1, 0, 2)

    weights = sigmoid(heatmaps[np.arange(count)[:, None, None], rows[:, :, None], columns[:, None, :]])
    weights *= has_row[:, :, None] & has_column[:, None, :]
    x = np.average(columns, axis=1, weights=weights.sum(axis=1))
    y = np.average(rows, axis=1, weights=weights.sum(axis=2))
    has_peak = is_on_map & (weights.max(axis=(1, 2)) >= LEAST_PEAK)
    return np.where(has_peak[:, None], np.column_stack([x, y]) / size, points)
