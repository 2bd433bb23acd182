"""`FaceTracker`: from pictures to faces, with MediaPipe's numbers by default."""

from typing import Unpack

from lite2onnx.options import positive
from lite2onnx.reader import BundleSource
from lite2onnx.tracking.face.geometry import Face
from lite2onnx.tracking.face.pipeline import FacePipeline
from lite2onnx.tracking.face.result import Faces
from lite2onnx.tracking.settings import Settings, Smoothing, fraction, smoother
from lite2onnx.tracking.tracker import Tracker
from lite2onnx.tracking.vision.networks import NetworkOptions, Networks


class FaceTracker(Tracker[Face, Faces]):
    """Finds faces with a MediaPipe face landmarker bundle.

    `blendshapes` and the head's `transform` are computed if the bundle has what they need, unless turned off.
    The other keywords mean what they do for `HandTracker`.
    """

    __module__ = "lite2onnx"
    subject = "face"
    _new_pipeline = FacePipeline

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
        detect_every: int = 1,
        smoothing: Smoothing = False,
        bgr: bool = False,
        mirrored: bool = False,
        **options: Unpack[NetworkOptions],
    ) -> None:
        settings = Settings(
            count=positive(num_faces, "num_faces"),
            min_detection=fraction(min_face_detection_confidence, "min_face_detection_confidence"),
            min_presence=fraction(min_face_presence_confidence, "min_face_presence_confidence"),
            max_overlap=fraction(min_tracking_confidence, "min_tracking_confidence"),
            detect_every=positive(detect_every, "detect_every"),
            smoother=smoother(smoothing),
            bgr=bool(bgr),
            mirrored=bool(mirrored),
        )
        networks = Networks.read(task, options)
        super().__init__(networks, settings, blendshapes=bool(blendshapes), transform=bool(transform))
