"""`mp.solutions.hands`."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from lite2onnx.mediapipe.formats import ClassificationList, LandmarkList, NormalizedLandmarkList, landmark_list
from lite2onnx.mediapipe.landmarks import HAND_CONNECTIONS, HandLandmark
from lite2onnx.mediapipe.solutions.pipelines import REGION_OVERLAP, HandsTracker
from lite2onnx.mediapipe.solutions.solution import TrackingSolution, bundle_of, chosen, tracker_options
from lite2onnx.tracking.hands import result
from lite2onnx.tracking.vision.networks import NetworkOptions

__all__ = ["HAND_CONNECTIONS", "HandLandmark", "Hands"]


class Hands(TrackingSolution[result.Hands]):
    """Takes every picture for a mirror image, so its "Left" is the "Right" of `HandTracker` and of Tasks."""

    def __init__(
        self,
        static_image_mode: bool = False,
        max_num_hands: int = 2,
        model_complexity: int = 1,
        min_detection_confidence: float = 0.5,
        min_tracking_confidence: float = 0.5,
        **options: Unpack[NetworkOptions],
    ) -> None:
        size = chosen(("lite", "full"), model_complexity, "model_complexity")
        models = bundle_of(
            hand_detector=f"palm_detection/palm_detection_{size}",
            hand_landmarks_detector=f"hand_landmark/hand_landmark_{size}",
        )
        thresholds = min_detection_confidence, min_tracking_confidence, REGION_OVERLAP
        tracker = HandsTracker(models, max_num_hands, thresholds, tracker_options(options))
        super().__init__(tracker, static_image_mode)

    def _outputs(self, image: NDArray[np.uint8]) -> dict[str, Any]:
        hands = self._find(image)
        return {
            "multi_hand_landmarks": [landmark_list(NormalizedLandmarkList, rows) for rows in hands.landmarks] or None,
            "multi_hand_world_landmarks": [landmark_list(LandmarkList, rows) for rows in hands.world] or None,
            "multi_handedness": list(map(_mirrored, hands.handedness, hands.handedness_score)) or None,
        }


def _mirrored(side: str, score: float) -> Any:
    index = int(side == "Left")
    return ClassificationList(classification=[{"index": index, "score": score, "label": ("Left", "Right")[index]}])
