"""What CUDA and TensorRT share: whether this card, this driver and this build of ONNX Runtime suit each other."""

import contextlib
import ctypes
import functools
import io
import logging

import onnxruntime as ort

from lite2onnx.backends import build
from lite2onnx.backends.device import Adapter, Remedy, Unavailable, adapter_number, check_not_forked
from lite2onnx.backends.devices import linux, nvidia_driver
from lite2onnx.backends.devices.nvidia_driver import LOCK, Card, Driver, Version
from lite2onnx.backends.installation import is_x64, pip, switch_build, system
from lite2onnx.backends.locks import FORK_ADVICE

log = logging.getLogger(__name__)

_CUDA_13 = '"onnxruntime-gpu[cuda,cudnn]"'
_CUDA_12 = '"onnxruntime-gpu[cuda,cudnn]<1.27"'
_OLD_CUDNN = '"nvidia-cudnn-cu12<9.11"'

_OLDEST_FOR_CUDA_13 = (7, 5)
_MACHINE_CODE = {
    ("linux", 13): (75, 80, 86, 89, 90, 120),
    ("win32", 13): (75, 80, 86, 89, 120),
    ("linux", 12): (60, 70, 75, 80, 86, 90),
    ("win32", 12): (52, 61, 75, 86, 89),
}
"""The compute capabilities in the x64 wheels of 1.32 and 1.26. Each also serves the later cards of its generation."""
_PTX = {12: (9, 0)}
"""By CUDA's version, the capability from which the driver can compile the wheel's code for any card."""
_OLDEST_DRIVER = {12: 525, 13: 580}


def find_gpu() -> str:
    driver = nvidia_driver.find()
    if driver and driver.cards:
        return driver.cards[0].name
    if driver and driver.error in (0, nvidia_driver.NO_DEVICE):  # none, or hidden on purpose
        return ""
    is_shown = linux.NVIDIA in linux.gpu_vendors()
    return "NVIDIA GPU" if is_shown or (driver and driver.error == nvidia_driver.NOT_INITIALIZED) else ""


def prepare(provider: str, adapter: Adapter) -> tuple[int, str]:
    """Load the libraries. Returns CUDA's number for the card, and a description of it and the driver."""
    driver = _working_driver()
    index = adapter_number(adapter, len(driver.cards), "NVIDIA GPUs")
    card = driver.cards[index]
    if not build.has_provider(provider):
        raise Unavailable(f"{build.description()} has no CUDA for the {card.name}", *_installation(card, driver))
    cuda = build.cuda_major()
    if card.capability and cuda >= 13 and card.capability < _OLDEST_FOR_CUDA_13:
        raise _no_code_for(card, driver)
    if driver.cuda[0] < cuda:
        reason = f"the driver supports CUDA {_dotted(driver.cuda)}, and {build.description()} needs CUDA {cuda}"
        raise Unavailable(reason, *_for_old_driver(card, driver))
    check_not_forked(LOCK)
    with LOCK.held():
        _preload()
    return index, f"{card.name}, driver for CUDA {_dotted(driver.cuda)}"


def explain_failure(adapter: Adapter) -> Unavailable | None:
    """The card is blamed only after a failure, since a build from source may differ from the wheels."""
    driver = _working_driver()
    card = driver.cards[adapter_number(adapter, len(driver.cards), "NVIDIA GPUs")]
    if not _has_code_for(card, build.cuda_major()):
        return _no_code_for(card, driver)
    if missing := [name for name in _libraries() if not can_load(name)]:
        reason = f"NVIDIA's libraries are missing ({', '.join(missing)}); lite2onnx's `cuda` extra brings them"
        return Unavailable(reason, *_for_missing_libraries(card))
    return None


def can_load(library: str) -> bool:
    try:
        with LOCK.held():
            ctypes.CDLL(library, winmode=0)  # Windows searches PATH only in this mode
    except OSError:
        return False
    return True


