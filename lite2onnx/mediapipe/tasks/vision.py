"""`mp.tasks.vision`."""

# ruff: noqa: F401
# mypy: implicit-reexport
from lite2onnx.mediapipe.tasks.face import (
    FaceDetector,
    FaceDetectorOptions,
    FaceDetectorResult,
    FaceLandmarker,
    FaceLandmarkerOptions,
    FaceLandmarkerResult,
    FaceLandmarksConnections,
)
from lite2onnx.mediapipe.tasks.hands import (
    GestureRecognizer,
    GestureRecognizerOptions,
    GestureRecognizerResult,
    HandLandmarker,
    HandLandmarkerOptions,
    HandLandmarkerResult,
    HandLandmarksConnections,
)
from lite2onnx.mediapipe.tasks.holistic import HolisticLandmarker, HolisticLandmarkerOptions, HolisticLandmarkerResult
from lite2onnx.mediapipe.tasks.options import ImageProcessingOptions, VisionTaskRunningMode
from lite2onnx.mediapipe.tasks.pose import (
    PoseLandmarker,
    PoseLandmarkerOptions,
    PoseLandmarkerResult,
    PoseLandmarksConnections,
)

RunningMode = VisionTaskRunningMode
