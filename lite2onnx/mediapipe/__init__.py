"""MediaPipe 0.10.21's interface, over lite2onnx's trackers.

    from lite2onnx import mediapipe as mp

`solutions` and `tasks` are MediaPipe's two families of classes. docs/migrating.md says what differs.
"""

from lite2onnx.mediapipe import imports, solutions, tasks
from lite2onnx.mediapipe.image import Image, ImageFormat
from lite2onnx.mediapipe.imports import install

__all__ = ["Image", "ImageFormat", "install", "solutions", "tasks"]
__version__ = "0.10.21"

imports.lay_out()
