"""Decoding and weighted non-maximum suppression, as in `vision/detection.py`."""

import math
from typing import NamedTuple

import numpy as np

from lite2onnx.tracking.export.stages.arrays import (
    COORDINATES,
    POINTS,
    SLOTS,
    first_best,
    flag,
    joined,
    largest,
    nonzero,
    part,
    shaped,
    smallest,
    total,
)
from lite2onnx.tracking.export.stages.crop import GraphFrame
from lite2onnx.tracking.export.stages.regions import Boxes
from lite2onnx.tracking.vision.detection import DetectorSpec, anchors
from lite2onnx.translate.builder import Value

_LARGEST_LOGIT = 80  # float32 holds its score


class Detections(NamedTuple):
    """The best first, in pixels."""

    is_found: Value
    score: Value
    box: Value
    """The top left and bottom right corners."""
    keypoints: Value


def detections(
    frame: GraphFrame, regressors: Value, logits: Value, spec: DetectorSpec, size: int, min_score: float, count: int
) -> Detections:
    g = logits.g
    centres = anchors(size, spec.anchors_by_stride).astype(np.float32)[None]
    regressors = shaped(regressors, centres.shape[1], -1) / size
    middle = part(regressors, COORDINATES, 0, 2) + centres
    half = part(regressors, COORDINATES, 2, 4) * 0.5
    boxes = Boxes(middle - half, middle + half)
    keypoints = part(regressors, COORDINATES, 4, 4 + 2 * spec.keypoints) + np.tile(centres, spec.keypoints)
    points = joined(COORDINATES, *boxes, keypoints)

    logits = g.map("Clip", shaped(logits, -1, 1), -_LARGEST_LOGIT, _LARGEST_LOGIT)
    scores = 1 / (g.map("Exp", -logits) + 1)  # Sigmoid's kernels give a low score no digits
    remaining = flag(logits >= logit(min_score)) * flag(smallest(half, COORDINATES) >= 0)
    rounds = []
    for _ in range(count):
        best = first_best(logits, remaining)  # by logit, since high scores are all 1 in float32
        best_box = Boxes(*(total(corner * best, POINTS) for corner in boxes))
        cluster = remaining * flag(best_box.iou(boxes) > spec.max_overlap)
        remaining = remaining - cluster
        weights = cluster * scores
        merged = total(points * weights, POINTS) / nonzero(total(weights, POINTS))
        rounds.append((largest(cluster, POINTS), largest(weights, POINTS), merged))

    is_found, score, merged = (joined(SLOTS, *each) for each in zip(*rounds, strict=True))
    placed = (shaped(merged, -1, 2) - 0.5) * frame.longer_side + frame.size * 0.5
    return Detections(is_found, score, part(placed, POINTS, 0, 2), part(placed, POINTS, 2, 2 + spec.keypoints))


def logit(probability: float) -> float:
    """The threshold for a network's own output."""
    if probability in (0, 1):
        return math.copysign(np.finfo(np.float32).max, probability - 0.5)
    return math.log(probability / (1 - probability))
