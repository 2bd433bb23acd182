"""Creating an ONNX Runtime session that is on the provider that was asked for, or failing quietly."""

import contextlib
import re
import tempfile
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
import onnxruntime as ort

from lite2onnx.backends.device import CPU_PROVIDER, Setup
from lite2onnx.errors import DeviceError
from lite2onnx.saving import is_too_large, save

_WARNING = 2
_FATAL = 4
_HEAVY = re.compile("Conv|Gemm|MatMul")


def open_session(graph: onnx.ModelProto, setup: Setup, threads: int) -> tuple[Any, str]:
    """The session, and a note if a GPU leaves some nodes to the CPU."""
    try:
        with _loadable(graph) as model, setup.lock:
            if setup.provider == CPU_PROVIDER:
                return _create(model, setup, threads, strict=False), ""
            with _quiet():
                return _on_gpu(model, setup, threads)
    except DeviceError:
        raise
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        raise DeviceError(f"the session cannot be created: {brief(error)}") from error


def brief(error: Exception) -> str:
    text = " ".join(re.sub(r"\[ONNXRuntimeError\] : \d+ : \w+ : ", "", str(error)).split())
    return (text if len(text) < 400 else f"{text[:150]} ... {text[-240:]}") or type(error).__name__


def _on_gpu(model: bytes | str, setup: Setup, threads: int) -> tuple[Any, str]:
    try:
        return _create(model, setup, threads, strict=True), ""
    except Exception:
        if setup.capture:
            raise
    # Strictness refuses even shape arithmetic, so look at where the work really went.
    session = _create(model, setup, threads, strict=False)
    parts = session.get_provider_graph_assignment_info()
    on_cpu = Counter(node.op_type for part in parts if part.ep_name == CPU_PROVIDER for node in part.get_nodes())
    on_gpu = [node.op_type for part in parts if part.ep_name != CPU_PROVIDER for node in part.get_nodes()]
    note = f"{on_cpu.total()} of {on_cpu.total() + len(on_gpu)} nodes on the CPU"
    carries_the_load = any(map(_HEAVY.search, on_gpu)) or len(on_gpu) > on_cpu.total()
    if any(map(_HEAVY.search, on_cpu)) or not carries_the_load:
        raise DeviceError(f"it would leave the work to the CPU: {note} ({', '.join(sorted(on_cpu))})")
    return session, note


def session_options(setup: Setup, threads: int) -> Any:
    options = ort.SessionOptions()
    options.log_severity_level = _FATAL
    options.intra_op_num_threads = threads
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.enable_mem_pattern = setup.memory_pattern
    if not setup.optimize:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.force_spinning_stop", "1")  # idle workers leave their cores between runs
    for key, value in setup.session_entries.items():
        options.add_session_config_entry(key, value)
    return options


def _create(model: bytes | str, setup: Setup, threads: int, *, strict: bool) -> Any:
    options = session_options(setup, threads)
    provider_options = dict(setup.provider_options)
    if setup.capture:
        provider_options.update(setup.capture.provider_options)
    if setup.provider != CPU_PROVIDER:
        options.add_session_config_entry("session.disable_cpu_ep_fallback", str(int(strict)))
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
    providers = None
    if setup.plugin_device is None:
        providers = [(setup.provider, provider_options)]
    else:
        options.add_provider_for_devices([setup.plugin_device], provider_options)
    session = ort.InferenceSession(model, options, providers=providers, enable_fallback=False)
    session.disable_fallback()
    if session.get_providers()[0] != setup.provider:
        raise DeviceError(f"{setup.provider} did not load, most likely for want of its libraries")
    return session


@contextlib.contextmanager
def _loadable(graph: onnx.ModelProto) -> Iterator[bytes | str]:
    if not is_too_large(graph):
        yield graph.SerializeToString()
        return
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        save(graph, Path(folder, "model.onnx"))
        yield str(Path(folder, "model.onnx"))


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """A provider that fails to load reports to the process-wide logger, whose level cannot be read back."""
    ort.set_default_logger_severity(_FATAL)
    try:
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            yield
    finally:
        ort.set_default_logger_severity(_WARNING)
