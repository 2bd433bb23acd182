"""NVIDIA GPUs, through TensorRT."""

from lite2onnx.backends import build, nvidia
from lite2onnx.backends.device import Adapter, Device, Remedy, Setup

_PROVIDER = "TensorrtExecutionProvider"


class TensorRT(Device):
    name = "tensorrt"
    on_request_only = True  # it builds an engine each time, which can take minutes

    def is_installed(self) -> bool:
        return build.has_provider(_PROVIDER)

    def setups(self, adapter: Adapter) -> list[Setup]:
        # No engine cache: its key leaves out the weights.
        index = nvidia.prepare(_PROVIDER, adapter)
        return [Setup(_PROVIDER, provider_options={"device_id": str(index)})]

    def remedy_for_failure(self) -> Remedy:
        return ("install TensorRT 10 from NVIDIA, and put its libraries on the search path",)
