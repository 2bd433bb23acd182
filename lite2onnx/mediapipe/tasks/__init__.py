"""`mp.tasks`: MediaPipe's newer classes, which take a model's file and give dataclasses."""

from lite2onnx.mediapipe.tasks import vision
from lite2onnx.mediapipe.tasks.options import BaseOptions

__all__ = ["BaseOptions", "vision"]
