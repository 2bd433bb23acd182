"""`PoseLandmarker`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from lite2onnx.mediapipe import landmarks
from lite2onnx.mediapipe.image import Image, ImageFormat
from lite2onnx.mediapipe.tasks import containers
from lite2onnx.mediapipe.tasks.containers import Landmark, NormalizedLandmark
from lite2onnx.mediapipe.tasks.options import BaseOptions, VisionTaskRunningMode
from lite2onnx.mediapipe.tasks.task import TrackingTask, connections
from lite2onnx.tracking.pose.result import Poses
from lite2onnx.tracking.pose.tracker import PoseTracker


class PoseLandmarksConnections:
    Connection = containers.Connection
    POSE_LANDMARKS = connections(landmarks.BODY)


@dataclass
class PoseLandmarkerResult:
    pose_landmarks: list[list[NormalizedLandmark]]
    pose_world_landmarks: list[list[Landmark]]
    segmentation_masks: list[Image] | None = None


@dataclass
class PoseLandmarkerOptions:
    base_options: BaseOptions
    running_mode: VisionTaskRunningMode = VisionTaskRunningMode.IMAGE
    num_poses: int = 1
    min_pose_detection_confidence: float = 0.5
    min_pose_presence_confidence: float = 0.5
    min_tracking_confidence: float = 0.5
    output_segmentation_masks: bool = False
    result_callback: Callable[[PoseLandmarkerResult, Image, int], None] | None = None


class PoseLandmarker(TrackingTask[PoseLandmarkerResult, Poses]):
    _options_type = PoseLandmarkerOptions

    def _open(self, options: PoseLandmarkerOptions) -> None:
        tracker = PoseTracker(
            options.base_options._source(),
            options.num_poses,
            masks=options.output_segmentation_masks,
            min_pose_detection_confidence=options.min_pose_detection_confidence,
            min_pose_presence_confidence=options.min_pose_presence_confidence,
            min_tracking_confidence=options.min_tracking_confidence,
            smoothing=options.num_poses == 1,
            **options.base_options._network_options(),
        )
        self._adopt(tracker)

    def _result(self, pixels: NDArray[Any], seconds: float | None) -> PoseLandmarkerResult:
        return pose_result(self._find(pixels, seconds))


def pose_result(poses: Poses) -> PoseLandmarkerResult:
    masks = [] if poses.masks is None else [Image(ImageFormat.VEC32F1, mask) for mask in poses.masks]
    return PoseLandmarkerResult(
        pose_landmarks=NormalizedLandmark._lists(poses.landmarks, poses.visibility, poses.presence),
        pose_world_landmarks=Landmark._lists(poses.world, poses.visibility, poses.presence),
        segmentation_masks=masks or None,
    )
