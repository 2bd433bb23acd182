"""`HandTracker`: from pictures to hands, with MediaPipe's numbers by default."""

from functools import cached_property
from typing import Any, Unpack

from lite2onnx.reader import BundleSource
from lite2onnx.tracking.hands import old_pickles
from lite2onnx.tracking.hands.geometry import Hand
from lite2onnx.tracking.hands.pipeline import LANDMARK_MODEL, PALMS, HandPipeline
from lite2onnx.tracking.hands.result import Hands
from lite2onnx.tracking.kind import Kind, usual_keywords
from lite2onnx.tracking.settings import TrackerOptions
from lite2onnx.tracking.tracker import Tracker

HAND = Kind(
    name="hand",
    plural="hands",
    keywords=usual_keywords("hand"),
    pipeline=HandPipeline,
    models=(PALMS.model, LANDMARK_MODEL),
    record_fields=(
        *("id", "side", "handedness", "handedness_score", "presence", "palm_score", "roi"),
        *("landmarks", "world", "raw_landmarks", "raw_world", "gesture", "gesture_score"),
    ),
)


class HandTracker(Tracker[Hand, Hands]):
    """Finds hands with a MediaPipe hand landmarker or gesture recognizer bundle. The other keywords go to `Runner`.

    The three thresholds are MediaPipe's; its `min_tracking_confidence` is the overlap above which a palm is taken for
    a hand already tracked. While hands are missing, the detector looks for them once in `detect_every` frames.
    `smoothing` is True or a One Euro filter's (min_cutoff, beta). `bgr` and `mirrored` describe the images.
    """

    __module__ = "lite2onnx"
    _kind = HAND
    subject = HAND.name
    _pipeline: HandPipeline

    def __init__(
        self,
        task: BundleSource,
        num_hands: int = 1,
        *,
        min_hand_detection_confidence: float = 0.5,
        min_hand_presence_confidence: float = 0.5,
        min_tracking_confidence: float = 0.5,
        **options: Unpack[TrackerOptions],
    ) -> None:
        thresholds = min_hand_detection_confidence, min_hand_presence_confidence, min_tracking_confidence
        super().__init__(task, num_hands, thresholds, options)

    @cached_property
    def gestures(self) -> tuple[str, ...]:
        """The labels that `Hands.gesture` may hold; none if the bundle has no gesture models."""
        recognizer = self._pipeline.reader.gestures
        return recognizer.labels if recognizer else ()

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        if "_tracks" in pickled:
            old_pickles.restore(self, pickled)
        else:
            super().__setstate__(pickled)
