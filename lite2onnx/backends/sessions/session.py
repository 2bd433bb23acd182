"""A graph that is open in ONNX Runtime."""

import contextlib
import ctypes
import os
import sys
import threading
import weakref
from collections.abc import Iterator
from typing import Any

import onnx
import onnxruntime as ort

from lite2onnx.backends.device import CPU_PROVIDER, Setup
from lite2onnx.backends.messages import brief
from lite2onnx.backends.sessions.handover import is_large
from lite2onnx.backends.sessions.opening import QUIET, open_session
from lite2onnx.errors import CancelledError, DeviceError
from lite2onnx.verification.sessions import Arrays

_CANCEL_POLL_SECONDS = 0.005


class OrtSession:
    """Any number of threads may run it. On the CPU it also survives a fork."""

    _session: Any = None

    def __init__(self, graph: onnx.ModelProto, setup: Setup, threads: int) -> None:
        self._setup = setup
        self._threads = threads
        self._output_names = [output.name for output in graph.graph.output]
        self._was_forked = False
        self._has_run = False
        self._next_options = _releasing_memory() if setup.provider == CPU_PROVIDER and setup.keeps_memory else None
        # Keeping a large graph for the sake of a fork is not worth its memory.
        may_reopen = hasattr(os, "fork") and threads > 1 and setup.provider == CPU_PROVIDER and not is_large(graph)
        self._graph_to_reopen = graph if may_reopen else None
        self._session, self.placement = open_session(graph, setup, threads)
        _OPEN.add(self)

    def run(self, inputs: Arrays, cancel: threading.Event | None = None) -> Arrays:
        if self._was_forked:
            self._reopen()
        try:
            if cancel is not None:
                with _terminated_by(cancel) as options:
                    return self._invoke(inputs, options)
            outputs = self._invoke(inputs, self._next_options)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            if cancel is not None and cancel.is_set():
                raise CancelledError("the run was cancelled") from None
            raise DeviceError(f"the run failed: {brief(error)}") from error
        self._next_options = None
        return outputs

    def close(self) -> None:
        self._graph_to_reopen = None
        if self._session is not None:
            with self._setup.lock_held():
                self._release()

    def __del__(self) -> None:
        if not sys.is_finalizing():  # by then, a daemon thread may have been stopped with a lock in its hands
            self.close()

    def _invoke(self, inputs: Arrays, options: Any) -> Arrays:
        if self._setup.lock is None:
            return self._fetch(self._output_names, inputs, options)
        is_quiet = self._setup.logs_while_planning or not self._has_run
        self._has_run = True
        with self._setup.lock.held(), QUIET if is_quiet else contextlib.nullcontext():
            outputs = self._fetch(self._output_names, inputs, options)
            if self._setup.empty_output_spoils_others:
                filled = [name for name, output in outputs.items() if output.size]
                if 0 < len(filled) < len(outputs):
                    outputs |= self._fetch(filled, inputs, options)
        return outputs

    def _fetch(self, names: list[str], inputs: Arrays, options: Any) -> Arrays:
        return dict(zip(names, self._session.run(names, inputs, options)))  # noqa: B905 - the keyword costs time

    def _release(self) -> None:
        """Drop everything of ONNX Runtime's."""
        self._session = None

    def _native_objects(self) -> object:
        return self._session

    def _after_fork(self) -> None:
        """Only the forking thread goes on in the child. To run or destroy the session would wait for the others."""
        has_native_threads = self._threads > 1 or self._setup.provider != CPU_PROVIDER
        if self._session is not None and has_native_threads:
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._native_objects()))  # so that not even exit frees them
            self._release()
            self._was_forked = True
            self._reopening = threading.Lock()

    def _reopen(self) -> None:
        with self._setup.lock_held(), self._reopening:  # a GPU's lock refuses to be held after a fork
            if self._graph_to_reopen is None:
                advice = "open it afterwards, or with threads=1"
                raise DeviceError(f"a large model's threads do not survive fork(); {advice}")
            if self._was_forked:
                self._session, _ = open_session(self._graph_to_reopen, self._setup, self._threads)
                self._was_forked = False


_OPEN: weakref.WeakSet[OrtSession] = weakref.WeakSet()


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
