"""MediaPipe's single-shot detectors: letterbox, anchors, decoding and weighted non-maximum suppression."""

import math
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from lite2onnx.runtime.runner import Runner
from lite2onnx.vision.crop import crop
from lite2onnx.vision.frame import Frame
from lite2onnx.vision.networks import check_outputs, input_size
from lite2onnx.vision.regions import Floats, Region, iou

_LARGEST_LOGIT = 100


class Detection(NamedTuple):
    score: float
    box: Floats
    """The top left and bottom right corners."""
    keypoints: Floats


class Detector:
    """A channel-first network that gives a box, keypoints and a logit for each anchor."""

    def __init__(
        self, runner: Runner, anchors_by_stride: Mapping[int, int], keypoints: int, max_overlap: float
    ) -> None:
        self._runner, self._max_overlap = runner, max_overlap
        self._size = input_size(runner)
        self._anchors = anchors(self._size, anchors_by_stride)
        check_outputs(runner, [(len(self._anchors), 4 + 2 * keypoints), (len(self._anchors), 1)])

    def detect(self, frame: Frame, min_score: float, within: Region | None = None) -> Iterator[Detection]:
        """The best first, from the whole frame or from an upright part of it."""
        letterbox = (within or Region(frame.width / 2, frame.height / 2, frame.width, frame.height)).squared(1.0)
        image = np.empty((1, 3, self._size, self._size), np.float32)
        crop(frame, letterbox, "zero", image[0])
        regressors, logits = self._runner.run(image).values()
        scores, points = decode(regressors[0], logits.ravel(), self._anchors, self._size, min_score)
        for score, merged in weighted_nms(scores, points, self._max_overlap):
            placed = letterbox.to_frame(merged)
            yield Detection(score, placed[:2], placed[2:])


def anchors(size: int, anchors_by_stride: Mapping[int, int]) -> Floats:
    """The centres of a square input's anchors, from 0 to 1: grid by grid, row by row, each repeated."""
    grids = []
    for stride, repeats in anchors_by_stride.items():
        cells = math.ceil(size / stride)
        centres = (np.arange(cells) + 0.5) / cells
        grids.append(np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2).repeat(repeats, axis=0))
    return np.concatenate(grids)


def decode(regressors: Floats, logits: Floats, centres: Floats, size: int, min_score: float) -> tuple[Floats, Floats]:
    """The scores that pass, and for each its two corners and then its keypoints, from 0 to 1."""
    scores = 1 / (1 + np.exp(-logits.astype(np.float64).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT)))
    passed = (scores >= min_score) & (regressors[:, 2] >= 0) & (regressors[:, 3] >= 0)
    pairs = regressors.reshape(len(regressors), -1, 2)[passed] / size
    middle, half = pairs[:, :1], pairs[:, 1:2] / 2
    return scores[passed], centres[passed, None] + np.concatenate([middle - half, middle + half, pairs[:, 2:]], axis=1)


def weighted_nms(scores: Floats, points: Floats, max_overlap: float) -> Iterator[tuple[float, Floats]]:
    """Replace each box and those that overlap it by their mean, weighted by score. The first two points are the box."""
    remaining = np.argsort(-scores, kind="stable")
    while remaining.size:
        best = remaining[0]
        overlaps = iou(points[best, :2], points[remaining, :2]) > max_overlap
        if not overlaps.any():  # a box without area, where MediaPipe stops too
            return
        cluster, remaining = remaining[overlaps], remaining[~overlaps]
        yield float(scores[best]), np.average(points[cluster], axis=0, weights=scores[cluster])
