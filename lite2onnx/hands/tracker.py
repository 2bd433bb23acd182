"""`HandTracker`: from pictures to hands, with MediaPipe's numbers by default."""

from collections.abc import Sequence
from typing import Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from lite2onnx.errors import Lite2OnnxError
from lite2onnx.hands import checks
from lite2onnx.hands.models import HandModels
from lite2onnx.hands.result import Hands, gather
from lite2onnx.hands.tracks import Lead, Sighting, Tracks
from lite2onnx.options import positive
from lite2onnx.reader import BundleSource
from lite2onnx.vision.frame import Frame
from lite2onnx.vision.networks import NetworkOptions
from lite2onnx.vision.regions import as_regions

_USUAL_FRAME_SECONDS = 1 / 30
_GRACE_FRAMES = 10
"""How long a lost hand keeps its id, beyond the wait for the detector."""


class HandTracker:
    """Finds hands with the models of a MediaPipe hand landmarker bundle. The other keywords go to `Runner`.

    The three thresholds are MediaPipe's; its `min_tracking_confidence` is the overlap above which a palm is taken for
    a hand already tracked. While hands are missing, the detector looks for them once in `detect_every` frames.
    `smoothing` is True or a One Euro filter's (min_cutoff, beta). `bgr` and `mirrored` describe the images.
    """

    _time: float
    _size: tuple[int, int]
    _detector_wait: int

    def __init__(
        self,
        task: BundleSource,
        num_hands: int = 1,
        *,
        min_hand_detection_confidence: float = 0.5,
        min_hand_presence_confidence: float = 0.5,
        min_tracking_confidence: float = 0.5,
        detect_every: int = 1,
        smoothing: bool | tuple[float, float] = False,
        bgr: bool = False,
        mirrored: bool = False,
        **options: Unpack[NetworkOptions],
    ) -> None:
        self._num_hands = positive(num_hands, "num_hands")
        self._min_palm_score = checks.fraction(min_hand_detection_confidence, "min_hand_detection_confidence")
        self._min_presence = checks.fraction(min_hand_presence_confidence, "min_hand_presence_confidence")
        self._max_overlap = checks.fraction(min_tracking_confidence, "min_tracking_confidence")
        self._detect_every = positive(detect_every, "detect_every")
        self._smoother = checks.smoother(smoothing)
        self._bgr, self._mirrored = bool(bgr), bool(mirrored)
        self._models = HandModels(task, options)
        self._is_closed = False
        self.reset()

    @property
    def device(self) -> str:
        """Where the models run. Should they differ, it names both, as in "cpu+cuda"."""
        return self._models.device

    def detect(self, image: ArrayLike, *, rois: ArrayLike | None = None) -> Hands:
        """The hands of one picture, or of its `rois` alone. A clip that is being tracked is not disturbed."""
        frame = self._frame(image)
        leads = self._palms(frame) if rois is None else self._given(rois, frame)
        tracks = Tracks(patience=0).update(self._look(frame, leads, in_pairs=False), time=0)
        return gather(tracks, frame.width, frame.height, mirror=self._mirrored)

    def track(self, image: ArrayLike, timestamp: float | None = None, *, rois: ArrayLike | None = None) -> Hands:
        """The hands of a clip's next frame. `timestamp` is in seconds; by default 1/30 more than the last.

        `rois` takes the place of the tracked regions and of the search. An earlier timestamp, or a frame of another
        size, is a cut: the hands after it get new ids.
        """
        frame = self._frame(image)
        size = frame.width, frame.height
        time = self._time + _USUAL_FRAME_SECONDS if timestamp is None else checks.seconds(timestamp, "timestamp")
        is_cut = time < self._time or size != self._size
        leads = [] if is_cut else self._tracks.leads()
        wait = 0 if is_cut else max(self._detector_wait - 1, 0)
        if rois is not None:
            leads = self._given(rois, frame)
        elif len(leads) < self._num_hands and not wait:
            leads, wait = self._joined(leads, self._palms(frame)), self._detect_every
        # From the first frame on, so that opening the batched model does not stall a clip that is under way.
        sightings = self._look(frame, leads, in_pairs=self._num_hands > 1)

        # Only now does the state change, so a frame that is refused costs nothing but itself.
        self._time, self._size, self._detector_wait = time, size, wait
        if is_cut:
            self._tracks.known.clear()
        return gather(self._tracks.update(sightings, time), *size, mirror=self._mirrored)

    def reset(self) -> None:
        """Forget the clip. Ids start from 0 again."""
        self._tracks = Tracks(self._detect_every + _GRACE_FRAMES, self._smoother)
        self._time, self._size, self._detector_wait = -_USUAL_FRAME_SECONDS, (0, 0), 0

    def close(self) -> None:
        self._is_closed = True
        self._models.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<HandTracker on {self.device}: num_hands={self._num_hands}>"

    def _frame(self, image: ArrayLike) -> Frame:
        if self._is_closed:
            raise Lite2OnnxError("the tracker is closed")
        return Frame(image, bgr=self._bgr, flip=self._mirrored)

    def _palms(self, frame: Frame) -> list[Lead]:
        return [Lead(*palm) for palm in self._models.find_palms(frame, self._min_palm_score, self._num_hands)]

    def _given(self, rois: ArrayLike, frame: Frame) -> list[Lead]:
        squares = [region.squared(1.0) for region in as_regions(rois)]
        if self._mirrored:
            squares = [square.mirrored(frame.width) for square in squares]
        if np.shape(rois)[-1:] != (4,):
            return [Lead(square) for square in squares]
        # The landmark model needs to know which way a hand points. Where no angle is given, the palm tells.
        palms = [self._models.find_palm_in(frame, self._min_palm_score, square) for square in squares]
        return [Lead(*palm) if palm else Lead(square) for palm, square in zip(palms, squares, strict=True)]

    def _joined(self, tracked: Sequence[Lead], palms: Sequence[Lead]) -> list[Lead]:
        leads = list(tracked)
        for palm in palms:
            if all(palm.region.overlap(lead.region) <= self._max_overlap for lead in leads):
                leads.append(palm)
        return leads[: self._num_hands]

    def _look(self, frame: Frame, leads: Sequence[Lead], *, in_pairs: bool) -> list[Sighting]:
        hands = self._models.read_hands(frame, [lead.region for lead in leads], in_pairs=in_pairs)
        kept: list[Sighting] = []
        for lead, hand in zip(leads, hands, strict=True):
            if hand.presence > self._min_presence and not any(hand.duplicates(other.hand) for other in kept):
                kept.append(Sighting(lead, hand))
        return kept
