"""`mp.solutions.face_detection`."""

import enum
from typing import Any, Unpack

import numpy as np
from numpy.typing import NDArray

from lite2onnx.mediapipe import formats
from lite2onnx.mediapipe.environment import with_device
from lite2onnx.mediapipe.solutions.pipelines import DETECTION_OVERLAP
from lite2onnx.mediapipe.solutions.solution import SolutionBase, bundle_of, chosen
from lite2onnx.tracking.face.pipeline import FACES
from lite2onnx.tracking.settings import fraction
from lite2onnx.tracking.vision.detection import Detection, Detector
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import NetworkOptions, Networks

_MODELS = (("short_range", 0.5), ("full_range_sparse", 0.6))


class FaceKeyPoint(enum.IntEnum):
    RIGHT_EYE = 0
    LEFT_EYE = 1
    NOSE_TIP = 2
    MOUTH_CENTER = 3
    RIGHT_EAR_TRAGION = 4
    LEFT_EAR_TRAGION = 5


def get_key_point(detection: Any, key_point_enum: FaceKeyPoint) -> Any:
    return detection.location_data.relative_keypoints[key_point_enum] if detection else None


class FaceDetection(SolutionBase):
    """`model_selection` is 0 for faces within about 2 m of the camera, and 1 for those within 5 m.

    MediaPipe ignores `min_detection_confidence`, and uses a threshold for each model. The same thresholds make the
    boxes here, and `min_detection_confidence` then drops the faces that score less.
    """

    def __init__(
        self, min_detection_confidence: float = 0.5, model_selection: int = 0, **options: Unpack[NetworkOptions]
    ) -> None:
        self._min_score = fraction(min_detection_confidence, "min_detection_confidence")
        model, threshold = chosen(_MODELS, model_selection, "model_selection")
        models = bundle_of(face_detector=f"face_detection/face_detection_{model}")
        super().__init__(Networks(models, with_device(options)))
        self._detector = Detector(self._networks, FACES, threshold)
        self._detector.adjust(max_overlap=DETECTION_OVERLAP)

    def _outputs(self, image: NDArray[np.uint8]) -> dict[str, Any]:
        frame = Frame(image)
        faces = [_message(face, frame) for face in self._detector.detect(frame) if face.score >= self._min_score]
        return {"detections": faces or None}


def _message(face: Detection, frame: Frame) -> Any:
    (left, top), (right, bottom) = (face.box / frame.size).tolist()
    location = formats.LocationData(
        format="RELATIVE_BOUNDING_BOX",
        relative_bounding_box={"xmin": left, "ymin": top, "width": right - left, "height": bottom - top},
        relative_keypoints=[{"x": x, "y": y} for x, y in (face.keypoints / frame.size).tolist()],
    )
    return formats.Detection(label_id=[0], score=[face.score], location_data=location)
