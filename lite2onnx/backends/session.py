"""An open ONNX model: arrays in, arrays out, with its state carried from run to run."""

import contextlib
import threading
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import onnx
import onnxruntime as ort

from lite2onnx.backends.device import Setup
from lite2onnx.backends.opening import brief, open_session
from lite2onnx.errors import CancelledError, DeviceError
from lite2onnx.model import Array, Shape

_CANCEL_POLL_SECONDS = 0.005


class Runs(Protocol):
    def run(self, arrays: Sequence[Array], cancel: threading.Event | None = None) -> list[Array]: ...
    def reset(self) -> None: ...
    def close(self) -> None: ...


class Session:
    """The graph's last `state_count` inputs are state, and so are as many outputs after the first `output_count`."""

    warm_up_runs = 0
    """How many runs pass before it works in the way that it will from then on."""

    def __init__(self, graph: onnx.ModelProto, setup: Setup, threads: int, output_count: int, state_count: int) -> None:
        self._input_names = feed_names(graph)
        self._output_names = [output.name for output in graph.graph.output]
        initialised = [value.name for value in graph.graph.input if value.name not in self._input_names]
        self._state_names = initialised[:state_count]
        self._state_outputs = slice(output_count, output_count + state_count)
        self.result_names = self._output_names[:output_count] + self._output_names[output_count + state_count :]
        """The outputs that `run` returns: all but the state."""
        self._state: dict[str, Array] = {}
        self._lock: Any = threading.RLock() if state_count else contextlib.nullcontext()
        self._shared_lock = setup.lock
        self._session: Any = None
        self._session, self.placement = open_session(graph, setup, threads)

    def run(self, arrays: Sequence[Array], cancel: threading.Event | None = None) -> list[Array]:
        with self._lock, self._shared_lock:
            try:
                if cancel is None:
                    outputs = self._invoke(arrays, None)
                else:
                    with _terminated_by(cancel) as options:
                        outputs = self._invoke(arrays, options)
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                if cancel is not None and cancel.is_set():
                    raise CancelledError("the run was cancelled") from None
                raise DeviceError(f"the run failed: {brief(error)}") from error
            if self._state_names:
                self._state = dict(zip(self._state_names, outputs[self._state_outputs], strict=True))
                del outputs[self._state_outputs]
            return outputs

    def _invoke(self, arrays: Sequence[Array], options: Any) -> list[Array]:
        feeds = dict(zip(self._input_names, arrays, strict=True), **self._state)
        outputs: list[Array] = self._session.run(self._output_names, feeds, options)
        return outputs

    def reset(self) -> None:
        with self._lock:
            self._state = {}

    def close(self) -> None:
        with self._lock, self._shared_lock:
            self._session = None

    def __del__(self) -> None:
        if hasattr(self, "_session"):
            self.close()


def feed_names(graph: onnx.ModelProto) -> list[str]:
    """The inputs that have no default."""
    defaults = {tensor.name for tensor in graph.graph.initializer}
    return [value.name for value in graph.graph.input if value.name not in defaults]


def shape_of(value: onnx.ValueInfoProto) -> Shape:
    return tuple(dim.dim_value if dim.HasField("dim_value") else None for dim in value.type.tensor_type.shape.dim)


@contextlib.contextmanager
def _terminated_by(cancel: threading.Event) -> Iterator[Any]:
    """Run options that stop the run at the next node once `cancel` is set."""
    if cancel.is_set():
        raise CancelledError
    done = threading.Event()
    options = ort.RunOptions()
    options.log_severity_level = 4

    def watch() -> None:
        while not done.wait(_CANCEL_POLL_SECONDS):
            options.terminate = cancel.is_set()

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield options
    finally:
        done.set()
