"""The gesture recognizer: an embedding of the landmarks, and one or two classifiers that read it."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from lite2onnx.errors import InvalidModelError
from lite2onnx.model import Array
from lite2onnx.tracking.hands.geometry import LANDMARKS, WRIST, Hand
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import Networks, check_tensors, values_in
from lite2onnx.tracking.vision.regions import Floats

EMBEDDER = "gesture_embedder"
_CLASSIFIERS = ("custom_gesture_classifier", "canned_gesture_classifier")  # the first has the first say
NO_GESTURE = "None"
SIZE_GUARD = 1e-5


class Gesture(NamedTuple):
    label: str
    score: float


class GestureRecognizer:
    def __init__(self, networks: Networks) -> None:
        self._embedder = networks.open_for_one(EMBEDDER, (LANDMARKS, 3), (1,), (LANDMARKS, 3))
        width = values_in(self._embedder.outputs[0])
        check_tensors(EMBEDDER, "give", self._embedder.outputs, [(width,)])
        self.classifiers = [Classifier(networks, name, width) for name in _CLASSIFIERS if name in networks]
        if not self.classifiers:
            raise InvalidModelError(f"the bundle has a {EMBEDDER}, but no {' or '.join(_CLASSIFIERS)}")
        self.labels = tuple(dict.fromkeys(label for each in self.classifiers for label in each.labels))

    def recognize(self, frame: Frame, hand: Hand) -> Gesture:
        # x and y get one scale, but MediaPipe leaves depth on the scale of the frame's width.
        longer_side = max(frame.size)
        points = hand.pixels / (longer_side, longer_side, frame.width)
        rightness = np.array([[hand.rightness]], np.float32)
        [embedding] = self._embedder.run(_normalized(points), rightness, _normalized(hand.world)).values()
        answers = [answer for classifier in self.classifiers if (answer := classifier.classify(embedding))]
        known = [answer for answer in answers if answer.label != NO_GESTURE]
        return next(iter(known + answers), Gesture(NO_GESTURE, 0.0))


class Classifier:
    def __init__(self, networks: Networks, name: str, width: int) -> None:
        label_files = networks.entry(name).model.metadata.labels
        if not label_files:
            raise InvalidModelError(f"{name}: its metadata has no labels")
        self.name = name
        self.labels = next(iter(label_files.values()))
        self._runner = networks.open_for_one(name, (width,))
        check_tensors(name, "give", self._runner.outputs, [(len(self.labels),)])
        self.restrict(self.labels, -np.inf)

    def restrict(self, labels: Collection[str], min_score: float) -> None:
        """From now on, answer only with one of these labels, and only if it has this score."""
        self._min_scores = np.array([min_score if label in labels else np.inf for label in self.labels])

    def classify(self, embedding: Array) -> Gesture | None:
        [scores] = self._runner.run(embedding).values()
        is_admitted = scores.ravel() >= self._min_scores
        best = np.where(is_admitted, scores.ravel(), -np.inf).argmax()
        return Gesture(self.labels[best], scores.item(best)) if is_admitted.any() else None


def _normalized(points: Floats) -> Floats:
    """From the wrist, in units of the longer side of the hand's box, as a batch of one."""
    size = np.ptp(points[:, :2], axis=0).max() + SIZE_GUARD
    return np.array([(points - points[WRIST]) / size], np.float32)
