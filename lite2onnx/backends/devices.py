"""One small description for each device: whether it is here, and the ways to open it, best first."""

import contextlib
import ctypes
import functools
import importlib
import importlib.util
import io
import logging
import os
import sys
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal, TypeAlias

import numpy as np
import onnxruntime as ort
from onnx import TensorProto, helper, numpy_helper

from lite2onnx.errors import DeviceError, InputError
from lite2onnx.targets import PLAIN, Target, for_this_cpu
from lite2onnx.translate.graph import IR_VERSION, OPSET

log = logging.getLogger(__name__)

Adapter: TypeAlias = int | Literal["high-performance", "low-power"] | None

CPU_PROVIDER = "CPUExecutionProvider"


@dataclass(frozen=True)
class Setup:
    """One way to open a session."""

    provider: str
    note: str = ""
    """What sets it apart, for `Attempt.detail`."""
    target: Target = PLAIN
    provider_options: Mapping[str, str] = field(default_factory=dict)
    session_entries: Mapping[str, str] = field(default_factory=dict)
    optimize: bool = True
    memory_pattern: bool = True
    plugin_device: Any = None
    captures_on: tuple[str, int] | None = None
    """Where a captured graph's inputs and outputs are allocated: ONNX Runtime's name for the device, and its index."""
    uncaptured: "Setup | None" = None
    needs_own_thread: bool = False
    lock: contextlib.AbstractContextManager[Any] = field(default_factory=contextlib.nullcontext)
    """Held around creating, running and destroying, for providers whose sessions share one context."""

    def but(self, note: str, options: Mapping[str, str] | None = None, **changes: Any) -> "Setup":
        return replace(self, note=note, provider_options={**self.provider_options, **(options or {})}, **changes)


@dataclass(frozen=True)
class Device:
    name: str
    is_installed: Callable[[], bool]
    setups: Callable[[Adapter], list[Setup]]
    """Raises `DeviceError` if the hardware is missing."""
    remedy: str = ""
    """How to get it, if it is not installed."""
    on_request_only: bool = False


def _in_build(provider: str) -> Callable[[], bool]:
    return lambda: provider in ort.get_available_providers()


def _is_at_least(version: tuple[int, int]) -> bool:
    return tuple(map(int, ort.__version__.split(".")[:2])) >= version


