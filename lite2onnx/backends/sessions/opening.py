"""Creating an ONNX Runtime session that is on the provider that was asked for, or failing quietly."""

import contextlib
import traceback
from typing import Any

import onnx
import onnxruntime as ort

from lite2onnx.backends import build
from lite2onnx.backends.device import CPU_PROVIDER, Setup, Unsuitable
from lite2onnx.backends.messages import brief
from lite2onnx.backends.sessions.handover import loadable
from lite2onnx.backends.sessions.placement import Placement, survey
from lite2onnx.errors import DeviceError
from lite2onnx.files.locks import fork_safe_lock

_WARNING = 2
_FATAL = 4


def open_session(graph: onnx.ModelProto, setup: Setup, threads: int) -> tuple[Any, Placement]:
    with loadable(graph) as model, setup.lock_held():
        try:
            if setup.provider == CPU_PROVIDER:
                return _create(model, setup, threads), Placement()
            with QUIET:
                return _on_gpu(graph, model, setup, threads)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            traceback.clear_frames(error.__traceback__)  # what is left of the session must die under the lock
            if isinstance(error, DeviceError):
                raise
            raise DeviceError(f"the session cannot be created: {brief(error)}") from error


def _on_gpu(graph: onnx.ModelProto, model: bytes | str, setup: Setup, threads: int) -> tuple[Any, Placement]:
    if setup.plugin_device is None and not build.has_provider(setup.provider):
        raise DeviceError(f"{setup.provider} did not load: it is not in {build.description()}")
    session = _create(model, setup, threads)
    if session.get_providers()[0] != setup.provider:
        raise DeviceError(f"{setup.provider} did not load, most likely for want of its libraries")
    placement = survey(graph.graph, session, compiles=setup.compiles)
    if placement.refusal:
        raise Unsuitable(placement.refusal)
    if placement.returns and placement.light_tail and setup.cpu_nodes_option:
        # Post-processing that has come to the CPU does better to stay there.
        del session
        staying = setup.but(setup.note, {setup.cpu_nodes_option: "\n".join(placement.light_tail)}, cpu_nodes_option="")
        return _on_gpu(graph, model, staying, threads)
    return session, placement


def session_options(setup: Setup, threads: int) -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = _FATAL
    options.intra_op_num_threads = threads
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.enable_mem_pattern = setup.memory_pattern
    options.enable_cpu_mem_arena = setup.keeps_memory
    if not setup.optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    entries = {"session.force_spinning_stop": "1"}  # idle workers leave their cores between runs
    if setup.provider != CPU_PROVIDER:
        entries["session.record_ep_graph_assignment_info"] = "1"
    if setup.capture:
        entries["session.disable_cpu_ep_fallback"] = "1"  # a replay would skip what the CPU computes
    for key, value in (entries | dict(setup.session_entries)).items():
        options.add_session_config_entry(key, value)
    return options


def _create(model: bytes | str, setup: Setup, threads: int) -> Any:
    options = session_options(setup, threads)
    provider_options = dict(setup.provider_options)
    if setup.capture:
        provider_options.update(setup.capture.provider_options)
    providers = None
    if setup.plugin_device is not None:
        options.add_provider_for_devices([setup.plugin_device], provider_options)
    else:
        providers = [(setup.provider, provider_options)]
        if setup.second:
            providers.append((setup.second.provider, dict(setup.second.provider_options)))
    session = ort.InferenceSession(model, options, providers=providers, enable_fallback=False)
    session.disable_fallback()
    session._model_bytes = None  # a copy of the weights, kept only for that fallback
    return session


class _Quiet(contextlib.ContextDecorator):
    """Providers write to the process-wide log as they load and first run. Its level cannot be read back."""

    def __init__(self) -> None:
        self._lock = fork_safe_lock()
        self._threads_inside = 0

    def __enter__(self) -> None:
        with self._lock:
            self._threads_inside += 1
            ort.set_default_logger_severity(_FATAL)

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._threads_inside -= 1
            if not self._threads_inside:
                ort.set_default_logger_severity(_WARNING)


QUIET = _Quiet()
