"""What `run` makes of a model's outputs: top labels, labelled boxes, or a summary."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

from lite2onnx.cli import terminal
from lite2onnx.model import Array
from lite2onnx.model.interface import Entry, TensorInfo, describe
from lite2onnx.model.meanings import detector_in

Answer: TypeAlias = dict[str, Any]
"""As `--json` prints it."""

_MOST_VALUES = 8
_SIDES = ("left", "top", "right", "bottom")


def answer(entry: Entry, outputs: Mapping[str, Array], size: tuple[int, int] | None, top: int, least: float) -> Answer:
    """`size` is the width and height of the picture that went in, if one did."""
    real = {info.name: _real(outputs[info.name], info) for info in entry.outputs}
    found: Answer = {}
    detector = detector_in(entry.graph)
    by_index = dict(zip(entry.graph.outputs, entry.outputs, strict=True))
    detected = []
    if detector and by_index.keys() >= set(detector.outputs):
        detected = [by_index[index] for index in detector.outputs]
        boxes, classes, scores, count = (real[info.name] for info in detected)
        # The fast suppression counts boxes, and gives a row for each of a box's best classes.
        rows_each = 1 if detector.options.get("use_regular_nms") else detector.options["max_classes_per_detection"]
        scores = scores.reshape(-1)[: int(count.item(0)) * rows_each]
        labels = detected[1].labels or _only_labels(entry)
        found["detections"] = _detections(boxes, classes, scores, labels, size, least)
    others = [info for info in entry.outputs if info not in detected]
    found["outputs"] = {info.name: _summary(info, real[info.name], top) for info in others}
    return found


def show(found: Answer, least: float) -> None:
    if "detections" in found:
        _show_detections(found["detections"], least)
    for name, summary in found["outputs"].items():
        if "top" in summary and len(found["outputs"]) > 1:
            terminal.say((f"  {name}", "dim"))
        if "top" in summary:
            terminal.table([(f"{each['score']:.3f}", "cyan"), _name(each)] for each in summary["top"])
        else:
            kind = describe(np.dtype(summary["dtype"]), summary["shape"])
            terminal.say(f"  {name}  ", (kind, "cyan"), f"  {_in_words(summary)}".rstrip())


def _real(array: Array, info: TensorInfo) -> Array:
    if info.scale is None or array.dtype.kind not in "iu":
        return array
    return (array.astype(np.float64) - (info.zero_point or 0)) * info.scale


def _only_labels(entry: Entry) -> Sequence[str]:
    """A detector's one file of labels can only be about its classes, whichever output the metadata gives it to."""
    files = list(entry.model.metadata.labels.values())
    return files[0] if len(files) == 1 else ()


def _detections(
    boxes: Array, classes: Array, scores: Array, labels: Sequence[str], size: tuple[int, int] | None, least: float
) -> list[Answer]:
    found = []
    for row in sorted(np.flatnonzero(scores >= least), key=lambda row: -scores.item(row)):
        top, left, bottom, right = boxes.reshape(-1, 4)[row].tolist()
        box = dict(zip(_SIDES, (left, top, right, bottom), strict=True))
        found.append(_scored(int(classes.item(row)), scores.item(row), labels) | {"box": box})
        if size:
            found[-1]["pixels"] = {side: box[side] * length for side, length in zip(_SIDES, size * 2, strict=True)}
    return found


def _scored(index: int, score: float, labels: Sequence[str]) -> Answer:
    return {"index": index, "label": labels[index] if 0 <= index < len(labels) else None, "score": score}


def _summary(info: TensorInfo, array: Array, top: int) -> Answer:
    summary: Answer = {"dtype": info.dtype.name, "shape": list(array.shape)}
    values = array.reshape(-1)
    is_number = array.dtype.kind in "biuf"
    is_vector = array.ndim > 0 and array.size == array.shape[-1]
    if is_number and is_vector and array.size == len(info.labels):
        best = np.argsort(-values.astype(np.float64), kind="stable")[:top]
        summary["top"] = [_scored(int(index), float(values[index]), info.labels) for index in best]
    elif array.size <= _MOST_VALUES:
        summary["values"] = values.tolist() if is_number else [as_text(value) for value in values.tolist()]
    elif is_number and (finite := values[np.isfinite(values)].astype(np.float64)).size:
        summary |= {"min": finite.min().item(), "max": finite.max().item(), "mean": finite.mean().item()}
        if is_vector:
            summary["argmax"] = int(np.nanargmax(values))
    if is_number and (missing := int(np.count_nonzero(~np.isfinite(values)))):
        summary["not_finite"] = missing
    return summary


def as_text(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def _in_words(summary: Answer) -> str:
    words = [f"{value:.4g}" if isinstance(value, float) else repr(value) for value in summary.get("values", ())]
    if "min" in summary:
        words += [f"from {summary['min']:.4g} to {summary['max']:.4g}", f"mean {summary['mean']:.4g}"]
    if "argmax" in summary:
        words.append(f"largest at {summary['argmax']}")
    if "not_finite" in summary:
        words.append(f"{summary['not_finite']:,} not finite")
    return ", ".join(words)


def _name(scored: Answer) -> str:
    return scored["label"] or f"class {scored['index']}"


def _show_detections(detections: Sequence[Answer], least: float) -> None:
    if not detections:
        terminal.say(f"  nothing has a score of {least:g} or more; --min-score lowers that")
        return
    rows: list[list[terminal.Part]] = []
    for each in detections:
        digits = 0 if "pixels" in each else 3
        sides = [f"{number:z.{digits}f}" for number in each["pixels" if "pixels" in each else "box"].values()]
        rows.append([(f"{each['score']:.3f}", "cyan"), _name(each), *sides])
    terminal.table(rows, header=["score", "label", *_SIDES], right=range(2, 6))
