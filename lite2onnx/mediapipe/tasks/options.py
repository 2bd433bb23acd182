"""The options that several tasks share."""

import enum
import os
from dataclasses import dataclass

from lite2onnx.errors import InputError
from lite2onnx.mediapipe.environment import with_device
from lite2onnx.mediapipe.tasks.containers import Rect
from lite2onnx.tracking.vision.networks import NetworkOptions


@dataclass
class BaseOptions:
    class Delegate(enum.IntEnum):
        CPU = 0
        GPU = 1

    model_asset_path: str | os.PathLike[str] | None = None
    model_asset_buffer: bytes | None = None
    delegate: Delegate | None = None
    device: str | None = None
    """Not MediaPipe's: a device of `Runner`, which overrules LITE2ONNX_DEVICE and `delegate`."""

    def _source(self) -> str | os.PathLike[str] | bytes:
        if source := self.model_asset_buffer or self.model_asset_path:
            return source
        raise InputError("BaseOptions needs a model_asset_path or a model_asset_buffer")

    def _network_options(self) -> NetworkOptions:
        asked = "auto" if self.delegate is None else self.Delegate(self.delegate).name.lower()
        return with_device({"device": self.device} if self.device else {}, default=asked)


class VisionTaskRunningMode(enum.Enum):
    IMAGE = "IMAGE"
    VIDEO = "VIDEO"
    LIVE_STREAM = "LIVE_STREAM"


@dataclass
class ImageProcessingOptions:
    region_of_interest: Rect | None = None
    """As in MediaPipe, none of these tasks takes one."""
    rotation_degrees: int = 0
    """The clockwise turn that makes the picture upright. Results fit the picture as it was given."""


@dataclass
class ClassifierOptions:
    display_names_locale: str | None = None
    max_results: int | None = None
    score_threshold: float | None = None
    category_allowlist: list[str] | None = None
    category_denylist: list[str] | None = None
