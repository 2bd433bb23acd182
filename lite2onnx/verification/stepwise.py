"""Comparing operator by operator: the reference runs each one on the session's own inputs to it.

So no error is carried forward. That holds a quantized network to one step however deep it is, lets a near tie fall
the same way on both sides, and names the first operator that is wrong.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from lite2onnx.interface import describe
from lite2onnx.model import Array, Op
from lite2onnx.operators import facts
from lite2onnx.provenance import Location
from lite2onnx.verification.agreement import FLOOR, Difference, compare, peak
from lite2onnx.verification.graphs import from_graph
from lite2onnx.verification.oracle import Oracle
from lite2onnx.verification.verdict import Divergence

_SHARE_OFF_IF_WEIGHTED = 0.05
"""A long sum rarely lands on a tie, so more than this is a bias, such as a wrong zero point."""
_SHARE_OFF = 0.4
"""Means and sums of two often do land on ties, which LiteRT and ONNX round differently."""
_FLOAT_NOISE = 2.0**-22
"""Calibration can give a sum that cancels, such as the mean of centred values, steps finer than float32 resolves."""
_STEPS_IF_REPEATED = 4
"""Recurrent cells and subgraphs round many times before anything can be compared."""


class Diverged(Exception):
    def __init__(self, divergence: Divergence) -> None:
        self.divergence = divergence


class OperatorCheck:
    """An observer for one run of the reference, which raises `Diverged` or substitutes the session's value."""

    def __init__(
        self,
        oracle: Oracle,
        inputs: Sequence[Array],
        locations: Mapping[int, Location],
        values: Mapping[str, Array],
        tolerance: float,
    ) -> None:
        self._graph = oracle.entry.graph
        self._locations = locations
        self._values = values
        self._tolerance = tolerance
        self._samples = len(inputs[0]) if oracle.options.batch else 1
        self._shapes = {index: x.shape for index, x in zip(self._graph.inputs, inputs, strict=True)}
        self._peaks: dict[int, float] = {}
        for index, x in zip(self._graph.inputs, inputs, strict=True):
            self._note_peak(index, x)

    def __call__(self, sample: int, op: Op, index: int, expected: Array) -> Array:
        self._shapes[index] = expected.shape
        self._note_peak(index, expected)
        if index not in self._locations:
            return expected
        location = self._locations[index]
        actual = from_graph(self._values[location.name], location, self._graph.tensors[index])
        if location.channels:
            actual = actual.reshape(*actual.shape[:2], -1, location.channels)[..., : expected.shape[-1]]
        if self._samples > 1 and actual.size == self._samples * expected.size:
            actual = actual.reshape(self._samples, *expected.shape)[sample]
        elif not expected.ndim and actual.shape == (1,):
            actual = actual.reshape(())
        difference = self._compare(op, index, actual, expected)
        if difference.fault:
            raise Diverged(self._divergence(op, index, expected, difference))
        return actual

    def _note_peak(self, index: int, value: Array) -> None:
        steps = self._graph.tensors[index].quantization
        if value.dtype.kind == "f":
            self._peaks[index] = peak(value)
        elif steps:
            self._peaks[index] = float(steps.scale.max()) * (peak(value) + peak(steps.zero_point))

    def _terms(self, op: Op) -> float:
        """The size of the terms that `op` adds up, which sets its float noise however small their sum is."""
        if facts(op.name).multiplies:
            return 0
        for index in op.operands:
            if index not in self._peaks and (data := self._graph.tensors[index].data) is not None:
                self._note_peak(index, data)
        peaks = [self._peaks[index] for index in op.operands if index in self._peaks]
        if facts(op.name).sums_products:
            return math.prod(peaks[:2])
        largest = max(peaks, default=1)
        return largest if facts(op.name).sums else min(largest, 1)

    def _compare(self, op: Op, index: int, actual: Array, expected: Array) -> Difference:
        tensor = self._graph.tensors[index]
        if tensor.quantization is None or expected.dtype.kind == "f":
            return compare(actual, expected, self._tolerance, floor=FLOOR * self._terms(op))
        if op.callees or facts(op.name).recurrent:
            return compare(actual, expected, 0, steps=_STEPS_IF_REPEATED * (256 if tensor.dtype == np.int16 else 1))
        if (noise := _FLOAT_NOISE * self._terms(op) / (float(tensor.quantization.scale.min()) or 1)) > 0.1:
            return compare(actual, expected, 0, steps=1 + int(noise))
        return compare(actual, expected, 0, steps=1, share=self._share_off(op, index))

    def _share_off(self, op: Op, index: int) -> float:
        tensors = self._graph.tensors
        result, *factors = (float(q.scale.max()) for i in (index, *op.operands) if (q := tensors[i].quantization))
        if not (facts(op.name).sums_products and facts(op.name).has_weights) or tensors[index].dtype.itemsize > 1:
            return _SHARE_OFF
        # Where one unit of the sum is a sizeable part of a step, ties are that much more common.
        return min(_SHARE_OFF, _SHARE_OFF_IF_WEIGHTED + math.prod(factors[:2]) / result)

    def _divergence(self, op: Op, index: int, expected: Array, difference: Difference) -> Divergence:
        tensors = self._graph.tensors
        return Divergence(
            op.position,
            op.name,
            dict(op.options),
            tuple(self._shapes.get(operand, tensors[operand].default_shape) for operand in op.operands),
            f"{tensors[index].name!r} {describe(expected.dtype, expected.shape)}",
            difference.error,
            difference.fault,
        )
