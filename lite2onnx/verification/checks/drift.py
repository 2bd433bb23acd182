"""How far a model itself amplifies rounding, measured by disturbing the reference's intermediate tensors."""

import math
from collections.abc import Sequence

import numpy as np

from lite2onnx.model import Array, Op
from lite2onnx.verification.agreement import FLOOR, peak
from lite2onnx.verification.outputs import RunOutputs, compare_runs
from lite2onnx.verification.probes import Probe
from lite2onnx.verification.reference import ReferenceModel

_FLOAT16_MAX = 65504


def with_other_roundings(reference: ReferenceModel, probes: Sequence[Probe]) -> RunOutputs:
    """The outputs for each probe when 4% of the values of every quantized tensor are a step off."""
    rng = np.random.default_rng(0)

    def nudge(_: int, op: Op, index: int, value: Array) -> Array:
        if reference.entry.graph.tensors[index].quantization is None:
            return value
        steps = rng.choice([-1, 0, 1], value.shape, p=[0.02, 0.96, 0.02])
        bounds = np.iinfo(value.dtype)
        return np.asarray(np.clip(value + steps, bounds.min, bounds.max), value.dtype)

    reference.reset()
    return [reference.run(probe.inputs, observe=nudge) for probe in probes]


def allowed_drift(reference: ReferenceModel, probes: Sequence[Probe], moved: RunOutputs) -> dict[str, float]:
    """Twice the distance that each output `moved`."""
    errors = compare_runs(reference.outputs, moved, [probe.expected for probe in probes], 0).errors
    return {name: 2 * error if error < math.inf else 0 for name, error in errors.items()}


def count_differing(runs: RunOutputs, others: RunOutputs, position: int) -> int:
    """How many elements of one output differ by more than float noise, over all runs."""
    count = 0
    for run, other in zip(runs, others, strict=True):
        if run[position].shape == other[position].shape:
            distance = np.abs(run[position].astype(np.float64) - other[position])
            count += int(np.count_nonzero(distance > FLOOR * peak(other[position])))
    return count


def amplifies(reference: ReferenceModel, probe: Probe, tolerance: float) -> bool:
    """Whether errors of a twentieth of the tolerance, in every float, move an output beyond it."""
    rng = np.random.default_rng(0)

    def nudge(_: int, op: Op, index: int, value: Array) -> Array:
        if value.dtype.kind != "f":
            return value
        factors = 1 + tolerance / 20 * rng.standard_normal(value.shape, np.float32)
        return np.asarray(value * factors, value.dtype)

    moved = reference.run_from_reset(probe.inputs, nudge)
    return bool(compare_runs(reference.outputs, [moved], [probe.expected], tolerance).fault)


def overflows_float16(reference: ReferenceModel, probe: Probe) -> bool:
    """Whether a tensor comes so near to float16's largest number that a partial sum may pass it."""
    peaks = [0.0]

    def note(_: int, op: Op, index: int, value: Array) -> Array:
        peaks.append(peak(value))
        return value

    reference.run_from_reset(probe.inputs, note)
    return max(peaks) > _FLOAT16_MAX / 4
