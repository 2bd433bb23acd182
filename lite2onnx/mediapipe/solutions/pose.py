"""`mp.solutions.pose`."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from lite2onnx.mediapipe.formats import LandmarkList, NormalizedLandmarkList, landmark_list
from lite2onnx.mediapipe.landmarks import POSE_CONNECTIONS, PoseLandmark
from lite2onnx.mediapipe.solutions.pipelines import REGION_OVERLAP, BodyTracker
from lite2onnx.mediapipe.solutions.solution import TrackingSolution, bundle_of, chosen, tracker_options
from lite2onnx.tracking.pipeline import R
from lite2onnx.tracking.pose.masks import blended
from lite2onnx.tracking.pose.result import Poses
from lite2onnx.tracking.tracker import Tracker
from lite2onnx.tracking.vision.networks import NetworkOptions
from lite2onnx.tracking.vision.regions import Floats

__all__ = ["POSE_CONNECTIONS", "Pose", "PoseLandmark"]


class BodySolution(TrackingSolution[R]):
    """The outputs that `Pose` and `Holistic` share."""

    def __init__(self, tracker: Tracker[Any, R], static_image_mode: bool, smooth_segmentation: bool) -> None:
        super().__init__(tracker, static_image_mode)
        self._blends_masks = smooth_segmentation and not static_image_mode
        self._last_mask: Floats | None = None

    def reset(self) -> None:
        super().reset()
        self._last_mask = None

    def _body_outputs(self, poses: Poses) -> dict[str, Any]:
        if not poses:
            return dict.fromkeys(("pose_landmarks", "pose_world_landmarks", "segmentation_mask"))
        return {
            "pose_landmarks": landmark_list(NormalizedLandmarkList, poses.landmarks[0], poses.visibility[0]),
            "pose_world_landmarks": landmark_list(LandmarkList, poses.world[0], poses.visibility[0]),
            "segmentation_mask": None if poses.masks is None else self._mask(poses.masks[0]),
        }

    def _mask(self, mask: Floats) -> Floats:
        if self._blends_masks and self._last_mask is not None and self._last_mask.shape == mask.shape:
            mask = blended(mask, self._last_mask)
        mask.flags.writeable = False  # as in MediaPipe: the next frame reads it
        self._last_mask = mask
        return mask


def body_models(model_complexity: int) -> dict[str, str]:
    size = chosen(("lite", "full", "heavy"), model_complexity, "model_complexity")
    return {
        "pose_detector": "pose_detection/pose_detection",
        "pose_landmarks_detector": f"pose_landmark/pose_landmark_{size}",
    }


class Pose(BodySolution[Poses]):
    def __init__(
        self,
        static_image_mode: bool = False,
        model_complexity: int = 1,
        smooth_landmarks: bool = True,
        enable_segmentation: bool = False,
        smooth_segmentation: bool = True,
        min_detection_confidence: float = 0.5,
        min_tracking_confidence: float = 0.5,
        **options: Unpack[NetworkOptions],
    ) -> None:
        tracker = BodyTracker(
            bundle_of(**body_models(model_complexity)),
            count=1,
            thresholds=(min_detection_confidence, min_tracking_confidence, REGION_OVERLAP),
            options=tracker_options(options, smoothing=smooth_landmarks),
            masks=bool(enable_segmentation),
        )
        super().__init__(tracker, static_image_mode, smooth_segmentation)

    def _outputs(self, image: NDArray[np.uint8]) -> dict[str, Any]:
        return self._body_outputs(self._find(image))
