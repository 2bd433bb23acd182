"""Non-maximum suppression, alone and inside the SSD post-processor. Rows beyond the count are zero."""

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.builder import Builder, Dim, Value, qdq, scopes
from lite2onnx.translate.builder.arrays import (
    Span,
    arange,
    as_float,
    concat,
    padded,
    pick,
    reduce,
    sliced,
    smaller,
    split,
    take,
    top_k,
    where,
)
from lite2onnx.translate.registry import translates


def _just_below(threshold: float) -> float:
    """Turns ONNX's > into LiteRT's >=."""
    return float(np.nextafter(np.float32(threshold), np.float32(-np.inf)))


def _suppress(g: Builder, boxes: Value, scores: Value, most: Dim, overlap: float, floor: Value) -> Value:
    """Rows of (class, box) that survive, from boxes [n, 4] and scores [classes, n]."""
    boxes = g.unsqueeze(boxes, [0])
    scores = g.unsqueeze(scores, [0])
    overlaps = np.array([min(overlap, 1)], np.float32)
    kept = g.emit("NonMaxSuppression", boxes, scores, [most], overlaps, g.reshape(floor, [1]), shape=(None, 3))
    return sliced(g, kept, {1: Span(1)})


def filled_up(g: Builder, rows: Value, length: Dim) -> Value:
    longer = padded(g, rows, {0: (0, length - rows.dim(0))})
    return g.reshape(longer, [length, *rows.dims()[1:]])


@translates("NON_MAX_SUPPRESSION_V4")
def nms_v4(g: Builder, boxes: Value, scores: Value, most: Value, overlap: Value, floor: Value) -> list[Value]:
    indices, _, count = nms_v5(g, boxes, scores, most, overlap, floor, g.const(0, np.float32))
    return [indices, count]


@translates("NON_MAX_SUPPRESSION_V5")
def nms_v5(
    g: Builder, boxes: Value, scores: Value, most: Value, overlap: Value, floor: Value, sigma: Value
) -> list[Value]:
    (length,) = g.elements(most)
    overlap, floor, sigma = (g.reshape(x, []) for x in (overlap, floor, sigma))
    if sigma.is_constant and sigma.array == 0 and overlap.is_constant and overlap.array > 0:
        kept = _suppress(g, boxes, g.unsqueeze(scores, [0]), length, _just_below(overlap.array.item()), floor)
        indices = pick(g, kept, 1, 1)
        best = take(g, scores, indices)
    else:
        indices, best = soft_suppress(g, boxes, scores, length, overlap, floor, sigma)
    count = g.cast(g.scalar(indices.dim(0)), np.int32)
    return [filled_up(g, g.cast(indices, np.int32), length), filled_up(g, best, length), count]


def soft_suppress(
    g: Builder,
    boxes: Value,
    scores: Value,
    most: Dim,
    overlap: Value,
    floor: Value,
    sigma: Value,
    keeps_ties: bool = False,
) -> list[Value]:
    """Take the best box, lower the scores of those that it overlaps, and repeat. A tie just meets `overlap`."""
    first, second = split(g, boxes, [2, 2], 1)
    low = g.map("Min", first, second)
    high = g.map("Max", first, second)
    areas = reduce(g, "ReduceProd", high - low, [1])
    numbers = arange(g, scores.dim(0))
    decay = where(sigma > 0, -0.5 / sigma, 0)

    def any_left(scores: Value) -> Value:
        return reduce(g, "ReduceSum", g.cast(scores > floor, np.int32), [0]) > 0

    def body(_: Value, carried: list[Value]) -> tuple[Value, list[Value], list[Value]]:
        (scores,) = carried
        best = g.emit("ArgMax", scores, axis=0, keepdims=0)
        sides = g.map("Min", high, pick(g, high, best)) - g.map("Max", low, pick(g, low, best))
        shared = reduce(g, "ReduceProd", g.map("Relu", sides), [1])
        iou = where(shared > 0, shared / (areas + pick(g, areas, best) - shared), 0)
        gone = (iou > overlap if keeps_ties else iou >= overlap) | numbers.equals(best) | (scores <= floor)
        lowered = where(gone, -np.inf, scores * g.map("Exp", decay * iou * iou))
        return any_left(lowered), [lowered], [best, pick(g, scores, best)]

    return scopes.loop(g, body, [scores], trips=most, condition=any_left(scores))[1]


