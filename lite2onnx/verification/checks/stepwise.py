"""Comparing operator by operator: the reference runs each one on the session's own inputs to it.

So no error is carried forward. That holds a quantized network to one step however deep it is, lets a near tie fall
the same way on both sides, and names the first operator that is wrong.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from lite2onnx.model import Array, Op, Tensor
from lite2onnx.model.interface import describe
from lite2onnx.model.operators import facts
from lite2onnx.translate.provenance import Location
from lite2onnx.verification.agreement import Difference, compare, is_rare, peak
from lite2onnx.verification.checks.bounds import TIE_MARGIN, Bounds
from lite2onnx.verification.graphs import from_graph
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx.verification.verdict import Divergence
from lite2onnx_reference.quantization import QuantizedType, to_real, to_stored

_LARGE_IMAGE = 1 << 20


class Disagreement(Exception):
    """A check failed. The message says how."""

    def __init__(self, fault: str, divergence: Divergence | None = None) -> None:
        super().__init__(fault)
        self.divergence = divergence


class OperatorCheck:
    """One run of the reference beside one of a session.

    `values` are what the session computed, by name; each is dropped once it has been checked. Where the session was
    `fed` another value in its place, the reference goes on from that one too.
    """

    def __init__(
        self,
        reference: ReferenceModel,
        bounds: Bounds,
        locations: Mapping[int, Location],
        values: dict[str, Array],
        fed: Mapping[str, Array],
    ) -> None:
        self._reference = reference
        self._graph = reference.entry.graph
        self._bounds = bounds
        self._locations = locations
        self._values = values
        self._fed = fed
        self._sample_count = 1
        self._tensors_in = Counter(location.name for location in locations.values())
        self._times_taken: Counter[str] = Counter()
        self._shapes: dict[int, tuple[int, ...]] = {}
        self._peaks: dict[int, float] = {}
        self._unshared: set[int] = set()
        """Tensors that the reference computed for itself, and so holds with other rounding errors than the session."""

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """The outputs that the reference reaches. Raises `Disagreement`."""
        if self._reference.options.batch:
            self._sample_count = len(inputs[0])
        for index, x in zip(self._graph.inputs, self._reference.as_model_inputs(inputs), strict=True):
            self._note(index, x)
        return self._reference.run(inputs, observe=self._observe, before_rounding=True)

    def _observe(self, sample: int, op: Op, index: int, result: Array) -> Array:
        tensor = self._graph.tensors[index]
        expected = to_stored(result, tensor) if self._reference.rounds else result
        location = self._locations.get(index)
        if location is None:
            if not self._has_same_inputs(op) or not (facts(op.name).copies or facts(op.name).unpacks):
                self._unshared.add(index)
            self._note(index, expected)
            return expected

        actual = self._as_held(self._take(location.name), location, tensor, expected, sample)
        difference = self._compare(op, tensor, actual, expected, result)
        if difference.fault:
            divergence = self._divergence(op, tensor, expected, difference)
            raise Disagreement(str(divergence), divergence)
        if location.name in self._fed:
            actual = self._as_held(self._fed[location.name], location, tensor, expected, sample)
        self._note(index, actual)
        return actual

    def _take(self, name: str) -> Array:
        """The session's value for the next tensor that lies in `name`. After the last such tensor, it is freed.

        Several lie in one value around a RESHAPE that changes nothing. The first computes it; the others see the feed.
        """
        is_first = self._times_taken[name] % self._tensors_in[name] == 0
        self._times_taken[name] += 1
        is_last = self._times_taken[name] == self._tensors_in[name] * self._sample_count
        computed = self._values.pop(name) if is_last else self._values[name]
        return computed if is_first else self._fed.get(name, computed)

    def _as_held(self, value: Array, location: Location, tensor: Tensor, expected: Array, sample: int) -> Array:
        """A value of the session in the reference's form, as far as its shape allows."""
        actual = from_graph(value, location, tensor, expected.dtype)
        kept = list(location.kept)
        if kept and not (expected.ndim and 0 <= min(kept) <= max(kept) < expected.shape[-1]):
            return actual
        shape = (*expected.shape[:-1], len(kept)) if kept else expected.shape
        is_padded = location.channels and shape and actual.ndim > 2
        if is_padded and math.prod(actual.shape[2:]) % location.channels == 0:
            actual = actual.reshape(*actual.shape[:2], -1, location.channels)[..., : shape[-1]]
        if self._sample_count > 1 and actual.size == self._sample_count * math.prod(shape):
            actual = actual.reshape(self._sample_count, *shape)[sample]
        elif not shape and actual.shape == (1,):
            actual = actual.reshape(())
        if kept and (actual.shape, actual.dtype) == (shape, expected.dtype):
            with_dead_channels = expected.copy()
            with_dead_channels[..., kept] = actual
            return with_dead_channels
        return _contiguous(actual)

    def _note(self, index: int, value: Array) -> None:
        self._shapes[index] = value.shape
        tensor = self._graph.tensors[index]
        quantization = tensor.quantization
        if value.dtype.kind == "f" or (quantization and value.ndim == 1):  # a bias's scales lie far apart
            self._peaks[index] = peak(to_real(value, tensor))
        elif quantization:
            self._peaks[index] = float(quantization.scale.max()) * (peak(value) + peak(quantization.zero_point))

    def _has_same_inputs(self, op: Op) -> bool:
        return self._unshared.isdisjoint(op.operands)

    def _compare(self, op: Op, tensor: Tensor, actual: Array, expected: Array, unrounded: Array) -> Difference:
        for operand in op.operands:
            if operand not in self._shapes and (data := self._graph.tensors[operand].data) is not None:
                self._note(operand, data)
        same_inputs = self._has_same_inputs(op)
        if tensor.quantization is None or expected.dtype.kind == "f":
            return compare(actual, expected, self._bounds.for_floats(op, tensor, self._peaks, same_inputs))

        bound = self._bounds.for_steps(op, tensor, self._peaks)
        difference = compare(actual, expected, bound)
        exact_is_known = unrounded.dtype.kind == "f" and tensor.quantization.per_tensor
        if not (exact_is_known and 0 < difference.error <= bound.steps):
            return difference
        margin = self._bounds.tie_margin(op, tensor, self._peaks, same_inputs)
        if margin is None and not difference.fault:
            return difference

        # An element that is a step off may be a tie, which may fall either way. Its exact value tells.
        distances = _steps_from_exact(tensor, actual, expected, unrounded)
        if margin is not None and (largest := peak(distances)) > 0.5 + margin:
            fault = f"is {largest:.2f} steps from the exact sum, where rounding explains {0.5 + margin:.2f}"
            return Difference(difference.error, fault)
        not_ties = int(np.count_nonzero(distances > 0.5 + TIE_MARGIN))
        return Difference(difference.error) if is_rare(not_ties, expected.size, bound.share) else difference

    def _divergence(self, op: Op, tensor: Tensor, expected: Array, difference: Difference) -> Divergence:
        tensors = self._graph.tensors
        return Divergence(
            op.position,
            op.name,
            dict(op.options),
            tuple(self._shapes.get(operand, tensors[operand].default_shape) for operand in op.operands),
            f"{tensor.name!r} {describe(expected.dtype, expected.shape)}",
            difference.error,
            difference.fault,
        )


def _steps_from_exact(tensor: Tensor, actual: Array, expected: Array, unrounded: Array) -> Array:
    """How far each element that differs from the reference's is from the value before rounding."""
    differing = np.flatnonzero(actual != expected)
    parameters = QuantizedType.of(tensor)
    exact = parameters.exact_steps(unrounded.take(differing))
    return np.asarray(np.abs(actual.take(differing) - parameters.zero_point - exact))


def _contiguous(x: Array) -> Array:
    """NumPy transposes a large image several times faster row by row, since each then stays in the cache."""
    if x.ndim != 4 or x.size < _LARGE_IMAGE or x.flags.c_contiguous:
        return np.asarray(x, order="C")
    result = np.empty(x.shape, x.dtype)
    for row in range(x.shape[1]):
        result[:, row] = x[:, row].copy(order="K")
    return result
