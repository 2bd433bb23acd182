"""What CUDA and TensorRT share: NVIDIA's driver and libraries."""

import contextlib
import ctypes
import functools
import io
import logging

import onnxruntime as ort

from lite2onnx.backends import build
from lite2onnx.backends.device import Adapter, Unavailable
from lite2onnx.backends.installation import is_x64, switch_build, system

log = logging.getLogger(__name__)

REQUIREMENT = '"onnxruntime-gpu[cuda,cudnn]"'


def device_count() -> int:
    """Asks the driver, because ONNX Runtime finds out only by logging errors."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if system() == "win32" else "libcuda.so.1")
    except OSError:
        return 0
    count = ctypes.c_int(0)
    if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)):
        return 0
    return count.value


def prepare(provider: str, adapter: Adapter) -> int:
    """Load the libraries, and return CUDA's number for the card."""
    if not build.has_provider(provider):
        reason = "it is not installed; it needs the onnxruntime-gpu build, and lite2onnx's `cuda` extra"
        if is_x64() and system() in ("linux", "win32"):
            raise Unavailable(reason, *switch_build(REQUIREMENT))
        raise Unavailable(reason)
    count = device_count()
    if not count:
        advice = "with an NVIDIA GPU, install its driver until `nvidia-smi` lists it"
        raise Unavailable("no NVIDIA GPU or driver was found", advice)
    if adapter == "low-power":
        raise Unavailable("it takes an adapter's number, not 'low-power'")
    index = adapter if isinstance(adapter, int) else 0
    if index >= count:
        raise Unavailable(f"there is no adapter {index} among {count} NVIDIA GPUs")
    _preload()
    return index


@functools.cache
def _preload() -> None:
    with contextlib.redirect_stdout(io.StringIO()) as complaints:  # it prints instead of raising
        ort.preload_dlls()
    log.debug("preloading CUDA's libraries: %s", complaints.getvalue() or "done")
