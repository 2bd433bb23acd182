"""`PoseTracker`: from pictures to bodies, with MediaPipe's numbers by default."""

from typing import Unpack

from lite2onnx.options import positive
from lite2onnx.reader import BundleSource
from lite2onnx.tracking.pose.geometry import Pose
from lite2onnx.tracking.pose.pipeline import PosePipeline
from lite2onnx.tracking.pose.result import Poses
from lite2onnx.tracking.settings import Settings, Smoothing, fraction, smoother
from lite2onnx.tracking.tracker import Tracker
from lite2onnx.tracking.vision.networks import NetworkOptions, Networks


class PoseTracker(Tracker[Pose, Poses]):
    """Finds bodies with a MediaPipe pose landmarker bundle, and with `masks` their segmentations.

    The other keywords mean what they do for `HandTracker`.
    """

    __module__ = "lite2onnx"
    subject = "pose"
    _new_pipeline = PosePipeline

    def __init__(
        self,
        task: BundleSource,
        num_poses: int = 1,
        *,
        masks: bool = False,
        min_pose_detection_confidence: float = 0.5,
        min_pose_presence_confidence: float = 0.5,
        min_tracking_confidence: float = 0.5,
        detect_every: int = 1,
        smoothing: Smoothing = False,
        bgr: bool = False,
        mirrored: bool = False,
        **options: Unpack[NetworkOptions],
    ) -> None:
        settings = Settings(
            count=positive(num_poses, "num_poses"),
            min_detection=fraction(min_pose_detection_confidence, "min_pose_detection_confidence"),
            min_presence=fraction(min_pose_presence_confidence, "min_pose_presence_confidence"),
            max_overlap=fraction(min_tracking_confidence, "min_tracking_confidence"),
            detect_every=positive(detect_every, "detect_every"),
            smoother=smoother(smoothing),
            bgr=bool(bgr),
            mirrored=bool(mirrored),
        )
        super().__init__(Networks.read(task, options), settings, masks=bool(masks))
