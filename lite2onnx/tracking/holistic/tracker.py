"""`HolisticTracker`: from pictures to one person's body, face and hands, with MediaPipe's numbers by default."""

from collections.abc import Sequence
from typing import Unpack

from lite2onnx.reader import BundleSource
from lite2onnx.tracking.face.tracker import FACE
from lite2onnx.tracking.hands.tracker import HAND
from lite2onnx.tracking.holistic.geometry import Person
from lite2onnx.tracking.holistic.pipeline import HolisticPipeline
from lite2onnx.tracking.holistic.result import Holistic
from lite2onnx.tracking.kind import Kind
from lite2onnx.tracking.pose.tracker import POSE
from lite2onnx.tracking.settings import Smoothing, TrackerOptions, fraction
from lite2onnx.tracking.tracker import Tracker

PERSON = Kind(
    name="holistic",
    plural="people",
    pipeline=HolisticPipeline,
    models=(*POSE.models, *FACE.models, HAND.models[-1]),
    keywords={
        "min_detection": ("min_pose_detection_confidence", "min_face_detection_confidence"),
        "min_presence": tuple(f"min_{part}_landmarks_confidence" for part in ("pose", "face", "hand")),
    },
    record_fields=("id",),
    parts={"pose": POSE, "face": FACE, "left_hand": HAND, "right_hand": HAND},
)


class HolisticTracker(Tracker[Person, Holistic]):
    """Finds one body, and from it the face and the hands, however small they are in the frame.

    `task` is a MediaPipe holistic landmarker bundle, or a list of a pose, a face and a hand bundle. The thresholds are
    MediaPipe's. The other keywords mean what they do for `PoseTracker` and `FaceTracker`; `rois` holds the body's.
    `smoothing` is the body's too, as in MediaPipe, and `part_smoothing` that of the face and the hands.
    """

    __module__ = "lite2onnx"
    _kind = PERSON
    subject = PERSON.name
    _pipeline: HolisticPipeline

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
        part_smoothing: Smoothing = False,
        **options: Unpack[TrackerOptions],
    ) -> None:
        super().__init__(
            task,
            count=1,
            thresholds=(min_pose_detection_confidence, min_pose_landmarks_confidence, 1.0),  # nothing can overlap
            options=options,
            masks=bool(masks),
            blendshapes=bool(blendshapes),
            transform=bool(transform),
            part_smoothing=part_smoothing,
            min_face_detection=fraction(min_face_detection_confidence, "min_face_detection_confidence"),
            min_face_presence=fraction(min_face_landmarks_confidence, "min_face_landmarks_confidence"),
            min_hand_presence=fraction(min_hand_landmarks_confidence, "min_hand_landmarks_confidence"),
        )
