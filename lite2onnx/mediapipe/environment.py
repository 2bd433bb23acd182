"""What code that was written for MediaPipe cannot say or bring: the device, and OpenCV."""

import os
from typing import Any

from lite2onnx.errors import Lite2OnnxError
from lite2onnx.tracking.vision import crop
from lite2onnx.tracking.vision.networks import NetworkOptions


def with_device(options: NetworkOptions, default: str = "auto") -> NetworkOptions:
    """A `device` keyword comes first, then LITE2ONNX_DEVICE, then the default."""
    return {"device": os.environ.get("LITE2ONNX_DEVICE") or default, **options}


def require_opencv(purpose: str) -> Any:
    if not (cv2 := crop.opencv()):
        raise Lite2OnnxError(f"{purpose} needs OpenCV: pip install opencv-python")
    return cv2
