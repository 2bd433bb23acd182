"""`PoseTracker`: from pictures to bodies, with MediaPipe's numbers by default."""

from typing import Unpack

from lite2onnx.reader import BundleSource
from lite2onnx.tracking.kind import Kind, usual_keywords
from lite2onnx.tracking.pose.geometry import Pose
from lite2onnx.tracking.pose.pipeline import BODIES, LANDMARK_MODEL, PosePipeline
from lite2onnx.tracking.pose.result import Poses
from lite2onnx.tracking.settings import TrackerOptions
from lite2onnx.tracking.tracker import Tracker

POSE = Kind(
    name="pose",
    plural="poses",
    keywords=usual_keywords("pose"),
    pipeline=PosePipeline,
    models=(BODIES.model, LANDMARK_MODEL),
    record_fields=(
        *("id", "score", "detection_score", "roi", "landmarks", "world", "visibility", "presence"),
        *("raw_landmarks", "raw_world"),
    ),
)


class PoseTracker(Tracker[Pose, Poses]):
    """Finds bodies with a MediaPipe pose landmarker bundle, and with `masks` their segmentations.

    The other keywords mean what they do for `HandTracker`.
    """

    __module__ = "lite2onnx"
    _kind = POSE
    subject = POSE.name

    def __init__(
        self,
        task: BundleSource,
        num_poses: int = 1,
        *,
        masks: bool = False,
        min_pose_detection_confidence: float = 0.5,
        min_pose_presence_confidence: float = 0.5,
        min_tracking_confidence: float = 0.5,
        **options: Unpack[TrackerOptions],
    ) -> None:
        thresholds = min_pose_detection_confidence, min_pose_presence_confidence, min_tracking_confidence
        super().__init__(task, num_poses, thresholds, options, masks=bool(masks))
