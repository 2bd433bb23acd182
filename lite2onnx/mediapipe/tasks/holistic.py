"""`HolisticLandmarker`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from lite2onnx.mediapipe.image import Image
from lite2onnx.mediapipe.tasks.containers import Category, Landmark, NormalizedLandmark
from lite2onnx.mediapipe.tasks.face import face_result, require_output
from lite2onnx.mediapipe.tasks.options import BaseOptions, VisionTaskRunningMode
from lite2onnx.mediapipe.tasks.pose import pose_result
from lite2onnx.mediapipe.tasks.task import T, TrackingTask
from lite2onnx.tracking.holistic.result import Holistic
from lite2onnx.tracking.holistic.tracker import HolisticTracker
from lite2onnx.tracking.settings import fraction


@dataclass
class HolisticLandmarkerResult:
    """A part that was not found is an empty list."""

    face_landmarks: list[NormalizedLandmark]
    pose_landmarks: list[NormalizedLandmark]
    pose_world_landmarks: list[Landmark]
    left_hand_landmarks: list[NormalizedLandmark]
    left_hand_world_landmarks: list[Landmark]
    right_hand_landmarks: list[NormalizedLandmark]
    right_hand_world_landmarks: list[Landmark]
    face_blendshapes: list[Category] | None = None
    segmentation_mask: Image | None = None


@dataclass
class HolisticLandmarkerOptions:
    base_options: BaseOptions
    running_mode: VisionTaskRunningMode = VisionTaskRunningMode.IMAGE
    min_face_detection_confidence: float = 0.5
    min_face_suppression_threshold: float = 0.5
    min_face_landmarks_confidence: float = 0.5
    min_pose_detection_confidence: float = 0.5
    min_pose_suppression_threshold: float = 0.5
    min_pose_landmarks_confidence: float = 0.5
    min_hand_landmarks_confidence: float = 0.5
    output_face_blendshapes: bool = False
    output_segmentation_mask: bool = False
    result_callback: Callable[[HolisticLandmarkerResult, Image, int], None] | None = None


class HolisticLandmarker(TrackingTask[HolisticLandmarkerResult, Holistic]):
    _options_type = HolisticLandmarkerOptions

    def _open(self, options: HolisticLandmarkerOptions) -> None:
        pose_overlap = fraction(options.min_pose_suppression_threshold, "min_pose_suppression_threshold")
        face_overlap = fraction(options.min_face_suppression_threshold, "min_face_suppression_threshold")
        tracker = HolisticTracker(
            options.base_options._source(),
            masks=options.output_segmentation_mask,
            blendshapes=options.output_face_blendshapes,
            transform=False,
            min_pose_detection_confidence=options.min_pose_detection_confidence,
            min_pose_landmarks_confidence=options.min_pose_landmarks_confidence,
            min_face_detection_confidence=options.min_face_detection_confidence,
            min_face_landmarks_confidence=options.min_face_landmarks_confidence,
            min_hand_landmarks_confidence=options.min_hand_landmarks_confidence,
            smoothing=True,
            **options.base_options._network_options(),
        )
        self._adopt(tracker)
        self._detector.adjust(max_overlap=pose_overlap)
        tracker._pipeline._faces.detector.adjust(max_overlap=face_overlap)
        require_output(options, "output_face_blendshapes", tracker._empty_result().face.blendshapes)

    def _result(self, pixels: NDArray[Any], seconds: float | None) -> HolisticLandmarkerResult:
        person = self._find(pixels, seconds)
        pose = pose_result(person.pose)
        face = face_result(person.face)
        return HolisticLandmarkerResult(
            face_landmarks=_only(face.face_landmarks),
            pose_landmarks=_only(pose.pose_landmarks),
            pose_world_landmarks=_only(pose.pose_world_landmarks),
            left_hand_landmarks=_only(NormalizedLandmark._lists(person.left_hand.landmarks)),
            left_hand_world_landmarks=_only(Landmark._lists(person.left_hand.world)),
            right_hand_landmarks=_only(NormalizedLandmark._lists(person.right_hand.landmarks)),
            right_hand_world_landmarks=_only(Landmark._lists(person.right_hand.world)),
            face_blendshapes=_only(face.face_blendshapes) or None,
            segmentation_mask=pose.segmentation_masks[0] if pose.segmentation_masks else None,
        )


def _only(by_subject: list[list[T]]) -> list[T]:
    return by_subject[0] if by_subject else []