@translates("TFLite_Detection_PostProcess", custom=True)
def detection_post_process(
    g: Builder, encodings: Value, scores: Value, anchors: Value, *,
    max_detections: int, max_classes_per_detection: int, num_classes: int,
    nms_score_threshold: float, nms_iou_threshold: float,
    y_scale: float, x_scale: float, h_scale: float, w_scale: float,
    detections_per_class: int = 100, use_regular_nms: bool = False,
) -> list[Value]:  # fmt: skip
    if scores.fixed(2) - num_classes not in (0, 1):  # the first may be the background's
        raise Malformed(f"its options do not fit {scores.shape[2]} scores for each box")
    if min(max_detections, max_classes_per_detection, num_classes, detections_per_class) < 1:
        raise Malformed("a number of classes or detections is not positive")
    g.limits.check_tensor([max_detections, max_classes_per_detection, 4], 4, "its boxes")
    encodings, scores = (qdq.dequantize(g, g.squeeze(x, [0])) for x in (encodings, scores))
    boxes = _decode(g, encodings, anchors, np.array([y_scale, x_scale, h_scale, w_scale], np.float32))
    scores = sliced(g, scores, {1: Span(scores.fixed(1) - num_classes)})
    floor = g.const(_just_below(nms_score_threshold), np.float32)
    if use_regular_nms:
        per_class = min(detections_per_class, max_detections)
        columns, count = _best_of_each_class(g, boxes, scores, per_class, max_detections, nms_iou_threshold, floor)
    else:
        per_box = max_classes_per_detection
        columns, count = _best_boxes(g, boxes, scores, per_box, max_detections, nms_iou_threshold, floor)
    rows = max_detections * max_classes_per_detection
    results = [*(filled_up(g, column, rows) for column in columns), as_float(g, count)]
    return [g.unsqueeze(x, [0]) for x in results]


def _best_of_each_class(
    g: Builder, boxes: Value, scores: Value, per_class: int, most: int, overlap: float, floor: Value
) -> tuple[list[Value], Dim]:
    """Boxes, classes and scores, and their count. A box suppresses only others of its class."""
    by_class = scores.transposed((1, 0))
    kept = _suppress(g, boxes, by_class, per_class, overlap, floor)
    count = smaller(kept.dim(0), most)
    best, ranking = top_k(g, g.emit("GatherND", by_class, kept), count)
    classes, chosen = (pick(g, take(g, kept, ranking), column, 1) for column in (0, 1))
    return [take(g, boxes, chosen), g.cast(classes, np.float32), best], count


def _best_boxes(
    g: Builder, boxes: Value, scores: Value, per_box: int, most: int, overlap: float, floor: Value
) -> tuple[list[Value], Dim]:
    """Boxes, classes, scores and their count. Boxes compete by their best scores, and each shows `per_box` classes."""
    highest = g.unsqueeze(reduce(g, "ReduceMax", scores, [1]), [0])
    chosen = pick(g, _suppress(g, boxes, highest, most, overlap, floor), 1, 1)
    count = chosen.dim(0)
    shown = min(per_box, scores.fixed(1))
    # Always a full list, zeroed afterwards: a TopK of no rows kills ONNX Runtime 1.24.
    chosen = filled_up(g, chosen, most)
    is_found = arange(g, most) < count
    best, classes = top_k(g, take(g, scores, chosen), shown)
    repeated = g.emit("Tile", g.unsqueeze(take(g, boxes, chosen), [1]), [1, shown, 1])
    columns = []
    for x in (repeated, g.cast(classes, np.float32), best):
        x = where(g.unsqueeze(is_found, range(1, x.rank)), x, 0)
        x = padded(g, x, {1: (0, per_box - shown)})
        columns.append(g.reshape(x, [-1, *x.dims()[2:]]))
    return columns, count


def _decode(g: Builder, encodings: Value, anchors: Value, scales: np.ndarray) -> Value:
    """Corners (ymin, xmin, ymax, xmax), from offsets to anchors (y, x, height, width)."""
    shift, stretch = split(g, sliced(g, encodings, {1: Span(0, 4)}) / scales, [2, 2], 1)
    anchor_centre, anchor_size = split(g, anchors, [2, 2], 1)
    centre = shift * anchor_size + anchor_centre
    half = g.map("Exp", stretch) * anchor_size * 0.5
    return concat(g, [centre - half, centre + half], 1)
