"""From the rough region that a body gives for a hand, to one that the landmark model can read."""

import math
from collections.abc import Mapping, Sequence

from lite2onnx.tracking.hands.geometry import WRIST, Hand
from lite2onnx.tracking.hands.pipeline import PALMS
from lite2onnx.tracking.holistic.geometry import LEFT, RIGHT, Side, refined_hand_region
from lite2onnx.tracking.vision.detection import Detector
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import ImageNetwork, Networks
from lite2onnx.tracking.vision.regions import Floats, Region

REFINEMENT_MODEL = "hand_roi_refinement"
_MIN_PALM_SCORE = 0.5
_WRIST_DOUBT = 0.25
"""How much nearer to the other arm a hand may be, in sides of its region. Clasped hands are about as near to both."""


class ByRefinement:
    """Refines regions as MediaPipe does, with the model that only a holistic bundle has."""

    def __init__(self, networks: Networks) -> None:
        self._network = ImageNetwork(networks, REFINEMENT_MODEL, most_crops=2)
        self._network.check_outputs((4,))

    def refine(self, frame: Frame, rough: Sequence[Region]) -> list[Region]:
        regions = []
        for region, [points] in zip(rough, self._network.read(frame, rough), strict=True):
            centre, bottom = region.to_frame(points.reshape(2, 2) / self._network.size)
            regions.append(refined_hand_region(centre, bottom))
        return regions

    def plausible(self, hands: Mapping[Side, Hand], body: Floats) -> dict[Side, Hand]:
        return dict(hands)


class ByPalms:
    """Refines regions with a hand landmarker's detector. Where that finds no palm, the rough region has to do."""

    def __init__(self, networks: Networks) -> None:
        networks.require([PALMS.model], f"holistic landmarker, which needs {REFINEMENT_MODEL} or {PALMS.model}")
        self._detector = Detector(networks, PALMS, _MIN_PALM_SCORE)

    def refine(self, frame: Frame, rough: Sequence[Region]) -> list[Region]:
        regions = []
        for region in rough:
            found = self._detector.search_box(frame, region._replace(angle=0.0))
            regions.append(region if math.isnan(found.score) else found.region)
        return regions

    def plausible(self, hands: Mapping[Side, Hand], body: Floats) -> dict[Side, Hand]:
        """The search for a hidden hand readily finds the other one, which belongs to the arm that it is nearer to."""

        def gap(hand: Hand, side: Side) -> float:
            return math.dist(hand.pixels[WRIST, :2], body[side.wrist])

        kept: dict[Side, Hand] = {}
        for side, hand in sorted(hands.items(), key=lambda pair: gap(pair[1], pair[0])):
            excess = gap(hand, side) - min(gap(hand, LEFT), gap(hand, RIGHT))
            if excess <= _WRIST_DOUBT * hand.next_region.width and not any(map(hand.duplicates, kept.values())):
                kept[side] = hand
        return kept
