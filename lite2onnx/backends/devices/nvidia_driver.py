"""What NVIDIA's driver says of itself and its cards. ONNX Runtime finds out only by logging errors."""

import ctypes
import functools
from dataclasses import dataclass
from typing import TypeAlias

from lite2onnx.backends.installation import system
from lite2onnx.backends.locks import DriverLock

LOCK = DriverLock(concurrent=True)

NO_DEVICE = 100
NOT_INITIALIZED = 3
"""cuInit's errors. The second is what a child gets whose parent used CUDA before the fork."""
_CAPABILITY_MAJOR = 75
_CAPABILITY_MINOR = 76

Version: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class Card:
    name: str
    capability: Version | None


@dataclass(frozen=True)
class Driver:
    cuda: Version
    """The newest CUDA that it supports."""
    cards: tuple[Card, ...] = ()
    error: int = 0


@functools.cache
def find() -> Driver | None:
    try:
        library = ctypes.CDLL("nvcuda.dll" if system() == "win32" else "libcuda.so.1")
    except OSError:
        return None
    with LOCK.held():
        number = _ask(library, "cuDriverGetVersion")
        cuda = (number // 1000, number % 1000 // 10)
        if error := library.cuInit(0):
            return Driver(cuda, error=error)
        return Driver(cuda, tuple(_card(library, index) for index in range(_ask(library, "cuDeviceGetCount"))))


def _card(library: ctypes.CDLL, index: int) -> Card:
    device = _ask(library, "cuDeviceGet", index)
    name = ctypes.create_string_buffer(256)
    if hasattr(library, "cuDeviceGetName"):
        library.cuDeviceGetName(name, len(name), device)
    major = _ask(library, "cuDeviceGetAttribute", _CAPABILITY_MAJOR, device)
    minor = _ask(library, "cuDeviceGetAttribute", _CAPABILITY_MINOR, device)
    return Card(name.value.decode(errors="replace") or "NVIDIA GPU", (major, minor) if major else None)


def _ask(library: ctypes.CDLL, function: str, *arguments: int) -> int:
    """The number that the function writes to its first argument, or 0."""
    answer = ctypes.c_int(0)
    if hasattr(library, function):
        getattr(library, function)(ctypes.byref(answer), *arguments)
    return answer.value
