"""`mp.solutions.holistic`."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from lite2onnx.mediapipe.formats import NormalizedLandmarkList, landmark_list
from lite2onnx.mediapipe.landmarks import (  # noqa: F401
    FACEMESH_CONTOURS,
    FACEMESH_TESSELATION,
    HAND_CONNECTIONS,
    POSE_CONNECTIONS,
    HandLandmark,
    PoseLandmark,
)
from lite2onnx.mediapipe.solutions.face_mesh import face_models
from lite2onnx.mediapipe.solutions.pipelines import REGION_OVERLAP, PersonTracker
from lite2onnx.mediapipe.solutions.pose import BodySolution, body_models
from lite2onnx.mediapipe.solutions.solution import bundle_of, tracker_options
from lite2onnx.tracking.holistic import result
from lite2onnx.tracking.result import Subjects
from lite2onnx.tracking.vision.networks import NetworkOptions

_PART_THRESHOLD = 0.5
"""The caller's thresholds are the body's alone."""


class Holistic(BodySolution[result.Holistic]):
    def __init__(
        self,
        static_image_mode: bool = False,
        model_complexity: int = 1,
        smooth_landmarks: bool = True,
        enable_segmentation: bool = False,
        smooth_segmentation: bool = True,
        refine_face_landmarks: bool = False,
        min_detection_confidence: float = 0.5,
        min_tracking_confidence: float = 0.5,
        **options: Unpack[NetworkOptions],
    ) -> None:
        models = bundle_of(
            **body_models(model_complexity),
            **face_models(refine_face_landmarks),
            hand_roi_refinement="holistic_landmark/hand_recrop",
            hand_landmarks_detector="hand_landmark/hand_landmark_full",
        )
        tracker = PersonTracker(
            models,
            count=1,
            thresholds=(min_detection_confidence, min_tracking_confidence, REGION_OVERLAP),
            options=tracker_options(options, smoothing=smooth_landmarks),
            masks=bool(enable_segmentation),
            blendshapes=False,
            transform=False,
            min_face_detection=_PART_THRESHOLD,
            min_face_presence=_PART_THRESHOLD,
            min_hand_presence=_PART_THRESHOLD,
        )
        super().__init__(tracker, static_image_mode, smooth_segmentation)

    def _outputs(self, image: NDArray[np.uint8]) -> dict[str, Any]:
        person = self._find(image)
        return {
            **self._body_outputs(person.pose),
            "left_hand_landmarks": _landmarks(person.left_hand),
            "right_hand_landmarks": _landmarks(person.right_hand),
            "face_landmarks": _landmarks(person.face),
        }


def _landmarks(part: Subjects) -> Any:
    return landmark_list(NormalizedLandmarkList, part.landmarks[0]) if part else None
