"""`mp.solutions.face_mesh`."""

from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from lite2onnx.mediapipe.formats import NormalizedLandmarkList, landmark_list
from lite2onnx.mediapipe.landmarks import (  # noqa: F401
    FACEMESH_CONTOURS,
    FACEMESH_FACE_OVAL,
    FACEMESH_IRISES,
    FACEMESH_LEFT_EYE,
    FACEMESH_LEFT_EYEBROW,
    FACEMESH_LEFT_IRIS,
    FACEMESH_LIPS,
    FACEMESH_NOSE,
    FACEMESH_RIGHT_EYE,
    FACEMESH_RIGHT_EYEBROW,
    FACEMESH_RIGHT_IRIS,
    FACEMESH_TESSELATION,
)
from lite2onnx.mediapipe.solutions.pipelines import REGION_OVERLAP, FaceMeshTracker
from lite2onnx.mediapipe.solutions.solution import TrackingSolution, bundle_of, tracker_options
from lite2onnx.tracking.face.geometry import LANDMARKS, WITHOUT_IRISES
from lite2onnx.tracking.face.result import Faces
from lite2onnx.tracking.vision.networks import NetworkOptions

FACEMESH_NUM_LANDMARKS = WITHOUT_IRISES
FACEMESH_NUM_LANDMARKS_WITH_IRISES = LANDMARKS


def face_models(refined: bool) -> dict[str, str]:
    mesh = "face_landmark_with_attention" if refined else "face_landmark"
    return {
        "face_detector": "face_detection/face_detection_short_range",
        "face_landmarks_detector": f"face_landmark/{mesh}",
    }


class FaceMesh(TrackingSolution[Faces]):
    def __init__(
        self,
        static_image_mode: bool = False,
        max_num_faces: int = 1,
        refine_landmarks: bool = False,
        min_detection_confidence: float = 0.5,
        min_tracking_confidence: float = 0.5,
        **options: Unpack[NetworkOptions],
    ) -> None:
        models = bundle_of(**face_models(refine_landmarks))
        thresholds = min_detection_confidence, min_tracking_confidence, REGION_OVERLAP
        tracker = FaceMeshTracker(models, max_num_faces, thresholds, tracker_options(options))
        super().__init__(tracker, static_image_mode)

    def _outputs(self, image: NDArray[np.uint8]) -> dict[str, Any]:
        meshes = [landmark_list(NormalizedLandmarkList, rows) for rows in self._find(image).landmarks]
        return {"multi_face_landmarks": meshes or None}
