"""`FaceLandmarker` and `FaceDetector`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lite2onnx.errors import InvalidModelError
from lite2onnx.mediapipe import landmarks
from lite2onnx.mediapipe.image import Image
from lite2onnx.mediapipe.landmarks import Blendshapes  # noqa: F401
from lite2onnx.mediapipe.tasks import containers
from lite2onnx.mediapipe.tasks.containers import BoundingBox, Category, NormalizedKeypoint, NormalizedLandmark
from lite2onnx.mediapipe.tasks.options import BaseOptions, VisionTaskRunningMode
from lite2onnx.mediapipe.tasks.task import TrackingTask, VisionTask, connections
from lite2onnx.reader import read_bytes
from lite2onnx.reader.bundle import Bundle
from lite2onnx.tracking.face.pipeline import FACES
from lite2onnx.tracking.face.result import Faces
from lite2onnx.tracking.face.tracker import FaceTracker
from lite2onnx.tracking.settings import fraction
from lite2onnx.tracking.vision.detection import Detection, Detector
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import Networks
from lite2onnx.tracking.vision.regions import bounds

FaceDetectorResult = containers.DetectionResult


class FaceLandmarksConnections:
    Connection = containers.Connection
    FACE_LANDMARKS_LIPS = connections(landmarks.LIPS)
    FACE_LANDMARKS_LEFT_EYE = connections(landmarks.LEFT_EYE)
    FACE_LANDMARKS_LEFT_EYEBROW = connections(landmarks.LEFT_EYEBROW)
    FACE_LANDMARKS_LEFT_IRIS = connections(landmarks.LEFT_IRIS)
    FACE_LANDMARKS_RIGHT_EYE = connections(landmarks.RIGHT_EYE)
    FACE_LANDMARKS_RIGHT_EYEBROW = connections(landmarks.RIGHT_EYEBROW)
    FACE_LANDMARKS_RIGHT_IRIS = connections(landmarks.RIGHT_IRIS)
    FACE_LANDMARKS_FACE_OVAL = connections(landmarks.FACE_OVAL)
    FACE_LANDMARKS_CONTOURS = connections(landmarks.CONTOURS)
    FACE_LANDMARKS_TESSELATION = connections(landmarks.TRIANGLE_SIDES)


@dataclass
class FaceLandmarkerResult:
    face_landmarks: list[list[NormalizedLandmark]]
    face_blendshapes: list[list[Category]]
    facial_transformation_matrixes: list[NDArray[np.float64]]


@dataclass
class FaceLandmarkerOptions:
    base_options: BaseOptions
    running_mode: VisionTaskRunningMode = VisionTaskRunningMode.IMAGE
    num_faces: int = 1
    min_face_detection_confidence: float = 0.5
    min_face_presence_confidence: float = 0.5
    min_tracking_confidence: float = 0.5
    output_face_blendshapes: bool = False
    output_facial_transformation_matrixes: bool = False
    result_callback: Callable[[FaceLandmarkerResult, Image, int], None] | None = None


class FaceLandmarker(TrackingTask[FaceLandmarkerResult, Faces]):
    _options_type = FaceLandmarkerOptions

    def _open(self, options: FaceLandmarkerOptions) -> None:
        tracker = FaceTracker(
            options.base_options._source(),
            options.num_faces,
            blendshapes=options.output_face_blendshapes,
            transform=options.output_facial_transformation_matrixes,
            min_face_detection_confidence=options.min_face_detection_confidence,
            min_face_presence_confidence=options.min_face_presence_confidence,
            min_tracking_confidence=options.min_tracking_confidence,
            smoothing=options.num_faces == 1,
            **options.base_options._network_options(),
        )
        self._adopt(tracker)
        empty = tracker._empty_result()
        require_output(options, "output_face_blendshapes", empty.blendshapes)
        require_output(options, "output_facial_transformation_matrixes", empty.transform)

    def _result(self, pixels: NDArray[Any], seconds: float | None) -> FaceLandmarkerResult:
        return face_result(self._find(pixels, seconds))


def require_output(options: Any, keyword: str, array: object) -> None:
    if getattr(options, keyword) and array is None:
        raise InvalidModelError(f"the bundle lacks what {keyword} needs")


def face_result(faces: Faces) -> FaceLandmarkerResult:
    def named(scores: NDArray[np.float32]) -> list[Category]:
        return [Category(index, scores.item(index), "", name) for index, name in enumerate(faces.blendshape_names)]

    return FaceLandmarkerResult(
        face_landmarks=NormalizedLandmark._lists(faces.landmarks),
        face_blendshapes=[] if faces.blendshapes is None else list(map(named, faces.blendshapes)),
        facial_transformation_matrixes=[] if faces.transform is None else list(faces.transform.astype(np.float64)),
    )


@dataclass
class FaceDetectorOptions:
    base_options: BaseOptions
    running_mode: VisionTaskRunningMode = VisionTaskRunningMode.IMAGE
    min_detection_confidence: float = 0.5
    min_suppression_threshold: float = 0.3
    result_callback: Callable[[FaceDetectorResult, Image, int], None] | None = None


class FaceDetector(VisionTask[FaceDetectorResult]):
    _options_type = FaceDetectorOptions

    def _open(self, options: FaceDetectorOptions) -> None:
        min_score = fraction(options.min_detection_confidence, "min_detection_confidence")
        max_overlap = fraction(options.min_suppression_threshold, "min_suppression_threshold")
        models = Bundle({FACES.model: read_bytes(options.base_options._source())}, {})
        self._networks = Networks(models, options.base_options._network_options())
        self._detector = Detector(self._networks, FACES, min_score)
        self._detector.adjust(max_overlap=max_overlap)

    def _result(self, pixels: NDArray[Any], seconds: float | None) -> FaceDetectorResult:
        frame = Frame(pixels)
        return FaceDetectorResult([_detection(face, frame) for face in self._detector.detect(frame)])


def _detection(face: Detection, frame: Frame) -> containers.Detection:
    """As in MediaPipe, the box's corner and its size are each cut to whole pixels within the picture's size."""
    low, high = bounds(face.box)
    box = np.clip([low, high - low], 0, frame.size).astype(int)
    keypoints = [NormalizedKeypoint(x, y, "", 0.0) for x, y in (face.keypoints / frame.size).tolist()]
    return containers.Detection(BoundingBox(*box.ravel().tolist()), [Category(0, face.score)], keypoints)
