"""NVIDIA GPUs, through TensorRT."""

import contextlib
import importlib

from lite2onnx.backends import build
from lite2onnx.backends.device import Adapter, Device, Setup, Unavailable
from lite2onnx.backends.devices import cuda, nvidia
from lite2onnx.backends.installation import pip, system
from lite2onnx.targets import for_provider

_PROVIDER = "TensorrtExecutionProvider"
_VERSION = 10
"""The one that ONNX Runtime links. PyPI's default is newer."""


class TensorRT(Device):
    name = "tensorrt"
    on_request_only = True  # it builds an engine each time, which can take minutes

    def is_installed(self) -> bool:
        return build.has_provider(_PROVIDER)

    def find_gpu(self) -> str:
        return nvidia.find_gpu()

    def setups(self, adapter: Adapter) -> list[Setup]:
        index, hardware = nvidia.prepare(_PROVIDER, adapter)
        with contextlib.suppress(ImportError, OSError):
            importlib.import_module("tensorrt_libs")  # pip's TensorRT loads its libraries on import
        rest = cuda.plain_setup(index, hardware)
        # No engine cache: its key leaves out the weights.
        setup = Setup(
            _PROVIDER,
            target=for_provider(self.name),
            provider_options={"device_id": str(index)},
            second=rest,
            lock=rest.lock,
            hardware=hardware,
        )
        return [setup]

    def explain_failure(self, adapter: Adapter) -> Unavailable | None:
        if cause := nvidia.explain_failure(adapter):
            return cause
        if nvidia.can_load(_library(_VERSION)):
            return None
        reason = f"TensorRT {_VERSION} is not installed"
        if nvidia.can_load(_library(_VERSION + 1)):
            reason = f"TensorRT {_VERSION + 1} is installed, and {build.description()} needs version {_VERSION}"
        return Unavailable(reason, pip(f'install "tensorrt-cu{build.cuda_major()}=={_VERSION}.*"'))


def _library(version: int) -> str:
    return f"nvinfer_{version}.dll" if system() == "win32" else f"libnvinfer.so.{version}"
