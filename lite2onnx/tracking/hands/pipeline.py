"""The networks of a hand landmarker, and the rules by which MediaPipe follows hands."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from lite2onnx.tracking.hands.geometry import LANDMARKS, Hand, palm_region
from lite2onnx.tracking.hands.gestures import EMBEDDER, GestureRecognizer
from lite2onnx.tracking.hands.result import Hands, gather
from lite2onnx.tracking.pipeline import Pipeline
from lite2onnx.tracking.result import View
from lite2onnx.tracking.settings import TrackerSettings
from lite2onnx.tracking.tracks import Candidate, Track, tracked_wins
from lite2onnx.tracking.vision.detection import Detector, DetectorSpec
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import ImageNetwork, Networks
from lite2onnx.tracking.vision.regions import Region
from lite2onnx.tracking.vision.smoothing import OneEuro, Smoothed

LANDMARK_MODEL = "hand_landmarks_detector"
PALMS = DetectorSpec(
    model="hand_detector",
    anchors_by_stride={8: 2, 16: 6},
    keypoints=7,
    max_overlap=0.3,
    is_signed=False,
    region_of=palm_region,
    box_context=2.5,
    box_scale=1.0,
)
_SURE_OF_SIDE = 0.4
"""How far from an even chance a side must be judged to tell two hands in the same place apart."""


class HandReader:
    """From regions to hands, with their gestures if the bundle can tell them."""

    def __init__(self, networks: Networks, min_presence: float, most_hands: int) -> None:
        self._min_presence = min_presence
        self._network = ImageNetwork(networks, LANDMARK_MODEL, most_crops=most_hands)
        # By position: the order in the model's metadata is wrong.
        self._network.check_outputs((3 * LANDMARKS,), (1,), (1,), (3 * LANDMARKS,))
        self.gestures = GestureRecognizer(networks) if EMBEDDER in networks else None

    def read(self, frame: Frame, regions: Sequence[Region]) -> list[Hand | None]:
        hands: list[Hand | None] = []
        for region, outputs in zip(regions, self._network.read(frame, regions), strict=True):
            points, presence, rightness, world = outputs
            if not presence.item() > self._min_presence:
                hands.append(None)
                continue
            in_crop = points.reshape(-1, 3) / self._network.size
            hand = Hand.placed(in_crop, world.reshape(-1, 3), presence.item(), rightness.item(), region)
            if self.gestures:
                label, score = self.gestures.recognize(frame, hand)
                hand = replace(hand, gesture=label, gesture_score=score)
            hands.append(hand)
        return hands


class HandPipeline(Pipeline[Hand, Hands]):
    subject_type = Hand

    def __init__(self, networks: Networks, settings: TrackerSettings) -> None:
        self.settings = settings
        self.detector = Detector(networks, PALMS, settings.min_detection)
        self.reader = HandReader(networks, settings.min_presence, settings.count)

    def associate(self, candidates: Sequence[Candidate[Hand]]) -> list[Candidate[Hand]]:
        return tracked_wins(candidates, self.settings.max_overlap)

    def measure(self, frame: Frame, regions: Sequence[Region]) -> list[Hand | None]:
        hands: list[Hand | None] = []
        for hand in self.reader.read(frame, regions):
            is_duplicate = hand and any(hand.duplicates(other) for other in hands if other)
            hands.append(None if is_duplicate else hand)
        return hands

    def likeness(self, track: Track[Hand], subject: Hand) -> float:
        agreement = (subject.rightness - 0.5) * math.copysign(1, track.subject.votes)
        if track.missed and agreement < -_SURE_OF_SIDE:
            return 0.0
        return super().likeness(track, subject)

    def complete(self, frame: Frame, subject: Hand, earlier: Track[Hand] | None) -> Hand:
        votes = earlier.subject.votes if earlier else 0.0
        hand = replace(subject, votes=votes + subject.rightness - 0.5)
        if not self.settings.smoother:
            return hand
        last = earlier.subject.smoothed if earlier and not earlier.missed else None
        return replace(hand, smoothed=smoothed(hand, last, self.settings.smoother, frame.time))

    def result(self, tracks: Sequence[Track[Hand]], view: View) -> Hands:
        return gather(tracks, view)


def smoothed(hand: Hand, last: Smoothed | None, smoother: OneEuro, time: float) -> Smoothed:
    raw = np.stack([hand.pixels, hand.world])
    box_sides = np.ptp(raw[..., :2], axis=1, keepdims=True)
    return smoother.step(last, raw, time, box_sides.mean(axis=2, keepdims=True))
