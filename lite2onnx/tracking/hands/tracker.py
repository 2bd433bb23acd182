"""`HandTracker`: from pictures to hands, with MediaPipe's numbers by default."""

from functools import cached_property
from typing import Any, Unpack

from lite2onnx.options import positive
from lite2onnx.reader import BundleSource
from lite2onnx.tracking.hands import old_pickles
from lite2onnx.tracking.hands.geometry import Hand
from lite2onnx.tracking.hands.pipeline import HandPipeline
from lite2onnx.tracking.hands.result import Hands
from lite2onnx.tracking.settings import Settings, Smoothing, fraction, smoother
from lite2onnx.tracking.tracker import Tracker
from lite2onnx.tracking.vision.networks import NetworkOptions, Networks


class HandTracker(Tracker[Hand, Hands]):
    """Finds hands with a MediaPipe hand landmarker or gesture recognizer bundle. The other keywords go to `Runner`.

    The three thresholds are MediaPipe's; its `min_tracking_confidence` is the overlap above which a palm is taken for
    a hand already tracked. While hands are missing, the detector looks for them once in `detect_every` frames.
    `smoothing` is True or a One Euro filter's (min_cutoff, beta). `bgr` and `mirrored` describe the images.
    """

    __module__ = "lite2onnx"
    subject = "hand"
    _new_pipeline = HandPipeline
    _pipeline: HandPipeline

    def __init__(
        self,
        task: BundleSource,
        num_hands: int = 1,
        *,
        min_hand_detection_confidence: float = 0.5,
        min_hand_presence_confidence: float = 0.5,
        min_tracking_confidence: float = 0.5,
        detect_every: int = 1,
        smoothing: Smoothing = False,
        bgr: bool = False,
        mirrored: bool = False,
        **options: Unpack[NetworkOptions],
    ) -> None:
        settings = Settings(
            count=positive(num_hands, "num_hands"),
            min_detection=fraction(min_hand_detection_confidence, "min_hand_detection_confidence"),
            min_presence=fraction(min_hand_presence_confidence, "min_hand_presence_confidence"),
            max_overlap=fraction(min_tracking_confidence, "min_tracking_confidence"),
            detect_every=positive(detect_every, "detect_every"),
            smoother=smoother(smoothing),
            bgr=bool(bgr),
            mirrored=bool(mirrored),
        )
        super().__init__(Networks.read(task, options), settings)

    @cached_property
    def gestures(self) -> tuple[str, ...]:
        """The labels that `Hands.gesture` may hold; none if the bundle has no gesture models."""
        recognizer = self._pipeline.reader.gestures
        return recognizer.labels if recognizer else ()

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        if "_tracks" in pickled:
            pickled = old_pickles.migrated(pickled)
        super().__setstate__(pickled)
