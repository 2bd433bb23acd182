"""Any GPU with Vulkan, DirectX 12 or Metal, through ONNX Runtime's WebGPU plugin."""

import functools
import importlib
import importlib.util
import os
import threading
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import onnxruntime as ort

from lite2onnx.backends.device import Adapter, Capture, Device, Remedy, Setup, Unavailable
from lite2onnx.backends.installation import pip, system

_MODULE = "onnxruntime_ep_webgpu"
_LOCK = threading.RLock()  # all sessions share one command encoder


class WebGPU(Device):
    name = "webgpu"

    def is_installed(self) -> bool:
        return importlib.util.find_spec(_MODULE) is not None

    def setups(self, adapter: Adapter) -> list[Setup]:
        if not self.is_installed():
            reason = "it is not installed; it needs lite2onnx's `webgpu` extra"
            raise Unavailable(reason, pip("install onnxruntime-ep-webgpu"))
        if isinstance(adapter, int):
            raise Unavailable("WebGPU takes the adapter 'high-performance' or 'low-power', not a number")
        with _LOCK:
            provider = _register()
        listed = [device for device in ort.get_ep_devices() if device.ep_name == provider]
        hardware = [device for device in listed if device.device.type == ort.OrtHardwareDeviceType.GPU]
        software_allowed = os.environ.get("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER") == "1"
        if not hardware and not (listed and software_allowed):
            raise Unavailable("no GPU was found", *self.remedy_for_failure())

        plain = Setup(
            provider,
            "" if hardware else "software adapter",
            provider_options={"powerPreference": adapter or "high-performance"},
            plugin_device=(hardware or listed)[0],
            lock=_LOCK,
        )
        channel_first = plain.but(f"channel-first, {plain.note}".removesuffix(", "), {"preferredLayout": "NCHW"})
        if not hasattr(ort.InferenceSession, "create_ortvalue_from_shape_and_type"):
            return [plain, channel_first]
        return [replace(plain, capture=Capture({"enableGraphCapture": "1"}, _allocate)), plain, channel_first]

    def remedy_for_failure(self) -> Remedy:
        if system() == "linux":
            return ("with a GPU, install Vulkan for it, as in `sudo apt install libvulkan1 mesa-vulkan-drivers`",)
        return ("with a GPU, update its driver",)


@functools.cache
def _register() -> str:
    plugin = importlib.import_module(_MODULE)
    try:
        ort.register_execution_provider_library("webgpu", plugin.get_library_path())
    except Exception as error:
        if "already registered" not in str(error):
            raise Unavailable(f"its plugin does not load: {error}") from error
    return str(plugin.get_ep_name())


def _allocate(session: Any, shape: Sequence[int | None], dtype: type) -> Any:
    return session.create_ortvalue_from_shape_and_type(shape, dtype, "webgpu")
