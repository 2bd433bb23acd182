"""The two networks of a hand landmarker bundle."""

import contextlib
import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from lite2onnx.errors import InputError, InvalidModelError, Lite2OnnxError
from lite2onnx.hands.geometry import LANDMARKS, Hand, palm_region
from lite2onnx.limits import DEFAULT_LIMITS
from lite2onnx.reader import BundleSource, full_name, read_bundle
from lite2onnx.vision.crop import crop
from lite2onnx.vision.detection import Detector
from lite2onnx.vision.frame import Frame
from lite2onnx.vision.networks import CropNetwork, NetworkOptions, check_outputs, open_network
from lite2onnx.vision.regions import Region

_PALMS, _LANDMARKS = "hand_detector", "hand_landmarks_detector"
_BOX_CONTEXT = 2.5  # the detector misses a hand that fills its view


class HandModels:
    def __init__(self, task: BundleSource, options: NetworkOptions) -> None:
        bundle = read_bundle(task, options.get("limits", DEFAULT_LIMITS))
        try:
            palms, landmarks = (bundle[full_name(name, bundle)] for name in (_PALMS, _LANDMARKS))
        except InputError as error:
            raise InvalidModelError(f"this is not a hand landmarker: {error}") from error
        with _blaming(_PALMS):
            self._palms = open_network(palms, options)
            self._detector = Detector(self._palms, anchors_by_stride={8: 2, 16: 6}, keypoints=7, max_overlap=0.3)
        with _blaming(_LANDMARKS):
            self._landmarks = CropNetwork(landmarks, options)
            # By position: the order in the model's metadata is wrong.
            check_outputs(self._landmarks.single, [(3 * LANDMARKS,), (1,), (1,), (3 * LANDMARKS,)])

    @property
    def device(self) -> str:
        return "+".join(dict.fromkeys([self._palms.device, self._landmarks.single.device]))

    def find_palms(self, frame: Frame, min_score: float, count: int) -> list[tuple[Region, float]]:
        """Where to look for the best `count` hands, with the score of each palm."""
        palms = itertools.islice(self._detector.detect(frame, min_score), count)
        return [(palm_region(palm), palm.score) for palm in palms]

    def find_palm_in(self, frame: Frame, min_score: float, box: Region) -> tuple[Region, float] | None:
        """The palm nearest to the middle of a square, since a neighbouring hand may reach into it."""
        palms = self._detector.detect(frame, min_score, box.squared(_BOX_CONTEXT))
        found = [
            (palm_region(palm), palm.score)
            for palm in palms
            if abs(palm.box.mean(axis=0) - box[:2]).max() < box.width / 2
        ]
        return min(found, key=lambda palm: math.dist(palm[0][:2], box[:2]), default=None)

    def read_hands(self, frame: Frame, regions: Sequence[Region], *, in_pairs: bool) -> list[Hand]:
        """What each region holds, however unlikely a hand it is."""
        size = self._landmarks.size
        crops = np.empty((len(regions), 3, size, size), np.float32)
        for region, out in zip(regions, crops, strict=True):
            crop(frame, region, "replicate", out)
        outputs = self._landmarks.run(crops, in_pairs=in_pairs)
        return [
            Hand.placed(points.reshape(-1, 3) / size, world.reshape(-1, 3), presence.item(), rightness.item(), region)
            for region, (points, presence, rightness, world) in zip(regions, outputs, strict=True)
        ]

    def close(self) -> None:
        self._palms.close()
        self._landmarks.close()


@contextlib.contextmanager
def _blaming(model: str) -> Iterator[None]:
    try:
        yield
    except InputError:  # about an option, whichever model met it first
        raise
    except Lite2OnnxError as error:
        raise type(error)(f"{model}: {error}") from error
