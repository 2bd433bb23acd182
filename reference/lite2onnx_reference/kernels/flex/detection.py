"""TensorFlow's non-maximum suppression, and its greedy CTC decoder."""

import itertools

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.detection import overlaps
from lite2onnx_reference.kernels.operands import check_indices, check_same_type, integer
from lite2onnx_reference.registry import kernel


def _suppress(
    boxes: Array, scores: Array, limit: int, iou: float, floor: float, sigma: float = 0
) -> tuple[Array, Array]:
    """The surviving boxes and their scores. With a `sigma` they lower each other's scores, and `iou` plays no part."""
    require(boxes.shape == (len(scores), 4), f"boxes of {list(boxes.shape)} do not fit {len(scores)} scores")
    require(0 <= iou <= 1 and sigma >= 0 and limit >= 0, "its IoU threshold, its sigma or its limit is out of range")
    boxes = np.sort(boxes.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    scores = scores.copy()
    alive = scores > floor
    chosen: list[int] = []
    while len(chosen) < limit and alive.any():
        best = int(np.where(alive, scores, -np.inf).argmax())
        chosen.append(best)
        alive[best] = False
        shared = overlaps(boxes[best], boxes)
        if sigma:
            scores[alive] *= np.exp(-0.5 / sigma * shared[alive] ** 2)
        alive &= scores > floor if sigma else shared <= iou
    return np.array(chosen, np.int32), scores[chosen]


@kernel("FlexNonMaxSuppressionV2", "FlexNonMaxSuppressionV3", custom=True)
def nms(boxes: Array, scores: Array, limit: Array, iou: Array, floor: Array | None = None) -> Array:
    lowest = float(np.finfo(np.float32).min) if floor is None else floor.item()
    return _suppress(boxes, scores, integer(limit), iou.item(), lowest)[0]


@kernel("FlexNonMaxSuppressionV5", custom=True)
def nms_v5(
    boxes: Array, scores: Array, limit: Array, iou: Array, floor: Array, sigma: Array, *, call: Call,
    pad_to_max_output_size: bool = False,
) -> list[Array]:  # fmt: skip
    chosen, lowered = _suppress(boxes, scores, integer(limit), iou.item(), floor.item(), sigma.item())
    length = integer(limit) if pad_to_max_output_size else len(chosen)
    call.check_size((length,), scores.dtype)
    return [*(np.pad(x, (0, length - len(x))) for x in (chosen, lowered)), np.array(len(chosen), np.int32)]


@kernel("FlexNonMaxSuppressionV4", custom=True)
def nms_v4(*operands: Array, call: Call, pad_to_max_output_size: bool = False) -> list[Array]:
    boxes, scores, limit, iou, floor = operands
    return nms_v5(
        boxes, scores, limit, iou, floor, np.zeros(()), call=call, pad_to_max_output_size=pad_to_max_output_size
    )[::2]


@kernel("FlexCombinedNonMaxSuppression", custom=True)
def combined_nms(
    boxes: Array, scores: Array, per_class: Array, in_all: Array, iou: Array, floor: Array, *, call: Call,
    pad_per_class: bool = False, clip_boxes: bool = True,
) -> list[Array]:  # fmt: skip
    """Boxes, scores, classes and their counts. Rows beyond a picture's count are zero."""
    check_same_type(boxes, scores)
    batch, count, classes = scores.shape
    require(boxes.shape in ((batch, count, 1, 4), (batch, count, classes, 4)), "its boxes do not fit its scores")
    require(min(integer(per_class), integer(in_all), count, classes) > 0, "its limits and sizes must be positive")
    boxes = np.broadcast_to(boxes, (batch, count, classes, 4))
    length = min(integer(in_all), integer(per_class) * classes) if pad_per_class else integer(in_all)
    rows = call.full((batch, length, 6), 0, scores.dtype)
    counts = np.zeros(batch, np.int32)
    for picture in range(batch):
        found = []
        for label in range(classes):
            own = boxes[picture, :, label]
            chosen, best = _suppress(own, scores[picture, :, label], integer(per_class), iou.item(), floor.item())
            found += [[*own[index], score, label] for index, score in zip(chosen, best, strict=True)]
        found = sorted(found, key=lambda row: -row[4])[:length]
        counts[picture] = len(found)
        rows[picture, : len(found)] = np.reshape(found, (-1, 6))
    return [rows[..., :4].clip(0, 1) if clip_boxes else rows[..., :4], rows[..., 4], rows[..., 5], counts]


@kernel("FlexCTCGreedyDecoder", custom=True)
def ctc_greedy_decoder(
    logits: Array, lengths: Array, *, merge_repeated: bool = False, blank_index: int = -1
) -> list[Array]:
    """The labels as a sparse tensor (indices, values, shape), and minus the sum of the chosen logits."""
    steps, batch, classes = logits.shape
    require(len(lengths) == batch and -classes <= blank_index < classes, "its lengths or its blank do not fit")
    check_indices(lengths, steps + 1)
    sequences = [logits[:length, sample] for sample, length in enumerate(lengths)]
    texts = []
    for sequence in sequences:
        labels = sequence.argmax(1).tolist()
        if merge_repeated:
            labels = [label for label, _ in itertools.groupby(labels)]
        texts.append([label for label in labels if label != blank_index % classes])
    indices = [(sample, place) for sample, text in enumerate(texts) for place in range(len(text))]
    return [
        np.array(indices, np.int64).reshape(-1, 2),
        np.array(list(itertools.chain(*texts)), np.int64),
        np.array([batch, max(map(len, texts), default=0)], np.int64),
        np.array([-sequence.max(1).sum() for sequence in sequences], logits.dtype).reshape(batch, 1),
    ]
