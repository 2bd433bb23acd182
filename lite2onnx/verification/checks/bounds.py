"""How far one operator's result may be from the reference's, when both computed it from the same inputs."""

import math
from collections.abc import Mapping

import numpy as np

from lite2onnx.model import Op, Tensor
from lite2onnx.model.operators import facts
from lite2onnx.verification.agreement import FLOOR, TOLERANCE, Bound, peak
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx_reference.quantization import to_real

TIE_MARGIN = 0.01
"""In steps. A value this near to the middle between two may round to either."""
_FLOAT32_EPSILON = 2.0**-23
_FLOAT32_LEAST_TOLERANCE = 1e-5
"""Vectorised exponentials and the like are good to a few places in the last, not to one."""
_FLOAT16_EPSILON = 2.0**-10
_FLOAT16_WIDEST = 32 * _FLOAT16_EPSILON
_SHARE_OFF_IF_WEIGHTED = 0.05
"""A long sum rarely lands on a tie, so more than this is a bias, such as a wrong zero point."""
_SHARE_OFF = 0.4
"""Means and sums of two often do land on ties, which LiteRT and ONNX round differently."""
_SEVEN_DEVIATIONS = 4
"""An error that is uniform between -1 and 1 has a standard deviation of 0.58."""
_STEPS_IF_REPEATED = 4
"""Recurrent cells and subgraphs round many times before anything can be compared."""


