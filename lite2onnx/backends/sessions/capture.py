"""Graph capture: one launch for the whole model, on buffers that are bound once."""

import threading
from functools import partial
from typing import Any

import onnx

from lite2onnx.backends.device import Capture, Setup
from lite2onnx.backends.messages import brief
from lite2onnx.backends.sessions.joining import JoinedOutputs
from lite2onnx.backends.sessions.opening import QUIET
from lite2onnx.backends.sessions.session import OrtSession
from lite2onnx.backends.sessions.worker import Worker
from lite2onnx.errors import DeviceError
from lite2onnx.verification.graphs import dtype_of, feed_names, shape_of
from lite2onnx.verification.sessions import Arrays


class CapturedSession(OrtSession):
    """Replays recorded GPU commands. They hold addresses, so inputs and outputs are bound once."""

    warm_up_runs = 2

    def __init__(self, graph: onnx.ModelProto, setup: Setup, threads: int, capture: Capture) -> None:
        self._lock = threading.RLock()
        self._inputs: dict[str, Any] = {}
        self._outputs: list[Any] = []
        self._binding: Any = None
        self._worker: Worker | None = None
        self._runs = 0
        self._joined = JoinedOutputs(graph)
        graph = self._joined.join(graph)
        super().__init__(graph, setup, threads)
        try:
            with setup.lock_held(), QUIET:
                self._bind(graph.graph, capture)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            self.close()
            raise DeviceError(f"its inputs and outputs cannot be bound: {brief(error)}") from error
        if capture.needs_own_thread:
            self._worker = Worker()

    def _bind(self, graph: onnx.GraphProto, capture: Capture) -> None:
        def allocate(value: onnx.ValueInfoProto) -> Any:
            return capture.allocate(self._session, list(shape_of(value)), dtype_of(value).type)

        self._binding = self._session.io_binding()
        for value in graph.input:
            self._inputs[value.name] = allocate(value)
            self._binding.bind_ortvalue_input(value.name, self._inputs[value.name])
        for value in graph.output:
            self._outputs.append(allocate(value))
            self._binding.bind_ortvalue_output(value.name, self._outputs[-1])

    def _invoke(self, inputs: Arrays, options: Any) -> Arrays:
        with self._lock:
            replay = self._replay if self._runs >= self.warm_up_runs else QUIET(self._replay)
            return self._worker.call(partial(replay, inputs)) if self._worker else replay(inputs)

    def _replay(self, inputs: Arrays) -> Arrays:
        # While CUDA captures, a call from any other thread fails, and spoils the capture too.
        with self._setup.lock_held(alone=self._runs < self.warm_up_runs):
            for name, buffer in self._inputs.items():
                x = inputs[name]
                buffer.update_inplace(x if x.flags.c_contiguous and x.flags.aligned else x.copy())
            self._session.run_with_iobinding(self._binding)
            self._runs += 1
            outputs = self._binding.copy_outputs_to_cpu()
        return self._joined.split(dict(zip(self._output_names, outputs, strict=True)))

    def close(self) -> None:
        if self._session is not None:  # after a fork it is gone, and the lock may never be free
            with self._lock:
                super().close()

    def _native_objects(self) -> object:
        return self._session, self._binding, self._inputs, self._outputs

    def _release(self) -> None:
        self._binding = None
        self._inputs = {}
        self._outputs = []
        super()._release()
        if self._worker:
            self._worker.stop()
            self._worker = None


def can_capture(graph: onnx.ModelProto) -> bool:
    """Only a fixed list of commands on fixed buffers can be replayed."""
    has_open_sizes = any(None in shape_of(value) for value in (*graph.graph.input, *graph.graph.output))
    return not has_open_sizes and is_straight(graph)


def is_straight(graph: onnx.ModelProto) -> bool:
    """Whether it has neither control flow nor state."""
    branches = any(node.op_type in ("If", "Loop", "Scan") for node in graph.graph.node)
    return not branches and len(feed_names(graph)) == len(graph.graph.input)
