"""Translate TFLite models to ONNX, and run them on a device whose results have been checked.

The names in `__all__` are the public interface. Every submodule but `mediapipe` is private.
"""

import importlib
import logging
from typing import TYPE_CHECKING

from lite2onnx import old_pickles
from lite2onnx.errors import (
    CancelledError,
    DeviceError,
    DeviceWarning,
    InputError,
    InternalError,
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
    from lite2onnx.conversion.quantizer import QuantizationReport
    from lite2onnx.files.saving import save
    from lite2onnx.footage.shoot.api import track_clip, track_clips
    from lite2onnx.footage.shoot.report import ClipReport
    from lite2onnx.model.interface import TensorInfo
    from lite2onnx.runtime.attempt import Attempt
    from lite2onnx.runtime.custom import register_operator
    from lite2onnx.runtime.interpreter.interface import Interpreter
    from lite2onnx.runtime.reference import Reference
    from lite2onnx.runtime.runner import Runner, Task
    from lite2onnx.runtime.verify import Report, verify
    from lite2onnx.summary import Summary, register_counting_rule, summarize
    from lite2onnx.tracking.face.result import Faces
    from lite2onnx.tracking.face.tracker import FaceTracker
    from lite2onnx.tracking.hands.result import Hands
    from lite2onnx.tracking.hands.tracker import HandTracker
    from lite2onnx.tracking.holistic.result import Holistic
    from lite2onnx.tracking.holistic.tracker import HolisticTracker
    from lite2onnx.tracking.pose.result import Poses
    from lite2onnx.tracking.pose.tracker import PoseTracker
    from lite2onnx.translate.builder import Builder, Value
    from lite2onnx.verification.verdict import Divergence

__all__ = [
    "Attempt",
    "Builder",
    "CancelledError",
    "ClipReport",
    "DeviceError",
    "DeviceWarning",
    "Divergence",
    "FaceTracker",
    "Faces",
    "HandTracker",
    "Hands",
    "Holistic",
    "HolisticTracker",
    "InputError",
    "InternalError",
    "Interpreter",
    "InvalidModelError",
    "LimitError",
    "Limits",
    "Lite2OnnxError",
    "OutputError",
    "PoseTracker",
    "Poses",
    "QuantizationReport",
    "Reference",
    "Report",
    "Runner",
    "Summary",
    "Task",
    "TensorInfo",
    "UnsupportedError",
    "Value",
    "VerificationError",
    "VerificationWarning",
    "__version__",
    "convert",
    "register_counting_rule",
    "register_operator",
    "save",
    "summarize",
    "track_clip",
    "track_clips",
    "verify",
]

# Loaded on first use: importing onnx alone takes half a second.
_HOMES = {
    "Attempt": "runtime.attempt",
    "Builder": "translate.builder",
    "ClipReport": "footage.shoot.report",
    "Divergence": "verification.verdict",
    "FaceTracker": "tracking.face.tracker",
    "Faces": "tracking.face.result",
    "HandTracker": "tracking.hands.tracker",
    "Hands": "tracking.hands.result",
    "Holistic": "tracking.holistic.result",
    "HolisticTracker": "tracking.holistic.tracker",
    "Interpreter": "runtime.interpreter.interface",
    "PoseTracker": "tracking.pose.tracker",
    "Poses": "tracking.pose.result",
    "Reference": "runtime.reference",
    "QuantizationReport": "conversion.quantizer",
    "Report": "runtime.verify",
    "Runner": "runtime.runner",
    "Summary": "summary",
    "Task": "runtime.runner",
    "TensorInfo": "model.interface",
    "Value": "translate.builder",
    "convert": "conversion",
    "register_counting_rule": "summary",
    "register_operator": "runtime.custom",
    "save": "files.saving",
    "summarize": "summary",
    "track_clip": "footage.shoot.api",
    "track_clips": "footage.shoot.api",
    "verify": "runtime.verify",
}

logging.getLogger(__name__).addHandler(logging.NullHandler())
old_pickles.install()

# A pickle names its class by module. The classes that are loaded on first use say so in their bodies.
for _name in __all__:
    if isinstance(_class := globals().get(_name), type):
        _class.__module__ = __name__

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
