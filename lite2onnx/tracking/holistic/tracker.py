"""`HolisticTracker`: from pictures to one person's body, face and hands, with MediaPipe's numbers by default."""

from collections.abc import Sequence
from typing import Unpack

from numpy.typing import ArrayLike

from lite2onnx.errors import InputError
from lite2onnx.options import positive
from lite2onnx.reader import BundleSource
from lite2onnx.tracking.holistic.geometry import Person
from lite2onnx.tracking.holistic.pipeline import HolisticPipeline
from lite2onnx.tracking.holistic.result import Holistic
from lite2onnx.tracking.settings import Settings, Smoothing, fraction, smoother
from lite2onnx.tracking.tracker import Tracker
from lite2onnx.tracking.tracks import Candidate
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import NetworkOptions, Networks
from lite2onnx.tracking.vision.regions import as_regions


class HolisticTracker(Tracker[Person, Holistic]):
    """Finds one body, and from it the face and the hands, however small they are in the frame.

    `task` is a MediaPipe holistic landmarker bundle, or a list of a pose, a face and a hand bundle. The thresholds are
    MediaPipe's. The other keywords mean what they do for `PoseTracker` and `FaceTracker`; `rois` holds the body's.
    """

    __module__ = "lite2onnx"
    subject = "holistic"
    _new_pipeline = HolisticPipeline

    def __init__(
        self,
        task: BundleSource | Sequence[BundleSource],
        *,
        masks: bool = False,
        blendshapes: bool = True,
        transform: bool = True,
        min_pose_detection_confidence: float = 0.5,
        min_pose_landmarks_confidence: float = 0.5,
        min_face_detection_confidence: float = 0.5,
        min_face_landmarks_confidence: float = 0.5,
        min_hand_landmarks_confidence: float = 0.5,
        detect_every: int = 1,
        smoothing: Smoothing = False,
        bgr: bool = False,
        mirrored: bool = False,
        **options: Unpack[NetworkOptions],
    ) -> None:
        settings = Settings(
            count=1,
            min_detection=fraction(min_pose_detection_confidence, "min_pose_detection_confidence"),
            min_presence=fraction(min_pose_landmarks_confidence, "min_pose_landmarks_confidence"),
            max_overlap=1.0,  # there is never a second region
            detect_every=positive(detect_every, "detect_every"),
            smoother=smoother(smoothing),
            bgr=bool(bgr),
            mirrored=bool(mirrored),
        )
        features = {
            "masks": bool(masks),
            "blendshapes": bool(blendshapes),
            "transform": bool(transform),
            "min_face_detection": fraction(min_face_detection_confidence, "min_face_detection_confidence"),
            "min_face_presence": fraction(min_face_landmarks_confidence, "min_face_landmarks_confidence"),
            "min_hand_presence": fraction(min_hand_landmarks_confidence, "min_hand_landmarks_confidence"),
        }
        super().__init__(Networks.read(task, options), settings, **features)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.device}>"

    def _given(self, rois: ArrayLike, frame: Frame) -> list[Candidate[Person]]:
        if (count := len(as_regions(rois))) > 1:
            raise InputError(f"a HolisticTracker follows one person, but rois has {count} rows")
        return super()._given(rois, frame)
