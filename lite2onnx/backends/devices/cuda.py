"""NVIDIA GPUs, through cuDNN and cuBLAS."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import onnxruntime as ort

from lite2onnx.backends import build
from lite2onnx.backends.device import Adapter, Capture, Device, Setup, Unavailable
from lite2onnx.backends.devices import nvidia
from lite2onnx.backends.devices.nvidia_driver import LOCK
from lite2onnx.targets import GPU_FALLBACK, for_provider

_PROVIDER = "CUDAExecutionProvider"


class Cuda(Device):
    name = "cuda"
    pixel_layout = "nchw"

    def is_installed(self) -> bool:
        return build.has_provider(_PROVIDER)

    def find_gpu(self) -> str:
        return nvidia.find_gpu()

    def setups(self, adapter: Adapter) -> list[Setup]:
        index, hardware = nvidia.prepare(_PROVIDER, adapter)
        plain = plain_setup(index, hardware)
        return [*_with_capture_and_rival(plain, index), plain.but("untuned graph", target=GPU_FALLBACK)]

    def float16_setups(self, adapter: Adapter) -> list[Setup]:
        """Without TF32 the provider turns down every engine that uses tensor cores, whatever the type."""
        index, hardware = nvidia.prepare(_PROVIDER, adapter)
        on_tensor_cores = plain_setup(index, hardware).but("tensor cores", {"use_tf32": "1"})
        return [*_with_capture_and_rival(on_tensor_cores, index), *self.setups(adapter)]

    def explain_failure(self, adapter: Adapter) -> Unavailable | None:
        return nvidia.explain_failure(adapter)


def plain_setup(index: int, hardware: str) -> Setup:
    options = {"device_id": str(index), "use_tf32": "0", "cudnn_conv_algo_search": "HEURISTIC"}
    return Setup(_PROVIDER, target=for_provider("cuda"), provider_options=options, lock=LOCK, hardware=hardware)


def _with_capture_and_rival(plain: Setup, index: int) -> list[Setup]:
    # Neither option saves a call alone. Where cuDNN has no fused plan, the provider logs that and turns TF32 on.
    options = {"prefer_nhwc": "1", "fuse_conv_bias": "1"}
    channel_last = plain.but("channel-last with fused bias, TF32 allowed", options, logs_while_planning=True)
    plain = replace(plain, rival=channel_last)
    if not build.is_at_least(1, 32):  # a replay could read a Concat's sizes from memory that had been reused
        return [plain]
    return [replace(plain, capture=_capture(index)), plain]


def _capture(index: int) -> Capture:
    def allocate(session: Any, shape: Sequence[int | None], dtype: type) -> Any:
        return ort.OrtValue.ortvalue_from_shape_and_type(shape, dtype, "cuda", index)

    # The provider keeps a captured graph for each thread, and would capture again on a new one.
    return Capture({"enable_cuda_graph": "1"}, allocate, needs_own_thread=True)
