"""TensorFlow's non-maximum suppression, which keeps a box that just meets the overlap, and its greedy CTC decoder."""

import math

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import (
    Span,
    arange,
    concat,
    filled,
    larger,
    padded,
    pick,
    reduce,
    sliced,
    smaller,
    stack,
    take,
    top_k,
    where,
)  # fmt: skip
from lite2onnx.translate.ops.detection import filled_up, soft_suppress
from lite2onnx.translate.registry import translates


def _suppress(g: Builder, boxes: Value, scores: Value, most: Value, overlap: Value, floor: Value) -> Value:
    """Rows of (picture, class, box) that survive, from boxes [pictures, n, 4] and scores [pictures, classes, n]."""
    if boxes.shape[2] not in (None, 4) or (
        None not in boxes.shape + scores.shape and boxes.shape[1] != scores.shape[2]
    ):
        raise Malformed("it needs four corners for each score")
    boxes, scores = g.cast(boxes, np.float32), g.cast(scores, np.float32)
    thresholds = (g.reshape(g.cast(x, np.float32), [1]) for x in (overlap, floor))
    return g.emit("NonMaxSuppression", boxes, scores, g.elements(most), *thresholds, shape=(None, 3))


@translates("FlexNonMaxSuppressionV2", "FlexNonMaxSuppressionV3", custom=True)
def nms(g: Builder, boxes: Value, scores: Value, most: Value, overlap: Value, floor: Value | None = None) -> Value:
    floor = g.const(np.finfo(np.float32).min) if floor is None else floor
    kept = _suppress(g, g.unsqueeze(boxes, [0]), g.unsqueeze(scores, [0, 1]), most, overlap, floor)
    return g.cast(pick(g, kept, 2, 1), np.int32)


@translates("FlexNonMaxSuppressionV4", custom=True)
def nms_v4(
    g: Builder, boxes: Value, scores: Value, most: Value, overlap: Value, floor: Value, *,
    pad_to_max_output_size: bool = False,
) -> list[Value]:  # fmt: skip
    return _with_count(g, [nms(g, boxes, scores, most, overlap, floor)], most, pad_to_max_output_size)


@translates("FlexNonMaxSuppressionV5", custom=True)
def nms_v5(
    g: Builder, boxes: Value, scores: Value, most: Value, overlap: Value, floor: Value, sigma: Value, *,
    pad_to_max_output_size: bool = False,
) -> list[Value]:  # fmt: skip
    """With a `sigma`, boxes only lower each other's scores, and `overlap` plays no part."""
    if sigma.is_constant and not sigma.array.any():
        indices = nms(g, boxes, scores, most, overlap, floor)
        return _with_count(g, [indices, take(g, scores, indices)], most, pad_to_max_output_size)
    overlap, floor, sigma = (g.reshape(x, []) for x in (overlap, floor, sigma))
    overlap = where(sigma > 0, math.inf, overlap)
    indices, lowered = soft_suppress(g, boxes, scores, g.elements(most)[0], overlap, floor, sigma, keeps_ties=True)
    return _with_count(g, [g.cast(indices, np.int32), lowered], most, pad_to_max_output_size)


def _with_count(g: Builder, columns: list[Value], most: Value, pads: bool) -> list[Value]:
    count = g.cast(g.scalar(columns[0].dim(0)), np.int32)
    return [*(filled_up(g, column, g.elements(most)[0]) if pads else column for column in columns), count]


