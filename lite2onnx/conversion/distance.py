"""How far a quantized model is from its float original. docs/quantization.md defines the measure."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from lite2onnx.model import Array, Op, Subgraph
from lite2onnx.model.operators import facts
from lite2onnx.program import Program
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx_reference.quantization import to_real

_LOGIT_SPREAD = 4
"""An error of e in a logit moves a probability by up to e / 4."""
_REARRANGING = ("DEQUANTIZE", "QUANTIZE", "RESHAPE", "SQUEEZE")


class Yardstick:
    """The float model's results on some inputs, for measuring others against."""

    def __init__(self, original: Program, runs: Sequence[Sequence[Array]]) -> None:
        entry = original.entry
        outputs = zip(entry.output_names, entry.graph.outputs, strict=True)
        self._measured_at = {name: _measuring_points(entry.graph, index) for name, index in outputs}
        self._runs = runs
        self._expected = self._values(original)

    def distances(self, program: Program) -> dict[str, float]:
        """For each output, the root mean square of the error, as a share of the spread of the float values."""
        actual = self._values(program)
        distances = {}
        for name, points in self._measured_at.items():
            shares = (_share(actual[index], self._expected[index], is_logit) for index, is_logit in points.items())
            distances[name] = float(f"{max(shares, default=0):.3g}")
        return distances

    def _values(self, program: Program) -> Mapping[int, Sequence[Array]]:
        values: dict[int, list[Array]] = {index: [] for points in self._measured_at.values() for index in points}

        def note(_: int, op: Op, index: int, value: Array) -> Array:
            if index in values:
                values[index].append(np.array(to_real(value, program.entry.graph.tensors[index]), np.float64))
            return value

        reference = ReferenceModel(program)
        for arrays in self._runs:
            reference.run(arrays, observe=note)
        return values


def _measuring_points(graph: Subgraph, output: int) -> dict[int, bool]:
    """The tensors that stand for an output, and whether each holds logits.

    A probability near 0 hides any error, and a decision turns the smallest into another result. So both are measured
    by what they are computed from.
    """
    points = {output: False}
    computed = {index for op in graph.ops for index in op.outputs}
    for op in reversed(graph.ops):
        reached = [index for index in op.outputs if index in points]
        is_probability = op.name in ("LOGISTIC", "SOFTMAX")
        if reached and (is_probability or op.name in _REARRANGING or facts(op.name).decides):
            were_logits = [points.pop(index) for index in reached]
            is_logit = is_probability or any(were_logits)
            sources = op.operands if facts(op.name).decides else op.operands[:1]
            points.update((index, is_logit) for index in sources if index in computed)
    return {index: is_logit for index, is_logit in points.items() if graph.tensors[index].dtype.kind in "biuf"}


@np.errstate(all="ignore")
def _share(actual: Sequence[Array], expected: Sequence[Array], is_logit: bool) -> float:
    if [y.shape for y in actual] != [y.shape for y in expected]:
        return math.inf
    found, wanted = (np.concatenate([np.empty(0), *map(np.ravel, arrays)]) for arrays in (actual, expected))
    is_finite = np.isfinite(wanted)
    errors = (found - wanted)[is_finite]
    if not errors.any():
        return 0
    share = np.sqrt(np.mean(errors**2)) / (_LOGIT_SPREAD if is_logit else _spread(expected, wanted[is_finite]))
    return float(share) if np.isfinite(share) else math.inf


def _spread(runs: Sequence[Array], values: Array) -> float:
    """Two standard deviations. A fixed pattern must not hide the loss of all that depends on the input, though."""
    spread = 2 * float(np.std(values))
    if len(runs) > 1 and len({y.shape for y in runs}) == 1:
        between_runs = math.sqrt(np.var(runs, axis=0, ddof=1).mean())
        if between_runs > 0:
            return min(spread, 6 * between_runs)
    return spread
