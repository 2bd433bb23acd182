"""A model with state on the CPU. Handing arrays over can take longer than a small model, so they are bound once."""

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx

from lite2onnx.backends.device import Setup
from lite2onnx.backends.session import Session
from lite2onnx.model import Array
from lite2onnx.verification.graphs import shape_of

_MOST_COPIED = 1 << 14
"""Elements of the inputs and results, which are copied in and out. The state never is."""


class _Turn(NamedTuple):
    binding: Any
    before: list[Array]
    after: list[Array]


class StreamingSession(Session):
    """Two sets of buffers take turns to hold the state, so a run that fails leaves it as it was."""

    def __init__(self, graph: onnx.ModelProto, setup: Setup, threads: int, output_count: int, state_count: int) -> None:
        self._turns: list[_Turn] = []
        """The next one first."""
        self._inputs: list[Array] = []
        self._results: list[Array] = []
        super().__init__(graph, setup, threads, output_count, state_count)

    def _invoke(self, arrays: Sequence[Array], options: Any) -> list[Array]:
        if not self._turns or not self._holds_state(self._turns[0]):
            return self._invoke_unbound(arrays, options)
        turn = self._turns[0]
        for buffer, array in zip(self._inputs, arrays, strict=True):
            buffer[...] = array
        self._session.run_with_iobinding(turn.binding, options)
        self._turns.reverse()
        return [*map(np.ndarray.copy, self._results), *turn.after]

    def _holds_state(self, turn: _Turn) -> bool:
        """It does not after a reset, or once another signature has written a variable."""
        return all(map(operator.is_, map(self._state.get, self._variables), turn.before))

    def _invoke_unbound(self, arrays: Sequence[Array], options: Any) -> list[Array]:
        outputs = super()._invoke(arrays, options)
        results = outputs[: self._state_outputs.start]
        state = outputs[self._state_outputs]
        if not self._turns:
            self._bind(arrays, results, state)
        for buffer, value in zip(self._turns[0].before, state, strict=True):
            buffer[...] = value
        return [*results, *self._turns[0].before]

    def _bind(self, inputs: Sequence[Array], results: Sequence[Array], state: Sequence[Array]) -> None:
        self._inputs = _buffers_like(inputs)
        self._results = _buffers_like(results)
        one = _buffers_like(state)
        other = _buffers_like(state)
        self._turns = [self._turn(one, other), self._turn(other, one)]

    def _turn(self, before: list[Array], after: list[Array]) -> _Turn:
        binding = self._session.io_binding()
        for name, x in zip(self._input_names + self._state_names, self._inputs + before, strict=True):
            binding.bind_input(name, "cpu", 0, x.dtype, x.shape, x.ctypes.data)
        for name, y in zip(self._output_names, self._results + after, strict=True):
            binding.bind_output(name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)
        return _Turn(binding, before, after)

    def _native_objects(self) -> object:
        return self._session, self._turns

    def _release(self) -> None:
        self._turns = []
        super()._release()


def can_stream(graph: onnx.ModelProto, state_count: int) -> bool:
    """Whether it has state, all its sizes are fixed, and copying its inputs and results costs next to nothing."""
    if not state_count:
        return False
    inputs = graph.graph.input
    outputs = graph.graph.output
    if not all(value.type.tensor_type.HasField("shape") and all(shape_of(value)) for value in (*inputs, *outputs)):
        return False
    copied = *inputs[:-state_count], *outputs[:-state_count]
    return sum(math.prod(size or 0 for size in shape_of(value)) for value in copied) <= _MOST_COPIED


def _buffers_like(arrays: Sequence[Array]) -> list[Array]:
    return [np.empty(array.shape, array.dtype) for array in arrays]
