"""The inputs that a model is quantized on, and what its tensors hold on them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lite2onnx.model import Array, Op
from lite2onnx.model.operators import facts
from lite2onnx.passes.quantization.ranges import Statistics
from lite2onnx.verification.probes.pictures import is_picture, picture
from lite2onnx.verification.probes.recipes import Range, stated_range
from lite2onnx.verification.reference import ReferenceModel

_CALIBRATING_PICTURES = 16
_CHECKING_PICTURES = 8
_OPEN_SIZE = 224
_USUAL_RANGES = ((0, 1), (-1, 1))
"""Pictures take turns in these, if the model does not say how its pixels are scaled."""


@dataclass(frozen=True)
class Inputs:
    """Each list has the arrays of several runs, in the model's own layout."""

    calibrating: Sequence[Sequence[Array]]
    checking: Sequence[Sequence[Array]]
    are_made_up: bool


def made_up(reference: ReferenceModel) -> Inputs | None:
    """None unless every input is a picture: nothing is known of other kinds."""
    shapes = [_picture_shape(reference, position) for position in range(len(reference.inputs))]
    if not shapes or not all(shapes):
        return None
    rng = np.random.default_rng(0)
    batch = max(shape[0] for shape in shapes)

    def draw(position: int, number: int) -> Array:
        ranges = _ranges(reference, position)
        low, high = ranges[number % len(ranges)]
        values = picture((1, *shapes[position][1:]), rng) * (high - low) + low
        dtype = reference.inputs[position].dtype
        return np.asarray(values if dtype.kind == "f" else np.floor(values), dtype)

    def run(first: int) -> list[Array]:
        """Picture by picture, so that the size of a batch changes nothing."""
        numbers = [range(first, first + shape[0]) for shape in shapes]
        return [np.concatenate([draw(position, number) for number in own]) for position, own in enumerate(numbers)]

    calibrating = [run(first) for first in range(0, _CALIBRATING_PICTURES, batch)]
    checking = [run(first) for first in range(0, _CHECKING_PICTURES, batch)]
    return Inputs(calibrating, checking, are_made_up=True)


def from_samples(samples: Sequence[Sequence[Array]]) -> Inputs:
    """Every fourth sample, from the second on, is kept back for checking."""
    calibrating = [sample for number, sample in enumerate(samples) if number % 4 != 1]
    return Inputs(calibrating, samples[1::4], are_made_up=False)


def assumed_ranges(reference: ReferenceModel, inputs: Inputs) -> dict[str, Range]:
    """The values that calibration saw in each float input whose range the model does not state."""
    ranges = {}
    for position, info in enumerate(reference.inputs):
        if info.dtype.kind == "f" and not (inputs.are_made_up and stated_range(reference, position)):
            arrays = [run[position] for run in inputs.calibrating]
            low = min(x.min(initial=0) for x in arrays)
            high = max(x.max(initial=0) for x in arrays)
            ranges[info.name] = float(f"{low:.3g}"), float(f"{high:.3g}")
    return ranges


def observe(reference: ReferenceModel, runs: Sequence[Sequence[Array]], *, are_made_up: bool) -> dict[int, Statistics]:
    """The statistics of each float image that the model takes or computes, if it is finite in every run."""
    graph = reference.entry.graph
    shapes: dict[int, tuple[int, ...]] = {}
    rows: dict[int, list[Array]] = {}
    computed = set(graph.inputs)
    filtered: set[int] = set()

    def note(index: int, value: Array) -> None:
        if value.ndim == 4 and value.size and graph.tensors[index].dtype == value.dtype == np.float32:
            shapes.setdefault(index, value.shape)
            rows.setdefault(index, []).append(_low_high_mean(value))

    def note_result(_: int, op: Op, index: int, value: Array) -> Array:
        if facts(op.name).sums_products or not filtered.isdisjoint(op.operands):
            filtered.add(index)
        if not computed.isdisjoint(op.operands):
            computed.add(index)
            note(index, value)
        return value

    for arrays in runs:
        for index, x in zip(graph.inputs, arrays, strict=True):
            note(index, x)
        reference.run(arrays, observe=note_result)

    seen = {}
    for index, shape in shapes.items():
        if len({row.shape for row in rows[index]}) == 1 and np.isfinite(rows[index]).all():
            lows, highs, means = np.stack(rows[index], axis=1).astype(np.float64)
            is_complete = are_made_up and index not in filtered
            seen[index] = Statistics(shape, lows.min(axis=0), highs.max(axis=0), means.mean(axis=0), is_complete)
    return seen


@np.errstate(all="ignore")
def _low_high_mean(image: Array) -> Array:
    """For each channel. NumPy is slow along a short axis, so whole rows are reduced first."""
    rows = image.reshape(-1, *image.shape[2:])
    return np.stack([reduce(reduce(rows, axis=0), axis=0) for reduce in (np.min, np.max, np.mean)])


def _picture_shape(reference: ReferenceModel, position: int) -> tuple[int, ...]:
    """Empty unless the input is a picture. One channel may as well be a spectrogram, unless its range is stated."""
    declared = reference.input_shapes[position]
    dtype = reference.inputs[position].dtype
    if len(declared) != 4 or not (dtype == np.float32 or (dtype.kind in "iu" and dtype.itemsize == 1)):
        return ()
    batch, height, width, channels = declared
    shape = batch or 1, height or _OPEN_SIZE, width or _OPEN_SIZE, channels or 3
    may_be_anything = shape[3] == 1 and dtype.kind == "f" and not stated_range(reference, position)
    return shape if is_picture(shape) and not may_be_anything else ()


def _ranges(reference: ReferenceModel, position: int) -> Sequence[Range]:
    dtype = reference.inputs[position].dtype
    if dtype.kind != "f":
        return [(np.iinfo(dtype).min, np.iinfo(dtype).max + 1)]
    stated = stated_range(reference, position)
    return [stated] if stated else _USUAL_RANGES
