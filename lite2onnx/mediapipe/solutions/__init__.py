"""`mp.solutions`: MediaPipe's older classes, which bring their own models and give protobuf messages."""

from lite2onnx.mediapipe.solutions import (
    drawing_styles,
    drawing_utils,
    face_detection,
    face_mesh,
    hands,
    holistic,
    pose,
    selfie_segmentation,
)

__all__ = [
    "drawing_styles",
    "drawing_utils",
    "face_detection",
    "face_mesh",
    "hands",
    "holistic",
    "pose",
    "selfie_segmentation",
]
