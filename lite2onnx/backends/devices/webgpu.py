"""Any GPU with Vulkan, DirectX 12 or Metal, through ONNX Runtime's WebGPU plugin."""

import importlib.util
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import onnxruntime as ort

from lite2onnx.backends.device import Adapter, Capture, Device, Remedy, Setup, Unavailable
from lite2onnx.backends.devices import linux, plugins
from lite2onnx.backends.installation import pip, system
from lite2onnx.backends.locks import DriverLock
from lite2onnx.targets import GPU_FALLBACK, for_provider

_MODULE = "onnxruntime_ep_webgpu"
_LOCK = DriverLock()  # all sessions share one queue
_DISPATCHES_IN_A_SUBMISSION = "128"
"""A submission costs the host as much as a dozen dispatches, and the GPU idles until the first. The default is 16."""


class WebGPU(Device):
    name = "webgpu"
    pixel_layout = "nhwc"

    def is_installed(self) -> bool:
        return importlib.util.find_spec(_MODULE) is not None

    def find_gpu(self) -> str:
        """Elsewhere than on Linux, the system's own provider looks."""
        hidden = linux.NVIDIA if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1") else None
        return next((f"{vendor} GPU" for vendor in linux.gpu_vendors() if vendor != hidden), "")

    def allows_software(self) -> bool:
        return os.environ.get("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER") == "1"

    def setups(self, adapter: Adapter) -> list[Setup]:
        if not self.is_installed():
            remedy = [pip("install onnxruntime-ep-webgpu")] if self.find_gpu() else []
            raise Unavailable("it is not installed; it needs lite2onnx's `webgpu` extra", *remedy)
        if isinstance(adapter, int):
            raise Unavailable("WebGPU takes the adapter 'high-performance' or 'low-power', not a number")
        listed = plugins.register(_MODULE)
        hardware = [device for device in listed if device.device.type == ort.OrtHardwareDeviceType.GPU]
        if not hardware and not (listed and self.allows_software()):
            remedy = list(self.remedy_for_failure()) if self.find_gpu() else []
            raise Unavailable("no GPU was found", *remedy)

        device = (hardware or listed)[0]
        plain = Setup(
            device.ep_name,
            "" if hardware else "software adapter",
            target=for_provider(self.name),
            provider_options={
                "powerPreference": adapter or "high-performance",
                "maxNumPendingDispatches": _DISPATCHES_IN_A_SUBMISSION,
            },
            plugin_device=device,
            cpu_nodes_option="forceCpuNodeNames",
            lock=_LOCK,
            hardware="; ".join(map(plugins.describe, listed)),  # it picks among them itself
        )
        untuned = f"untuned graph, {plain.note}".removesuffix(", ")
        setups = [
            plain,
            plain.but(untuned, target=GPU_FALLBACK),
            plain.but(f"channel-first, {untuned}", {"preferredLayout": "NCHW"}, target=GPU_FALLBACK),
        ]
        if not hasattr(ort.InferenceSession, "create_ortvalue_from_shape_and_type"):
            return setups
        return [replace(plain, capture=Capture({"enableGraphCapture": "1"}, _allocate)), *setups]

    def remedy_for_failure(self) -> Remedy:
        if system() == "linux":
            return ("install Vulkan for the GPU, as in `sudo apt install libvulkan1 mesa-vulkan-drivers`",)
        return super().remedy_for_failure()


def _allocate(session: Any, shape: Sequence[int | None], dtype: type) -> Any:
    return session.create_ortvalue_from_shape_and_type(shape, dtype, "webgpu")
