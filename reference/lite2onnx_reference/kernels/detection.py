"""Non-maximum suppression, alone and inside the detection post-processor. Boxes are (y, x, y, x)."""

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import integer
from lite2onnx_reference.registry import kernel

_FLOAT = np.dtype(np.float32)


def overlaps(box: Array, boxes: Array) -> Array:
    """Intersection over union; 0 for a box without area."""
    area = np.prod(box[2:] - box[:2])
    areas = np.prod(boxes[:, 2:] - boxes[:, :2], axis=-1)
    sides = np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])
    shared = np.maximum(sides, 0).prod(axis=-1)
    return np.where((area > 0) & (areas > 0), shared / (area + areas - shared), 0)


@kernel("NON_MAX_SUPPRESSION_V5")
def soft_nms(
    boxes: Array, scores: Array, limit: Array, iou_threshold: Array, score_threshold: Array, sigma: Array, *, call: Call
) -> tuple[Array, Array, Array]:
    """Results are padded with zeros to `limit`. With a `sigma`, a box also lowers the scores of those it overlaps."""
    require(boxes.shape == (len(scores), 4), f"boxes of {list(boxes.shape)} do not fit {len(scores)} scores")
    require(0 <= iou_threshold.item() <= 1 and sigma.item() >= 0, "its IoU threshold or its sigma is out of range")
    chosen = call.full((integer(limit),), 0, np.dtype(np.int32))
    chosen_scores = call.full((integer(limit),), 0, _FLOAT)
    corners = boxes[:, :2], boxes[:, 2:]
    boxes = np.concatenate([np.minimum(*corners), np.maximum(*corners)], 1)
    alive = np.flatnonzero(scores > score_threshold.item())
    scores = scores[alive]
    count = 0
    while count < len(chosen) and len(alive):
        best = scores.argmax()
        chosen[count] = alive[best]
        chosen_scores[count] = scores[best]
        overlap = overlaps(boxes[alive[best]], boxes[alive])
        if sigma.item():
            scores = scores * np.exp(-0.5 / sigma.item() * overlap * overlap)
        stays = (overlap < iou_threshold.item()) & (scores > score_threshold.item())
        stays[best] = False
        alive = alive[stays]
        scores = scores[stays]
        count = count + 1
    return chosen, chosen_scores, np.array(count, np.int32)


@kernel("NON_MAX_SUPPRESSION_V4")
def nms(
    boxes: Array, scores: Array, limit: Array, iou_threshold: Array, score_threshold: Array, *, call: Call
) -> tuple[Array, Array]:
    chosen, _, count = soft_nms(boxes, scores, limit, iou_threshold, score_threshold, np.zeros(()), call=call)
    return chosen, count


def _suppress(boxes: Array, scores: Array, limit: int, iou_threshold: float, score_threshold: float) -> Array:
    """The post-processor's own rule: unlike the operators above, it keeps a box that meets a threshold exactly."""
    alive = np.flatnonzero(scores >= score_threshold)
    alive = alive[np.argsort(-scores[alive], kind="stable")]
    chosen: list[int] = []
    while len(chosen) < limit and len(alive):
        chosen.append(alive[0])
        is_suppressed = overlaps(boxes[alive[0]], boxes[alive[1:]]) > iou_threshold
        alive = alive[1:][~is_suppressed]
    return np.array(chosen, np.intp)


def _decode(encodings: Array, anchors: Array, scales: Array) -> Array:
    """Corners, from offsets to anchors (y, x, height, width)."""
    offsets = encodings[:, :4].astype(np.float64) / scales
    centres = (offsets[:, :2] * anchors[:, 2:] + anchors[:, :2]).astype(np.float32)
    halves = (np.exp(offsets[:, 2:]) * anchors[:, 2:] / 2).astype(np.float32)
    return np.concatenate([centres - halves, centres + halves], 1)


@kernel("TFLite_Detection_PostProcess", custom=True)
def detection_postprocess(
    encodings: Array, scores: Array, anchors: Array, *, call: Call,
    max_detections: int, max_classes_per_detection: int, num_classes: int,
    nms_score_threshold: float, nms_iou_threshold: float,
    y_scale: float, x_scale: float, h_scale: float, w_scale: float,
    detections_per_class: int = 100, use_regular_nms: bool = False,
) -> tuple[Array, ...]:  # fmt: skip
    """Boxes, classes, scores and their count. Rows beyond the count are zero."""
    require(
        encodings.shape[:-1] == scores.shape[:-1] == (1, len(anchors)) and anchors.shape[1:] == (4,),
        "it takes one picture, with a box and scores for each anchor",
    )
    require(num_classes > 0 and scores.shape[2] - num_classes in (0, 1), f"its scores do not fit {num_classes} classes")
    require(min(max_classes_per_detection, detections_per_class) > 0, "its limits must be positive")
    require(0 < nms_iou_threshold <= 1, f"the IoU threshold {nms_iou_threshold} is out of range")
    rows = call.full((max_detections * max_classes_per_detection, 6), 0, _FLOAT)

    boxes = _decode(encodings[0], anchors, np.array([y_scale, x_scale, h_scale, w_scale], np.float32))
    require(not (boxes[:, :2] > boxes[:, 2:]).any(), "an anchor has a negative size")
    scores = scores[0, :, -num_classes:]

    if use_regular_nms:
        limit = min(detections_per_class, max_detections)
        found = [_suppress(boxes, column, limit, nms_iou_threshold, nms_score_threshold) for column in scores.T]
        chosen = np.concatenate(found)
        classes = np.repeat(np.arange(num_classes), [len(each) for each in found])
        best = np.argsort(-scores[chosen, classes], kind="stable")[:max_detections]
        chosen = chosen[best]
        classes = classes[best]
        places = np.arange(len(best))
        count = len(best)
    else:
        chosen = _suppress(boxes, scores.max(1), max_detections, nms_iou_threshold, nms_score_threshold)
        ranked = np.argsort(-scores[chosen], kind="stable")[:, :max_classes_per_detection]
        count, each = ranked.shape
        places = (np.arange(count)[:, None] * max_classes_per_detection + np.arange(each)).ravel()
        chosen = chosen.repeat(each)
        classes = ranked.ravel()
    rows[places] = np.column_stack([boxes[chosen], classes, scores[chosen, classes]])
    return rows[None, :, :4], rows[None, :, 4], rows[None, :, 5], np.array([count], np.float32)