class Bounds:
    """The bound of each operator. `on_cpu` says that the session computes in IEEE float32, which a GPU may not.

    `peaks` are the operands' largest real magnitudes. `same_inputs` is false if one of them could not be taken from
    the session, so that the errors of several operators add up.
    """

    def __init__(self, reference: ReferenceModel, tolerance: float, *, on_cpu: bool) -> None:
        self._graph = reference.entry.graph
        self._precision = reference.options.precision
        self._tolerance = tolerance
        self._is_loosened = tolerance > TOLERANCE
        self._is_exact = on_cpu and not self._is_loosened and self._precision != "float16"
        self._sources = {op.outputs[0]: op.operands[0] for op in self._graph.ops if facts(op.name).unpacks}
        self._rounding_gains: dict[int, float] = {}

    @property
    def for_outputs(self) -> float:
        """The tolerance for what lies between the last tensors that were checked and the outputs."""
        return max(self._tolerance, _FLOAT16_WIDEST) if self._precision == "float16" else self._tolerance

    def for_floats(self, op: Op, result: Tensor, peaks: Mapping[int, float], same_inputs: bool) -> Bound:
        terms = self._terms(op, peaks)
        if self._precision == "float16":
            share = max(self._tolerance, _FLOAT16_EPSILON * (4 + math.sqrt(self._term_count(op))))
            if not same_inputs or not self._is_simple(op):
                share = max(share, _FLOAT16_WIDEST)
            return Bound(share, floor=max(share * terms, 2.0**-14))
        if self._is_loosened:
            return Bound(self._tolerance, floor=self._tolerance * terms)
        if self._precision == "int8" and (gain := self._rounding_gain(op)):
            half_step = peaks.get(op.operands[0], 0) / 254
            return Bound(self._tolerance, floor=half_step * gain + FLOOR * terms)
        if self._is_exact and same_inputs and self._is_simple(op) and result.dtype == np.float32:
            share = self._float32_share(op)
            return Bound(min(share, self._tolerance), floor=share * terms)
        return Bound(self._tolerance, floor=FLOOR * terms)

    def for_steps(self, op: Op, result: Tensor, peaks: Mapping[int, float]) -> Bound:
        assert result.quantization is not None
        if op.callees or facts(op.name).recurrent:
            return Bound(steps=_STEPS_IF_REPEATED * (256 if result.dtype == np.int16 else 1))
        # Calibration can give a sum that cancels, such as the mean of centred values, finer steps than floats resolve.
        epsilon = _FLOAT16_EPSILON if self._precision == "float16" else _FLOAT32_EPSILON
        noise = 2 * epsilon * self._terms(op, peaks) / _finest_step(result)
        if noise > 0.1:
            # The partial sums of n products, and with them their roundings, grow as the root of n.
            growth = 1 if self._precision == "float16" else math.sqrt(self._term_count(op))
            return Bound(steps=1 + int(noise * growth))
        return Bound(steps=1, share=self._share_off(op, result))

    def tie_margin(self, op: Op, result: Tensor, peaks: Mapping[int, float], same_inputs: bool) -> float | None:
        """How near to a tie, in steps, a sum of products must be for either rounding to count. None if that is moot."""
        if not (self._is_exact and same_inputs and facts(op.name).sums_products and result.dtype.itemsize == 1):
            return None
        largest = max(self._terms(op, peaks) / _finest_step(result), 256)
        return TIE_MARGIN + self._float32_share(op) * largest

    def _is_simple(self, op: Op) -> bool:
        """Whether the operator rounds in a way that we can put a number to."""
        known = facts(op.name)
        if known.decides or (op.is_custom and not known.sums_products):
            return False
        return known.sums_products or known.elementwise or known.copies

    def _float32_share(self, op: Op) -> float:
        """A sum of n terms is off by at most n roundings of its largest partial sum."""
        return max(_FLOAT32_LEAST_TOLERANCE, self._term_count(op) * _FLOAT32_EPSILON)

    def _term_count(self, op: Op) -> int:
        """How many products make one element of the result, or a little more."""
        weights = self._weights(op)
        if weights is None:
            return 1
        sizes = [size or 1024 for size in weights.shape] or [1024]
        if op.name == "BATCH_MATMUL":
            return sizes[-1] if op.options.get("adj_y") else sizes[-2:][0]
        # The filters are counted by the first axis or the last, whichever the operator.
        filters = sizes[-1] if op.name in ("DEPTHWISE_CONV_2D", "CONV_3D") else sizes[0]
        return math.prod(sizes) // filters

    def _weights(self, op: Op) -> Tensor | None:
        position = facts(op.name).weights
        index = None if position is None else op.inputs[position]
        if index is None or not facts(op.name).sums_products:
            return None
        return self._graph.tensors[self._sources.get(index, index)]

    def _terms(self, op: Op, peaks: Mapping[int, float]) -> float:
        """The size of the terms that `op` adds up, which sets its float noise however small their sum is."""
        known = facts(op.name)
        if known.multiplies:
            return 0
        sizes = [peaks[index] for index in op.operands if index in peaks]
        if known.sums_products:
            return max([math.prod(sizes[:2]), *sizes[2:]])  # data times weights, or the bias
        largest = max(sizes, default=1)
        return largest if known.sums else min(largest, 1)

    def _share_off(self, op: Op, result: Tensor) -> float:
        known = facts(op.name)
        if not (known.sums_products and known.has_weights) or result.dtype.itemsize > 1:
            return _SHARE_OFF
        tensors = [result, *(self._graph.tensors[index] for index in op.operands)]
        step, *factors = (float(tensor.quantization.scale.max()) for tensor in tensors if tensor.quantization)
        # The sum moves by whole units of (input step x weight step). The larger they are, the more often it ties.
        return min(_SHARE_OFF, _SHARE_OFF_IF_WEIGHTED + math.prod(factors[:2]) / step)

    def _rounding_gain(self, op: Op) -> float:
        """The most that a matrix product with quantized weights moves if each input moves by up to 1. Else 0."""
        weights = self._weights(op)
        if weights is None or weights.data is None or weights.quantization is None:
            return 0
        if op.name not in ("FULLY_CONNECTED", "BATCH_MATMUL"):
            return 0
        if op.position not in self._rounding_gains:
            rows = np.abs(to_real(weights.data, weights))
            if op.name == "BATCH_MATMUL" and not op.options.get("adj_y"):
                rows = rows.mT
            worst_case = peak(rows.sum(axis=-1))
            longest_row = math.sqrt(peak(np.einsum("...k,...k->...", rows, rows)))
            self._rounding_gains[op.position] = min(worst_case, _SEVEN_DEVIATIONS * longest_row)
        return self._rounding_gains[op.position]


def _finest_step(tensor: Tensor) -> float:
    assert tensor.quantization is not None
    return float(tensor.quantization.scale.min()) or 1
