"""`HandLandmarker` and `GestureRecognizer`."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from numpy.typing import NDArray

from lite2onnx.errors import InputError, InvalidModelError
from lite2onnx.mediapipe import landmarks
from lite2onnx.mediapipe.image import Image
from lite2onnx.mediapipe.landmarks import HandLandmark  # noqa: F401
from lite2onnx.mediapipe.tasks import containers
from lite2onnx.mediapipe.tasks.containers import Category, Landmark, NormalizedLandmark
from lite2onnx.mediapipe.tasks.options import BaseOptions, ClassifierOptions, VisionTaskRunningMode
from lite2onnx.mediapipe.tasks.task import TrackingTask, VisionTask, connections
from lite2onnx.tracking.hands.gestures import Classifier
from lite2onnx.tracking.hands.result import Hands
from lite2onnx.tracking.hands.tracker import HandTracker


class HandLandmarksConnections:
    Connection = containers.Connection
    HAND_PALM_CONNECTIONS = connections([(0, 1), (1, 5), (9, 13), (13, 17), (5, 9), (0, 17)])
    HAND_THUMB_CONNECTIONS = connections(landmarks.HAND_THUMB_CONNECTIONS)
    HAND_INDEX_FINGER_CONNECTIONS = connections(landmarks.HAND_INDEX_FINGER_CONNECTIONS)
    HAND_MIDDLE_FINGER_CONNECTIONS = connections(landmarks.HAND_MIDDLE_FINGER_CONNECTIONS)
    HAND_RING_FINGER_CONNECTIONS = connections(landmarks.HAND_RING_FINGER_CONNECTIONS)
    HAND_PINKY_FINGER_CONNECTIONS = connections(landmarks.HAND_PINKY_FINGER_CONNECTIONS)
    HAND_CONNECTIONS = HAND_PALM_CONNECTIONS + connections(bone for bones in landmarks.FINGERS for bone in bones)


@dataclass
class HandLandmarkerResult:
    handedness: list[list[Category]]
    hand_landmarks: list[list[NormalizedLandmark]]
    hand_world_landmarks: list[list[Landmark]]


@dataclass
class GestureRecognizerResult:
    gestures: list[list[Category]]
    handedness: list[list[Category]]
    hand_landmarks: list[list[NormalizedLandmark]]
    hand_world_landmarks: list[list[Landmark]]


@dataclass
class _HandOptions:
    base_options: BaseOptions
    running_mode: VisionTaskRunningMode = VisionTaskRunningMode.IMAGE
    num_hands: int = 1
    min_hand_detection_confidence: float = 0.5
    min_hand_presence_confidence: float = 0.5
    min_tracking_confidence: float = 0.5

    def _tracker(self) -> HandTracker:
        return HandTracker(
            self.base_options._source(),
            self.num_hands,
            min_hand_detection_confidence=self.min_hand_detection_confidence,
            min_hand_presence_confidence=self.min_hand_presence_confidence,
            min_tracking_confidence=self.min_tracking_confidence,
            **self.base_options._network_options(),
        )


@dataclass
class HandLandmarkerOptions(_HandOptions):
    result_callback: Callable[[HandLandmarkerResult, Image, int], None] | None = None


@dataclass
class GestureRecognizerOptions(_HandOptions):
    canned_gesture_classifier_options: ClassifierOptions = field(default_factory=ClassifierOptions)
    custom_gesture_classifier_options: ClassifierOptions = field(default_factory=ClassifierOptions)
    result_callback: Callable[[GestureRecognizerResult, Image, int], None] | None = None


class HandLandmarker(TrackingTask[HandLandmarkerResult, Hands]):
    _options_type = HandLandmarkerOptions

    def _open(self, options: HandLandmarkerOptions) -> None:
        self._adopt(options._tracker())

    def _result(self, pixels: NDArray[Any], seconds: float | None) -> HandLandmarkerResult:
        return _landmarks(self._find(pixels, seconds))


class GestureRecognizer(TrackingTask[GestureRecognizerResult, Hands]):
    _options_type = GestureRecognizerOptions
    recognize = VisionTask.detect
    recognize_for_video = VisionTask.detect_for_video
    recognize_async = VisionTask.detect_async

    def _open(self, options: GestureRecognizerOptions) -> None:
        tracker = options._tracker()
        self._adopt(tracker)
        if not (recognizer := tracker._pipeline.reader.gestures):
            raise InvalidModelError("this is a hand landmarker, not a gesture recognizer: it has no gesture models")
        for classifier in recognizer.classifiers:
            _restrict(classifier, getattr(options, f"{classifier.name}_options"))

    def _result(self, pixels: NDArray[Any], seconds: float | None) -> GestureRecognizerResult:
        hands = self._find(pixels, seconds)
        if not hands.gesture_score.any():  # as in MediaPipe, when the classifiers' options admit no gesture
            hands = hands[:0]
        answers = zip(hands.gesture.tolist(), hands.gesture_score.tolist(), strict=True)
        gestures = [[Category(-1, score, "", label)] for label, score in answers]
        return GestureRecognizerResult(gestures, **vars(_landmarks(hands)))


def _landmarks(hands: Hands) -> HandLandmarkerResult:
    sides = zip(hands.handedness.tolist(), hands.handedness_score.tolist(), strict=True)
    return HandLandmarkerResult(
        handedness=[[Category(int(side == "Left"), score, side, side)] for side, score in sides],
        hand_landmarks=NormalizedLandmark._lists(hands.landmarks),
        hand_world_landmarks=Landmark._lists(hands.world),
    )


def _restrict(classifier: Classifier, options: ClassifierOptions) -> None:
    """Only the best gesture is ever given, without a display name, so `max_results` and the locale change nothing."""
    if options.category_allowlist and options.category_denylist:
        raise InputError("category_allowlist and category_denylist are mutually exclusive")
    if options.max_results == 0:
        raise InputError("max_results must not be 0")
    allowed = set(options.category_allowlist or classifier.labels) - set(options.category_denylist or ())
    classifier.restrict(allowed, options.score_threshold or 0.0)