def _working_driver() -> Driver:
    driver = nvidia_driver.find()
    if driver and driver.cards:
        return driver
    if not find_gpu():
        raise Unavailable("no NVIDIA GPU or driver was found")
    if driver is None:
        raise Unavailable("NVIDIA's driver is not installed", "install it, until `nvidia-smi` lists the GPU")
    if driver.error == nvidia_driver.NOT_INITIALIZED:
        raise Unavailable("CUDA does not start, as when it was used before this process was forked", FORK_ADVICE)
    advice = "restart if the driver was just updated; else install it again, until `nvidia-smi` lists the GPU"
    raise Unavailable(f"NVIDIA's driver does not start (error {driver.error})", advice)


def _has_code_for(card: Card, cuda: int) -> bool:
    compiled = _MACHINE_CODE.get((system(), cuda))
    if card.capability is None or compiled is None or not is_x64():
        return True
    major, minor = card.capability
    has_machine_code = any(code // 10 == major and code % 10 <= minor for code in compiled)
    return has_machine_code or (cuda in _PTX and card.capability >= _PTX[cuda])


def _no_code_for(card: Card, driver: Driver) -> Unavailable:
    capability = _dotted(card.capability or (0, 0))
    reason = f"{build.description()} has no code for the {card.name}, of compute capability {capability}"
    return Unavailable(reason, *_installation(card, driver))


def _installation(card: Card, driver: Driver) -> Remedy:
    """The steps to a build that suits both the card and the driver."""
    if linux.is_jetson():
        return _for_jetson(driver)
    suitable = [cuda for cuda in (13, 12) if _has_code_for(card, cuda)]
    if not suitable:
        if system() == "win32":
            return ("no CUDA build runs on it; DirectML does", *switch_build("onnxruntime-directml"))
        return ("no CUDA build runs on it; WebGPU may", pip("install onnxruntime-ep-webgpu"))
    supported = [cuda for cuda in suitable if cuda <= driver.cuda[0]]
    if not supported:
        return (_update_driver(suitable[0]), *switch_build(_requirement(card, suitable[0])))
    return switch_build(_requirement(card, supported[0]))


def _for_old_driver(card: Card, driver: Driver) -> Remedy:
    if linux.is_jetson():
        return _for_jetson(driver)
    update = _update_driver(build.cuda_major())
    if driver.cuda[0] == 12 and _has_code_for(card, 12):
        return (f"{update}; or keep it, and take the last build for CUDA 12", *switch_build(_requirement(card, 12)))
    return (update,)


def _for_jetson(driver: Driver) -> Remedy:
    """Its driver and libraries come with JetPack, and are not replaced one by one."""
    if driver.cuda[0] >= 13:
        return switch_build("onnxruntime-gpu")
    return ("move to a JetPack with CUDA 13, or install NVIDIA's onnxruntime-gpu for this one, 1.24.4 or later",)


def _for_missing_libraries(card: Card) -> Remedy:
    if linux.is_jetson():
        return ("sudo apt install nvidia-jetpack",)
    return (pip(f"install {_requirement(card, build.cuda_major())}"),)


def _requirement(card: Card, cuda: int) -> str:
    if cuda >= 13:
        return _CUDA_13
    if card.capability and card.capability < _OLDEST_FOR_CUDA_13:
        return f"{_CUDA_12} {_OLD_CUDNN}"
    return _CUDA_12


def _update_driver(cuda: int) -> str:
    if cuda in _OLDEST_DRIVER:
        return f"update NVIDIA's driver to {_OLDEST_DRIVER[cuda]} or later"
    return f"update NVIDIA's driver to one for CUDA {cuda}"


def _libraries() -> list[str]:
    cuda = build.cuda_major()
    if system() == "win32":
        return [f"cudart64_{cuda}.dll", f"cublas64_{cuda}.dll", "cudnn64_9.dll"]
    return [f"libcudart.so.{cuda}", f"libcublas.so.{cuda}", "libcudnn.so.9"]


def _dotted(version: Version) -> str:
    return ".".join(map(str, version))


@functools.cache
def _preload() -> None:
    with contextlib.redirect_stdout(io.StringIO()) as complaints:  # it prints instead of raising
        ort.preload_dlls()
    log.debug("preloading CUDA's libraries: %s", complaints.getvalue() or "done")
