"""NVIDIA GPUs, through cuDNN and cuBLAS."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import onnxruntime as ort

from lite2onnx.backends import build, nvidia
from lite2onnx.backends.device import Adapter, Capture, Device, Remedy, Setup
from lite2onnx.backends.installation import pip

_PROVIDER = "CUDAExecutionProvider"


class Cuda(Device):
    name = "cuda"

    def is_installed(self) -> bool:
        return build.has_provider(_PROVIDER)

    def setups(self, adapter: Adapter) -> list[Setup]:
        index = nvidia.prepare(_PROVIDER, adapter)
        options = {"device_id": str(index), "use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
        plain = Setup(_PROVIDER, provider_options=options)
        if not build.is_at_least(1, 32):  # a replay could read a Concat's sizes from memory that had been reused
            return [plain]
        return [replace(plain, capture=_capture(index)), plain]

    def remedy_for_failure(self) -> Remedy:
        return (pip(f"install {nvidia.REQUIREMENT}"),)


def _capture(index: int) -> Capture:
    def allocate(session: Any, shape: Sequence[int | None], dtype: type) -> Any:
        return ort.OrtValue.ortvalue_from_shape_and_type(shape, dtype, "cuda", index)

    # The provider keeps a captured graph for each thread, and would capture again on a new one.
    return Capture({"enable_cuda_graph": "1"}, allocate, needs_own_thread=True)
