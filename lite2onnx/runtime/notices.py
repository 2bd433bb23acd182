"""Warnings that point at the caller's own line, however deep in the library they arise."""

import sys
import warnings
from collections.abc import Hashable
from types import FrameType

_given: set[Hashable] = set()


def warn(message: str, category: type[Warning]) -> None:
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__name__", "").startswith("lite2onnx."):
        frame = frame.f_back
        level += 1
    warnings.warn(message, category, stacklevel=level)


def warn_once(cause: Hashable, message: str, category: type[Warning]) -> None:
    if cause not in _given:
        _given.add(cause)
        warn(message, category)
