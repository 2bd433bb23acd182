"""Any DirectX 12 GPU, on Windows."""

import threading

from lite2onnx.backends import build
from lite2onnx.backends.device import Adapter, Device, Setup, Unavailable
from lite2onnx.backends.installation import is_x64, switch_build, system

_PROVIDER = "DmlExecutionProvider"
_LOCK = threading.RLock()  # all sessions on an adapter share one execution context


class DirectML(Device):
    name = "directml"

    def is_installed(self) -> bool:
        return build.has_provider(_PROVIDER)

    def setups(self, adapter: Adapter) -> list[Setup]:
        if not self.is_installed():
            reason = "it is not installed; it needs Windows and onnxruntime-directml"
            if is_x64() and system() == "win32":
                raise Unavailable(reason, *switch_build("onnxruntime-directml"))
            raise Unavailable(reason)
        plain = Setup(_PROVIDER, provider_options=_choice_of(adapter), memory_pattern=False, lock=_LOCK)
        generic = plain.but("without metacommands", {"disable_metacommands": "True"})
        unfused = generic.but("without fusion", session_entries={"ep.dml.disable_graph_fusion": "1"})
        return [plain, generic, unfused]


def _choice_of(adapter: Adapter) -> dict[str, str]:
    """Adapter 0 is the display's, often the integrated GPU, so a number is passed only on request."""
    if isinstance(adapter, int):
        return {"device_id": str(adapter)}
    if adapter == "low-power":
        return {"performance_preference": "minimum_power"}
    return {"performance_preference": "high_performance"}
