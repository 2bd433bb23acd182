"""Apple's GPUs."""

from lite2onnx.backends import build
from lite2onnx.backends.device import Adapter, Device, Setup, Unavailable
from lite2onnx.backends.installation import switch_build, system

_PROVIDER = "CoreMLExecutionProvider"


class CoreML(Device):
    name = "coreml"

    def is_installed(self) -> bool:
        return build.has_provider(_PROVIDER)

    def setups(self, adapter: Adapter) -> list[Setup]:
        if not self.is_installed():
            reason = "it is not installed; it needs macOS"
            if system() == "darwin":
                raise Unavailable(reason, *switch_build("onnxruntime"))
            raise Unavailable(reason)
        if adapter not in (None, 0, "high-performance"):
            raise Unavailable("Core ML picks the GPU itself")
        # The default format computes in float16.
        return [Setup(_PROVIDER, provider_options={"ModelFormat": "MLProgram", "MLComputeUnits": "CPUAndGPU"})]