def _cuda_device_count() -> int:
    """Asks the driver, because ONNX Runtime finds out only by logging errors."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    return 0 if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) else count.value


@functools.cache
def _preload_cuda() -> None:
    with contextlib.redirect_stdout(io.StringIO()) as complaints:  # it prints instead of raising
        ort.preload_dlls()
    log.debug("preloading CUDA's libraries: %s", complaints.getvalue() or "done")


def _nvidia_index(adapter: Adapter) -> int:
    count = _cuda_device_count()
    if not count:
        raise DeviceError("no NVIDIA GPU or driver was found")
    if adapter == "low-power":
        raise DeviceError("it takes an adapter's number, not 'low-power'")
    index = adapter if isinstance(adapter, int) else 0
    if index >= count:
        raise DeviceError(f"there is no adapter {index} among {count} NVIDIA GPUs")
    _preload_cuda()
    return index


def _cuda(adapter: Adapter) -> list[Setup]:
    index = _nvidia_index(adapter)
    options = {"device_id": str(index), "use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
    plain = Setup("CUDAExecutionProvider", provider_options=options)
    captured = plain.but(
        "captured", {"enable_cuda_graph": "1"}, captures_on=("cuda", index), uncaptured=plain, needs_own_thread=True
    )
    # Before 1.32, a replay could read a Concat's sizes from memory that had been reused.
    return [captured, plain] if _is_at_least((1, 32)) else [plain]


def _tensorrt(adapter: Adapter) -> list[Setup]:
    # No engine cache: its key leaves out the weights.
    return [Setup("TensorrtExecutionProvider", provider_options={"device_id": str(_nvidia_index(adapter))})]


_DIRECTML_LOCK = threading.RLock()


def _directml(adapter: Adapter) -> list[Setup]:
    # Adapter 0 is the display's, often the integrated GPU, so a number is passed only on request.
    preference = "minimum_power" if adapter == "low-power" else "high_performance"
    options = {"device_id": str(adapter)} if isinstance(adapter, int) else {"performance_preference": preference}
    first = Setup("DmlExecutionProvider", provider_options=options, memory_pattern=False, lock=_DIRECTML_LOCK)
    second = first.but("without metacommands", {"disable_metacommands": "True"})
    return [first, second, second.but("without fusion", session_entries={"ep.dml.disable_graph_fusion": "1"})]


def _coreml(adapter: Adapter) -> list[Setup]:
    if adapter not in (None, 0, "high-performance"):
        raise DeviceError("Core ML picks the GPU itself")
    options = {"ModelFormat": "MLProgram", "MLComputeUnits": "CPUAndGPU"}  # the default format computes in float16
    return [Setup("CoreMLExecutionProvider", provider_options=options)]


_WEBGPU_LOCK = threading.RLock()


@functools.cache
def _webgpu_provider() -> str:
    plugin = importlib.import_module("onnxruntime_ep_webgpu")
    try:
        ort.register_execution_provider_library("webgpu", plugin.get_library_path())
    except Exception as error:
        if "already registered" not in str(error):
            raise DeviceError(f"its plugin does not load: {error}") from error
    return str(plugin.get_ep_name())


def _webgpu(adapter: Adapter) -> list[Setup]:
    if isinstance(adapter, int):
        raise DeviceError("WebGPU takes the adapter 'high-performance' or 'low-power', not a number")
    with _WEBGPU_LOCK:
        provider = _webgpu_provider()
    software_allowed = os.environ.get("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER") == "1"
    listed = [device for device in ort.get_ep_devices() if device.ep_name == provider]
    hardware = [device for device in listed if device.device.type == ort.OrtHardwareDeviceType.GPU]
    if not hardware and not (listed and software_allowed):
        raise DeviceError("no GPU was found")
    options = {"powerPreference": adapter or "high-performance"}
    plain = Setup(provider, provider_options=options, plugin_device=(hardware or listed)[0], lock=_WEBGPU_LOCK)
    captured = plain.but("captured", {"enableGraphCapture": "1"}, captures_on=("webgpu", 0), uncaptured=plain)
    setups = [captured] if hasattr(ort.InferenceSession, "create_ortvalue_from_shape_and_type") else []
    setups += [plain, plain.but("channel-first", {"preferredLayout": "NCHW"})]
    return setups if hardware else [s.but(", ".join(filter(None, [s.note, "software adapter"]))) for s in setups]


@functools.cache
def _int8_products_saturate() -> bool:
    """Without VNNI, x64 adds pairs of uint8 x int8 products in 16 bits. Such a CPU gets uint8 weights instead."""
    x, weights = np.full((4, 64), 255, np.uint8), np.full((64, 16), 127, np.int8)
    graph = helper.make_graph(
        [helper.make_node("MatMulInteger", ["x", "weights"], ["y"])],
        "saturation",
        [helper.make_tensor_value_info("x", TensorProto.UINT8, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.INT32, None)],
        [numpy_helper.from_array(weights, "weights")],
    )
    model = helper.make_model(graph, ir_version=IR_VERSION, opset_imports=[helper.make_opsetid("", OPSET)])
    options = ort.SessionOptions()
    options.intra_op_num_threads = 1
    try:
        (y,) = ort.InferenceSession(model.SerializeToString(), options, [CPU_PROVIDER]).run(None, {"x": x})
    except Exception:  # a broken runtime shows itself on the model, with a better message
        return True
    return not np.array_equal(y, x.astype(np.int32) @ weights)


def _cpu(adapter: Adapter) -> list[Setup]:
    entries = {
        "session.qdq_matmulnbits_accuracy_level": "1",
        "session.disable_double_qdq_remover": "1",  # it merges two roundings into another one
    }
    plain = Setup(CPU_PROVIDER, "plain graph", session_entries=entries)
    tuned = plain.but("tuned graph", target=for_this_cpu(signed_weights=not _int8_products_saturate()))
    return [tuned, plain, plain.but("not optimized", optimize=False)]


_NVIDIA = "it needs the onnxruntime-gpu build, and lite2onnx's `cuda` extra"
DEVICES = (
    Device("cuda", _in_build("CUDAExecutionProvider"), _cuda, _NVIDIA),
    Device("directml", _in_build("DmlExecutionProvider"), _directml, "it needs Windows and onnxruntime-directml"),
    Device("coreml", _in_build("CoreMLExecutionProvider"), _coreml, "it needs macOS"),
    Device(
        "webgpu",
        lambda: importlib.util.find_spec("onnxruntime_ep_webgpu") is not None,
        _webgpu,
        "it needs lite2onnx's `webgpu` extra",
    ),
    Device("tensorrt", _in_build("TensorrtExecutionProvider"), _tensorrt, _NVIDIA, on_request_only=True),
    Device("cpu", lambda: True, _cpu),
)
"""In the order in which `device="auto"` tries them."""


def installed() -> list[Device]:
    return [device for device in DEVICES if not device.on_request_only and device.is_installed()]


def named(name: str) -> Device | None:
    return next((device for device in DEVICES if device.name == name), None)


def check_choice(name: str, adapter: Adapter, also: tuple[str, ...] = ()) -> None:
    names = [*also, *(device.name for device in DEVICES)]
    if name not in names:
        raise InputError(f"there is no device {name!r}; choose from {', '.join(names)}")
    if adapter not in (None, "high-performance", "low-power") and not (type(adapter) is int and adapter >= 0):
        raise InputError(f"adapter is a number, 'high-performance' or 'low-power', not {adapter!r}")


def setups_of(device: Device, adapter: Adapter) -> list[Setup]:
    if not device.is_installed():
        raise DeviceError(f"it is not installed; {device.remedy}")
    return device.setups(adapter)


def default_threads() -> int:
    """Half of the cores, so that capture and drawing keep some; small models gain little beyond four."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(4, cores // 2))