@translates("FlexCombinedNonMaxSuppression", custom=True)
def combined_nms(
    g: Builder, boxes: Value, scores: Value, per_class: Value, in_all: Value, overlap: Value, floor: Value, *,
    pad_per_class: bool = False, clip_boxes: bool = True,
) -> list[Value]:  # fmt: skip
    """Boxes, scores, classes and counts, from boxes [batch, n, 1 or classes, 4] and scores [batch, n, classes]."""
    batch, count, classes = scores.dims()
    by_class = scores.transposed((0, 2, 1))
    (length,) = g.elements(in_all)
    if pad_per_class:
        length = smaller(length, g.elements(per_class)[0] * classes)
    shares_boxes = boxes.shape[2] == 1
    boxes = boxes.transposed((0, 2, 1, 3))
    if shares_boxes:
        kept = _suppress(g, g.squeeze(boxes, [1]), by_class, per_class, overlap, floor)
        lists = pick(g, kept, 0, 1) * classes + pick(g, kept, 1, 1)
    else:  # each class becomes a picture of its own
        boxes = filled(g, [batch, classes, count, 4], boxes)
        pictures = g.reshape(boxes, [batch * classes, count, 4])
        kept = _suppress(g, pictures, g.reshape(by_class, [batch * classes, 1, count]), per_class, overlap, floor)
        lists = pick(g, kept, 0, 1)

    # The survivors' scores go back to their places, and each picture's best are taken.
    places = lists * count + pick(g, kept, 2, 1)
    all_scores = g.reshape(by_class, [batch * classes * count])
    nothing = filled(g, all_scores.dims(), g.const(-math.inf, scores.dtype))
    survivors = g.reshape(g.emit("ScatterElements", nothing, places, take(g, all_scores, places)), [batch, -1])
    survivors = padded(g, survivors, {1: (0, larger(length - classes * count, 0))}, -math.inf)
    best, ranking = top_k(g, survivors, length)
    is_found = best > -math.inf
    ranking = where(is_found, ranking, 0)
    per_picture = count if shares_boxes else classes * count
    rows = g.unsqueeze(arange(g, batch), [1]) * per_picture + ranking % per_picture
    chosen = take(g, g.reshape(boxes, [batch * per_picture, 4]), rows)
    if clip_boxes:
        chosen = g.map("Clip", chosen, 0, 1)
    return [
        where(g.unsqueeze(is_found, [2]), chosen, 0),
        where(is_found, best, 0),
        g.cast(ranking / count, np.float32),
        reduce(g, "ReduceSum", g.cast(is_found, np.int32), [1]),
    ]


@translates("FlexCTCGreedyDecoder", custom=True)
def ctc_greedy_decoder(
    g: Builder, logits: Value, lengths: Value, *, merge_repeated: bool = False, blank_index: int = -1
) -> list[Value]:
    """The labels as a sparse tensor (indices, values, shape), and minus the sum of the chosen logits."""
    steps, batch, classes = logits.dims()
    if isinstance(classes, int) and not -classes <= blank_index < classes:
        raise Malformed(f"its blank {blank_index} is not one of {classes} classes")
    logits = logits.transposed((1, 0, 2))
    labels = g.emit("ArgMax", logits, axis=2, keepdims=0)
    is_in_sequence = arange(g, steps) < g.unsqueeze(g.cast(lengths, np.int64), [1])
    is_kept = is_in_sequence & ~labels.equals(blank_index + classes if blank_index < 0 else blank_index)
    if merge_repeated:
        is_kept &= ~labels.equals(sliced(g, padded(g, labels, {1: (1, 0)}, -1), {1: Span(0, -1)}))
    kept = g.cast(is_kept, np.int64)
    found = g.emit("NonZero", is_kept, shape=(2, None)).transposed((1, 0))
    columns = g.emit("GatherND", g.emit("CumSum", kept, g.scalar(1), exclusive=1), found, shape=(None,))
    longest = reduce(g, "ReduceMax", concat(g, [reduce(g, "ReduceSum", kept, [1]), g.vector([0])], 0), [0])
    chosen = where(is_in_sequence, reduce(g, "ReduceMax", logits, [2]), 0)
    return [
        stack(g, [pick(g, found, 0, 1), columns], 1),
        g.emit("GatherND", labels, found, shape=(None,)),
        g.vector([batch, longest]),
        -reduce(g, "ReduceSum", chosen, [1], keep_dims=True),
    ]
