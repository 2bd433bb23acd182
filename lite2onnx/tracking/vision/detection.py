"""MediaPipe's single-shot detectors: letterbox, anchors, decoding and weighted non-maximum suppression."""

import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import ImageNetwork, Networks, values_in
from lite2onnx.tracking.vision.regions import Floats, Region, iou

_LARGEST_LOGIT = 100


class Detection(NamedTuple):
    score: float
    box: Floats
    """The top left and bottom right corners."""
    keypoints: Floats


class Found(NamedTuple):
    """Where to look for a subject, and the detector's score. That is NaN for a region that came from elsewhere."""

    region: Region
    score: float = math.nan


@dataclass(frozen=True, kw_only=True)
class DetectorSpec:
    """What MediaPipe's graph knows of a detector, and its model does not say."""

    model: str
    anchors_by_stride: Mapping[int, int]
    other_anchors: Mapping[int, int] | None = None
    """The anchors of another model that may stand in its place."""
    keypoints: int
    max_overlap: float
    """Boxes that overlap by more are merged."""
    is_signed: bool
    """Whether it takes pixels from -1 to 1, rather than from 0 to 1."""
    region_of: Callable[[Detection], Region]
    """The crop that the landmark model wants."""
    box_context: float
    """How much of its surroundings to search with a caller's box: a subject that fills the view is missed."""
    box_scale: float
    """From a caller's box to a crop, for when the detector finds nothing there."""


class Detector:
    """A network that gives a box, keypoints and a logit for each anchor."""

    angle = 0.0
    """The angle at which it looks at a whole frame, for frames that are not upright."""

    def __init__(self, networks: Networks, spec: DetectorSpec, min_score: float) -> None:
        self.spec = spec
        self._min_score = min_score
        self._network = ImageNetwork(networks, spec.model, is_signed=spec.is_signed)
        size = self._network.size
        if spec.other_anchors and len(anchors(size, spec.other_anchors)) == values_in(self._network.outputs[-1]):
            self.adjust(anchors_by_stride=spec.other_anchors)
        self._anchors = anchors(size, self.spec.anchors_by_stride)
        count = len(self._anchors)
        self._network.check_outputs((count, 4 + 2 * spec.keypoints), (count, 1))

    def adjust(self, **changes: Any) -> None:
        """Change fields of the spec, for a graph of MediaPipe's that treats the detections differently."""
        self.spec = replace(self.spec, **changes)

    def detect(self, frame: Frame, within: Region | None = None) -> Iterator[Detection]:
        """The detections in the whole frame or in a part of it, best first."""
        whole = Region(frame.width / 2, frame.height / 2, frame.width, frame.height, self.angle)
        letterbox = (within or whole).squared(1.0)
        size = self._network.size
        [(regressors, logits)] = self._network.read(frame, [letterbox], border="zero")
        by_anchor = regressors.reshape(len(self._anchors), -1)
        scores, points = decode(by_anchor, logits, self._anchors, size, self._min_score)
        for score, merged in weighted_nms(scores, points, self.spec.max_overlap):
            placed = letterbox.to_frame(merged)
            yield Detection(score, placed[:2], placed[2:])

    def search(self, frame: Frame, count: int | None) -> list[Found]:
        """Where to look for the best `count` subjects, or for all."""
        return [self._found(detection) for detection in itertools.islice(self.detect(frame), count)]

    def search_box(self, frame: Frame, box: Region) -> Found:
        """The subject nearest to the middle of an upright square, since a neighbour may reach into it."""
        inside = [
            self._found(detection)
            for detection in self.detect(frame, box.squared(self.spec.box_context))
            if abs(detection.box.mean(axis=0) - box.centre).max() < box.width / 2
        ]
        if not inside:
            return Found(box.scaled(self.spec.box_scale))
        return min(inside, key=lambda found: math.dist(found.region.centre, box.centre))

    def _found(self, detection: Detection) -> Found:
        return Found(self.spec.region_of(detection), detection.score)


def sigmoid(logits: Floats) -> Floats:
    odds_against: Floats = np.exp(-logits.astype(np.float64).clip(-_LARGEST_LOGIT, _LARGEST_LOGIT))
    return 1 / (1 + odds_against)


def anchors(size: int, anchors_by_stride: Mapping[int, int]) -> Floats:
    """The centres of a square input's anchors, from 0 to 1: grid by grid, row by row, each repeated."""
    grids = []
    for stride, repeats in anchors_by_stride.items():
        cells = math.ceil(size / stride)
        centres = (np.arange(cells) + 0.5) / cells
        grid = np.stack(np.meshgrid(centres, centres), axis=-1).reshape(-1, 2)
        grids.append(grid.repeat(repeats, axis=0))
    return np.concatenate(grids)


def decode(regressors: Floats, logits: Floats, centres: Floats, size: int, min_score: float) -> tuple[Floats, Floats]:
    """The scores that pass, and for each its two corners and then its keypoints, from 0 to 1."""
    scores = sigmoid(logits)
    passed = (scores >= min_score) & (regressors[:, 2] >= 0) & (regressors[:, 3] >= 0)
    pairs = regressors.reshape(len(regressors), -1, 2)[passed] / size
    middle = pairs[:, :1]
    half = pairs[:, 1:2] / 2
    offsets = np.concatenate([middle - half, middle + half, pairs[:, 2:]], axis=1)
    return scores[passed], centres[passed, None] + offsets


def weighted_nms(scores: Floats, points: Floats, max_overlap: float) -> Iterator[tuple[float, Floats]]:
    """Replace each box and those that overlap it by their mean, weighted by score. The first two points are the box."""
    remaining = np.argsort(-scores, kind="stable")
    while remaining.size:
        best = remaining[0]
        overlaps = iou(points[best, :2], points[remaining, :2]) > max_overlap
        if not overlaps.any():  # a box without area, where MediaPipe stops too
            return
        cluster = remaining[overlaps]
        remaining = remaining[~overlaps]
        yield float(scores[best]), np.average(points[cluster], axis=0, weights=scores[cluster])
