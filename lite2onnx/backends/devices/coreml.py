"""Apple's GPUs."""

import platform

from lite2onnx.backends import build
from lite2onnx.backends.device import Adapter, Device, Remedy, Setup, Unavailable
from lite2onnx.backends.installation import switch_build, system
from lite2onnx.backends.locks import DriverLock
from lite2onnx.targets import GPU_FALLBACK, for_provider

_PROVIDER = "CoreMLExecutionProvider"
_LOCK = DriverLock(concurrent=True)


class CoreML(Device):
    name = "coreml"

    def is_installed(self) -> bool:
        return build.has_provider(_PROVIDER)

    def find_gpu(self) -> str:
        return "Apple GPU" if system() == "darwin" else ""

    def setups(self, adapter: Adapter) -> list[Setup]:
        if not self.is_installed():
            reason = "it is not installed; it needs macOS"
            if system() == "darwin":
                raise Unavailable(reason, *switch_build("onnxruntime"))
            raise Unavailable(reason)
        if adapter not in (None, 0, "high-performance"):
            raise Unavailable("Core ML picks the GPU itself")
        options = {
            "ModelFormat": "MLProgram",  # the default format computes in float16
            "MLComputeUnits": "CPUAndGPU",
            "RequireStaticInputShapes": "1",  # on an open size, Apple's compiler can abort the process
        }
        hardware = platform.platform()  # Core ML is part of the system
        plain = Setup(
            _PROVIDER,
            target=for_provider(self.name),
            provider_options=options,
            sizes="only fixed",
            compiles=True,
            lock=_LOCK,
            hardware=hardware,
        )
        return [plain, plain.but("untuned graph", target=GPU_FALLBACK)]

    def remedy_for_failure(self) -> Remedy:
        return ("update macOS",)
