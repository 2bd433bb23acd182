"""A model with state on the CPU. Handing arrays over can take longer than a small model, so they are bound once."""

import math
import operator
from typing import Any, NamedTuple

import onnx

from lite2onnx.backends.device import Setup
from lite2onnx.backends.sessions.session import OrtSession
from lite2onnx.verification.graphs import shape_of, state_pairs
from lite2onnx.verification.sessions import Arrays

_MOST_COPIED = 1 << 14
"""Elements of the inputs and results, which are copied in and out. The state never is."""


class _Turn(NamedTuple):
    binding: Any
    state_inputs: Arrays
    state_outputs: Arrays


class StreamingSession(OrtSession):
    """Two sets of buffers take turns to hold the state, so a run that fails leaves it as it was."""

    def __init__(self, graph: onnx.ModelProto, setup: Setup, threads: int) -> None:
        self._updates = {pair.input: pair.output for pair in state_pairs(graph)}
        self._inputs: Arrays = {}
        self._results: Arrays = {}
        self._turns: list[_Turn] = []
        """The next one first."""
        super().__init__(graph, setup, threads)

    def _invoke(self, inputs: Arrays, options: Any) -> Arrays:
        if not self._turns or not _holds_state(self._turns[0], inputs):
            return self._invoke_unbound(inputs, options)
        turn = self._turns[0]
        for name, buffer in self._inputs.items():
            buffer[...] = inputs[name]
        self._session.run_with_iobinding(turn.binding, options)
        self._turns.reverse()
        return {name: buffer.copy() for name, buffer in self._results.items()} | turn.state_outputs

    def _invoke_unbound(self, inputs: Arrays, options: Any) -> Arrays:
        """The state comes back in the next turn's buffers."""
        outputs = super()._invoke(inputs, options)
        if not self._turns:
            self._bind(inputs, outputs)
        for name, buffer in self._turns[0].state_inputs.items():
            buffer[...] = outputs[self._updates[name]]
            outputs[self._updates[name]] = buffer
        return outputs

    def _bind(self, inputs: Arrays, outputs: Arrays) -> None:
        self._inputs = {name: x.copy() for name, x in inputs.items() if name not in self._updates}
        self._results = {name: y.copy() for name, y in outputs.items() if name not in self._updates.values()}
        one, other = ({name: outputs[update].copy() for name, update in self._updates.items()} for _ in range(2))
        self._turns = [self._turn(one, other), self._turn(other, one)]

    def _turn(self, before: Arrays, after: Arrays) -> _Turn:
        state_outputs = {self._updates[name]: buffer for name, buffer in after.items()}
        binding = self._session.io_binding()
        for name, x in (self._inputs | before).items():
            binding.bind_input(name, "cpu", 0, x.dtype, x.shape, x.ctypes.data)
        for name, y in (self._results | state_outputs).items():
            binding.bind_output(name, "cpu", 0, y.dtype, y.shape, y.ctypes.data)
        return _Turn(binding, before, state_outputs)

    def _native_objects(self) -> object:
        return self._session, self._turns

    def _release(self) -> None:
        self._turns = []
        super()._release()


def can_stream(graph: onnx.ModelProto) -> bool:
    """Whether it has state, all its sizes are fixed, and copying its inputs and results costs next to nothing."""
    edges = *graph.graph.input, *graph.graph.output
    state = {name for pair in state_pairs(graph) for name in (pair.input, pair.output)}
    if not state or not all(value.type.tensor_type.HasField("shape") and all(shape_of(value)) for value in edges):
        return False
    return sum(math.prod(filter(None, shape_of(value))) for value in edges if value.name not in state) <= _MOST_COPIED


def _holds_state(turn: _Turn, inputs: Arrays) -> bool:
    """A turn loses the state at a reset, and once another signature has written a variable."""
    return all(map(operator.is_, map(inputs.get, turn.state_inputs), turn.state_inputs.values()))
