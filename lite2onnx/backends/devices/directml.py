"""Any DirectX 12 GPU, on Windows."""

from typing import Any

import onnxruntime as ort

from lite2onnx.backends import build
from lite2onnx.backends.device import Adapter, Device, Setup, Unavailable
from lite2onnx.backends.devices import plugins
from lite2onnx.backends.installation import is_x64, switch_build, system
from lite2onnx.backends.locks import DriverLock
from lite2onnx.targets import GPU_FALLBACK, for_provider

_PROVIDER = "DmlExecutionProvider"
_MICROSOFT = 0x1414
_LOCK = DriverLock()  # all sessions on an adapter share one execution context


class DirectML(Device):
    name = "directml"
    pixel_layout = "nchw"

    def is_installed(self) -> bool:
        return build.has_provider(_PROVIDER)

    def find_gpu(self) -> str:
        if system() != "win32":
            return ""
        return next((gpu.device.metadata.get("Description", "GPU") for gpu in _gpus()), "")

    def setups(self, adapter: Adapter) -> list[Setup]:
        if not self.is_installed():
            reason = "it is not installed; it needs Windows and onnxruntime-directml or onnxruntime-windowsml"
            if is_x64() and system() == "win32":
                raise Unavailable(reason, *switch_build("onnxruntime-directml"))
            raise Unavailable(reason)
        plain = Setup(
            _PROVIDER,
            target=for_provider(self.name),
            provider_options=_choice_of(adapter),
            sizes="best fixed",  # it picks its best kernels only for sizes that it knows at the start
            memory_pattern=False,
            empty_output_spoils_others=True,  # 1.24 stops copying results back at the first empty one
            lock=_LOCK,
            hardware="; ".join(map(plugins.describe, _gpus())),
        )
        generic = plain.but("without metacommands", {"disable_metacommands": "True"})
        unfused = generic.but(
            "untuned graph without fusion", target=GPU_FALLBACK, session_entries={"ep.dml.disable_graph_fusion": "1"}
        )
        return [plain, generic, unfused]

    def explain_failure(self, adapter: Adapter) -> Unavailable | None:
        return None if _gpus() else Unavailable("no DirectX 12 GPU was found")


def _gpus() -> list[Any]:
    """Microsoft's own adapters are its software renderer and its remote displays."""
    listed = [device for device in ort.get_ep_devices() if device.device.type == ort.OrtHardwareDeviceType.GPU]
    return [device for device in listed if device.device.vendor_id != _MICROSOFT]


def _choice_of(adapter: Adapter) -> dict[str, str]:
    """Adapter 0 is the display's, often the integrated GPU, so a number is passed only on request."""
    if isinstance(adapter, int):
        return {"device_id": str(adapter)}
    if adapter == "low-power":
        return {"performance_preference": "minimum_power"}
    return {"performance_preference": "high_performance"}
