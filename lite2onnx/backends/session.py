"""An open ONNX model: arrays in, arrays out, with its state carried from run to run."""

import contextlib
import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, Protocol

import onnx
import onnxruntime as ort

from lite2onnx.backends.device import CPU_PROVIDER, Setup
from lite2onnx.backends.handover import is_large
from lite2onnx.backends.locks import FORK_ADVICE
from lite2onnx.backends.messages import brief
from lite2onnx.backends.opening import open_session
from lite2onnx.errors import CancelledError, DeviceError
from lite2onnx.model import Array
from lite2onnx.translate.provenance import Provenance

_CANCEL_POLL_SECONDS = 0.005


class Runs(Protocol):
    def run(self, arrays: Sequence[Array], cancel: threading.Event | None = None) -> list[Array]: ...
    def keep_state_in(self, values: dict[Hashable, Any]) -> None: ...
    def reset(self) -> None: ...
    def close(self) -> None: ...


class Session:
    """The graph's last `state_count` inputs are state, and so are as many outputs after the first `output_count`."""

    warm_up_runs = 0
    """How many runs pass before it works in the way that it will from then on."""
    _session: Any = None

    def __init__(self, graph: onnx.ModelProto, setup: Setup, threads: int, output_count: int, state_count: int) -> None:
        self._setup = setup
        self._threads = threads
        self._input_names = feed_names(graph)
        self._output_names = [output.name for output in graph.graph.output]
        initialised = [value.name for value in graph.graph.input if value.name not in self._input_names]
        self._state_names = initialised[:state_count]
        self._state_outputs = slice(output_count, output_count + state_count)
        self.result_names = self._output_names[:output_count] + self._output_names[output_count + state_count :]
        """The outputs that `run` returns: all but the state."""
        self._variables = _variables_of(graph, self._state_names)
        self._state: dict[Hashable, Array] = {}
        self._lock = self._new_lock()
        self._was_forked = False
        self._next_options = _releasing_memory() if setup.provider == CPU_PROVIDER and setup.keeps_memory else None
        self._graph_to_reopen = graph if self._can_reopen(graph) else None
        self._session, self.placement = open_session(graph, setup, threads)
        _OPEN.add(self)

    def run(self, arrays: Sequence[Array], cancel: threading.Event | None = None) -> list[Array]:
        if self._was_forked:
            self._reopen()
        with self._lock:
            try:
                if cancel is None:
                    outputs = self._invoke(arrays, self._next_options)
                    self._next_options = None
                else:
                    with _terminated_by(cancel) as options:
                        outputs = self._invoke(arrays, options)
            except Exception as error:  # ONNX Runtime's errors share no narrower base
                if cancel is not None and cancel.is_set():
                    raise CancelledError("the run was cancelled") from None
                raise DeviceError(f"the run failed: {brief(error)}") from error
            if self._state_names:
                self._state.update(zip(self._variables, outputs[self._state_outputs], strict=True))
                del outputs[self._state_outputs]
            return outputs

    def keep_state_in(self, values: dict[Hashable, Any]) -> None:
        """From now on. The sessions of a model's other signatures may read and write the same `values`."""
        self._state = values

    def reset(self) -> None:
        with self._lock:
            self._state.clear()

    def close(self) -> None:
        self._graph_to_reopen = None
        if self._session is None:
            return
        with self._lock, self._setup.lock_held():
            self._release()

    def __del__(self) -> None:
        if not sys.is_finalizing():  # by then, a daemon thread may have been stopped with a lock in its hands
            self.close()

    def _new_lock(self) -> contextlib.AbstractContextManager[Any]:
        return threading.RLock() if self._state_names else contextlib.nullcontext()

    def _invoke(self, arrays: Sequence[Array], options: Any) -> list[Array]:
        feeds = dict(zip(self._input_names, arrays, strict=True))
        for variable, name in self._variables.items():
            if variable in self._state:
                feeds[name] = self._state[variable]
        with self._setup.lock_held():
            outputs: list[Array] = self._session.run(self._output_names, feeds, options)
            if self._setup.empty_output_spoils_others and not all(output.size for output in outputs):
                self._fetch_without_empty(outputs, feeds, options)
        return outputs

    def _fetch_without_empty(self, outputs: list[Array], feeds: dict[str, Array], options: Any) -> None:
        if filled := [position for position, output in enumerate(outputs) if output.size]:
            again = self._session.run([self._output_names[position] for position in filled], feeds, options)
            for position, output in zip(filled, again, strict=True):
                outputs[position] = output

    def _release(self) -> None:
        """Drop everything of ONNX Runtime's."""
        self._session = None

    def _native_objects(self) -> object:
        return self._session

    @property
    def _has_native_threads(self) -> bool:
        return self._threads > 1 or self._setup.provider != CPU_PROVIDER

    def _can_reopen(self, graph: onnx.ModelProto) -> bool:
        if not hasattr(os, "fork") or self._threads == 1 or self._setup.provider != CPU_PROVIDER:
            return False
        return not is_large(graph)  # or the graph is not worth its memory

    def _after_fork(self) -> None:
        """Only the forking thread goes on in the child. To run or destroy the session would wait for the others."""
        self._lock = self._new_lock()
        if self._session is not None and self._has_native_threads:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._native_objects()))  # so that not even exit frees them
            self._release()
            self._was_forked = True
            self._reopening = threading.Lock()

    def _reopen(self) -> None:
        if self._setup.provider != CPU_PROVIDER:
            raise DeviceError(f"a GPU cannot be used across fork(); {FORK_ADVICE}")
        if self._graph_to_reopen is None:
            raise DeviceError("a large model's threads do not survive fork(); open it afterwards, or with threads=1")
        with self._reopening:
            if self._was_forked:
                self._session, _ = open_session(self._graph_to_reopen, self._setup, self._threads)
                self._was_forked = False


_OPEN: weakref.WeakSet[Session] = weakref.WeakSet()


def _after_fork() -> None:
    for session in list(_OPEN):
        session._after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


def _releasing_memory() -> Any:
    """Options for a first run. Later runs plan their memory anew, and verification may open another session now."""
    options = ort.RunOptions()
    options.log_severity_level = 4
    options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    return options


def feed_names(graph: onnx.ModelProto) -> list[str]:
    """The inputs that have no default."""
    defaults = {tensor.name for tensor in graph.graph.initializer}
    return [value.name for value in graph.graph.input if value.name not in defaults]


def _variables_of(graph: onnx.ModelProto, state_names: Sequence[str]) -> dict[Hashable, str]:
    """The input for each variable. Where the file does not say which it is, the input's name will do."""
    origin = Provenance.read({entry.key: entry.value for entry in graph.metadata_props}) if state_names else None
    variables = {pair.input: tuple(pair.variable) for pair in origin.state} if origin else {}
    return {variables.get(name) or name: name for name in state_names}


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
