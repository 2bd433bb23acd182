"""`FaceTracker`: from pictures to faces, with MediaPipe's numbers by default."""

from typing import Unpack

from lite2onnx.reader import BundleSource
from lite2onnx.tracking.face.geometry import Face
from lite2onnx.tracking.face.pipeline import FACES, LANDMARK_MODEL, FacePipeline
from lite2onnx.tracking.face.result import Faces
from lite2onnx.tracking.kind import Kind, usual_keywords
from lite2onnx.tracking.settings import TrackerOptions
from lite2onnx.tracking.tracker import Tracker

FACE = Kind(
    name="face",
    plural="faces",
    keywords=usual_keywords("face"),
    pipeline=FacePipeline,
    models=(FACES.model, LANDMARK_MODEL),
    record_fields=(
        *("id", "presence", "detection_score", "roi"),
        *("landmarks", "blendshapes", "transform", "raw_landmarks"),
    ),
)


class FaceTracker(Tracker[Face, Faces]):
    """Finds faces with a MediaPipe face landmarker bundle.

    `blendshapes` and the head's `transform` are computed if the bundle has what they need, unless turned off.
    The other keywords mean what they do for `HandTracker`.
    """

    __module__ = "lite2onnx"
    _kind = FACE
    subject = FACE.name

    def __init__(
        self,
        task: BundleSource,
        num_faces: int = 1,
        *,
        blendshapes: bool = True,
        transform: bool = True,
        min_face_detection_confidence: float = 0.5,
        min_face_presence_confidence: float = 0.5,
        min_tracking_confidence: float = 0.5,
        **options: Unpack[TrackerOptions],
    ) -> None:
        thresholds = min_face_detection_confidence, min_face_presence_confidence, min_tracking_confidence
        super().__init__(task, num_faces, thresholds, options, blendshapes=bool(blendshapes), transform=bool(transform))
