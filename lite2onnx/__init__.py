"""Translate TFLite models to ONNX, and run them on a device whose results have been checked.

The names in `__all__` are the public interface. Every submodule is private.
"""

import importlib
import logging
from typing import TYPE_CHECKING

from lite2onnx.errors import (
    CancelledError,
    DeviceError,
    InputError,
    InvalidModelError,
    LimitError,
    Lite2OnnxError,
    OutputError,
    UnsupportedError,
    VerificationError,
    VerificationWarning,
)
from lite2onnx.limits import Limits
from lite2onnx.version import __version__

if TYPE_CHECKING:
    from lite2onnx.conversion import convert
    from lite2onnx.runtime.reference import Reference

__all__ = [
    "CancelledError",
    "DeviceError",
    "InputError",
    "InvalidModelError",
    "LimitError",
    "Limits",
    "Lite2OnnxError",
    "OutputError",
    "Reference",
    "UnsupportedError",
    "VerificationError",
    "VerificationWarning",
    "__version__",
    "convert",
]

# Loaded on first use: importing onnx alone takes half a second.
_HOMES = {
    "convert": "conversion",
    "Reference": "runtime.reference",
}

logging.getLogger(__name__).addHandler(logging.NullHandler())

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
