"""How far a model itself amplifies rounding: the allowance for a graph of which only the outputs can be seen."""

import math
from collections.abc import Sequence

import numpy as np

from lite2onnx.model import Array, Op
from lite2onnx.verification.agreement import compare_outputs
from lite2onnx.verification.oracle import Oracle
from lite2onnx.verification.probes import Probe


def measure_drift(oracle: Oracle, probes: Sequence[Probe]) -> list[float]:
    """Twice the distance that each output moves when a few roundings in every tensor go the other way."""
    rng = np.random.default_rng(0)

    def nudge(_: int, op: Op, index: int, value: Array) -> Array:
        if oracle.entry.graph.tensors[index].quantization is None:
            return value
        steps = rng.choice([-1, 0, 1], value.shape, p=[0.02, 0.96, 0.02])
        limits = np.iinfo(value.dtype)
        return np.asarray(np.clip(value + steps, limits.min, limits.max), value.dtype)

    oracle.reset()
    table = [
        compare_outputs(oracle.run(probe.inputs, observe=nudge), probe.expected, oracle.outputs, 0) for probe in probes
    ]
    worst = [max(difference.error for difference in output) for output in zip(*table, strict=True)]
    return [2 * error if error < math.inf else 0 for error in worst]
