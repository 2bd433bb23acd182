"""`Tracker`: the one tracking loop. A `Pipeline` tells it all that depends on the subject."""

import math
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, ClassVar, Generic, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from lite2onnx.errors import InputError, Lite2OnnxError
from lite2onnx.limits import Limits
from lite2onnx.reader.bundle import Bundle
from lite2onnx.tracking.pipeline import Pipeline, R
from lite2onnx.tracking.plain import check_version, from_plain, to_plain
from lite2onnx.tracking.result import View
from lite2onnx.tracking.settings import Settings, seconds
from lite2onnx.tracking.tracks import Candidate, Clip, S, Track, match, remembered
from lite2onnx.tracking.vision.detection import Found
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import NetworkOptions, Networks
from lite2onnx.tracking.vision.regions import as_regions
from lite2onnx.tracking.vision.smoothing import USUAL_FRAME_SECONDS

_STATE_VERSION = 1
_PICKLE_VERSION = 1
_GRACE_FRAMES = 10
"""How long a lost subject keeps its id, beyond the wait for the detector."""
_SUSPICIOUS_STEP = 4
"""In milliseconds, the frames of any camera up to 240 a second are at least this far apart."""
_OWN_ATTRIBUTES = frozenset({"_networks", "_settings", "_features", "_pipeline", "_clip", "_is_closed", "_has_stepped"})


class Tracker(Generic[S, R]):
    """Follows subjects from frame to frame, and runs the detector only while some are missing."""

    subject: ClassVar[str]
    _new_pipeline: ClassVar[Callable[..., Pipeline[Any, Any]]]

    def __init__(self, networks: Networks, settings: Settings, **features: bool | float) -> None:
        """`features` are the keywords that only this tracker's pipeline has."""
        self._networks = networks
        self._settings = settings
        self._features = features
        try:
            self._pipeline: Pipeline[S, R] = type(self)._new_pipeline(networks, settings, **features)
        except BaseException:
            networks.close()
            raise
        self._is_closed = False
        self._clip: Clip[S] = Clip()
        self._has_stepped = False

    @property
    def device(self) -> str:
        """Where the models run. Should they differ, it names each, as in "cpu+cuda"."""
        return self._networks.device

    def detect(self, image: ArrayLike, *, rois: ArrayLike | None = None) -> R:
        """What one picture holds, or its `rois` alone. A clip that is being tracked is not disturbed."""
        frame = self._frame(image, time=None)
        candidates = self._detected(frame) if rois is None else self._given(rois, frame)
        return self._result(self._advanced(Clip(), frame, candidates))

    def track(self, image: ArrayLike, timestamp: float | None = None, *, rois: ArrayLike | None = None) -> R:
        """What a clip's next frame holds. `timestamp` is in seconds; by default 1/30 more than the last.

        `rois` takes the place of the tracked regions and of the search. An earlier timestamp, or a frame of another
        size, is a cut: the subjects after it get new ids.
        """
        clip = self._clip
        time = clip.time + USUAL_FRAME_SECONDS if timestamp is None else seconds(timestamp, "timestamp")
        frame = self._frame(image, time)
        if time < clip.time or frame.size != (clip.width, clip.height):
            clip = Clip(next_id=clip.next_id)
        else:
            self._check_step(time - clip.time)

        wait = max(clip.detector_wait - 1, 0)
        if rois is None:
            candidates = [Candidate(track.subject.next_region, track=track) for track in clip.in_view]
            room = max(self._settings.count, len(candidates))  # earlier `rois` may have brought more
            if len(candidates) < room and not wait:
                candidates += self._detected(frame)
                wait = self._settings.detect_every
            candidates = self._pipeline.associate(candidates)[:room]
        else:
            candidates = self._given(rois, frame)
        clip = self._advanced(clip, frame, candidates)
        result = self._result(clip)

        # Only now does the state change, so a frame that is refused costs nothing but itself.
        self._clip = replace(clip, detector_wait=wait)
        return result

    def reset(self) -> None:
        """Forget the clip. Ids start from 0 again."""
        self._clip = Clip()
        self._has_stepped = False

    def close(self) -> None:
        self._is_closed = True
        self._networks.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self.device}: num_{type(self).subject}s={self._settings.count}>"

    # One frame

    def _frame(self, image: ArrayLike, time: float | None) -> Frame:
        if self._is_closed:
            raise Lite2OnnxError("the tracker is closed")
        return Frame(image, bgr=self._settings.bgr, flip=self._settings.mirrored, time=time)

    def _check_step(self, step: float) -> None:
        """Only a clip's first step is judged: a long one later on is a pause."""
        if self._has_stepped or not step:
            return
        self._has_stepped = True
        if step >= _SUSPICIOUS_STEP:
            message = f"timestamps are in seconds, but these are {step:g} apart; if they are milliseconds, "
            warnings.warn(message + "divide them by 1000, or smoothing will have no effect", stacklevel=3)

    def _detected(self, frame: Frame) -> list[Candidate[S]]:
        return [Candidate(*found) for found in self._pipeline.search(frame)]

    def _given(self, rois: ArrayLike, frame: Frame) -> list[Candidate[S]]:
        squares = [region.squared(1.0) for region in as_regions(rois)]
        if self._settings.mirrored:
            squares = [square.mirrored(frame.width) for square in squares]
        if np.shape(rois)[-1:] == (4,):
            # The landmark model needs to know which way a subject points. Where no angle is given, the detector tells.
            found = [self._pipeline.detector.search_box(frame, square) for square in squares]
        else:
            found = [Found(square) for square in squares]
        return [Candidate(region, score, roi_index=index) for index, (region, score) in enumerate(found)]

    def _advanced(self, clip: Clip[S], frame: Frame, candidates: Sequence[Candidate[S]]) -> Clip[S]:
        """The clip after one more frame."""
        pipeline = self._pipeline
        subjects = pipeline.measure(frame, [candidate.region for candidate in candidates])
        seen = [(candidate, subject) for candidate, subject in zip(candidates, subjects, strict=True) if subject]
        patience = self._settings.detect_every + _GRACE_FRAMES
        recent = [track for track in clip.tracks if track.missed <= patience]

        tracks = []
        next_id = clip.next_id
        for (candidate, subject), track in zip(seen, match(seen, recent, pipeline.likeness), strict=True):
            score = candidate.detection_score
            if track:
                number = track.id
                score = track.detection_score if math.isnan(score) else score
            else:
                number = next_id
                next_id += 1
            earlier = track or self._predecessor(clip, len(seen))
            tracks.append(Track(number, pipeline.complete(frame, subject, earlier), score, candidate.roi_index))
        return Clip(remembered(tracks, clip.tracks, patience), next_id, frame.time, frame.width, frame.height)

    def _predecessor(self, clip: Clip[S], subjects_seen: int) -> Track[S] | None:
        """The lost track whose filters a new one takes over, if any."""
        is_alone = self._settings.count == subjects_seen == 1
        if not (is_alone and self._pipeline.filters_outlast_tracks and clip.tracks):
            return None
        latest = clip.tracks[0]
        return replace(latest, missed=latest.missed + 1)

    def _result(self, clip: Clip[S]) -> R:
        return self._pipeline.result(clip.in_view, View(clip.width, clip.height, self._settings.mirrored))

    def _empty_result(self) -> R:
        return self._result(Clip(width=1, height=1))

    # Checkpoints and pickles

    def _save_state(self) -> dict[str, Any]:
        """Where the clip stands, without models or settings, as data that JSON can hold."""
        return {"version": _STATE_VERSION, "subject": type(self).subject, "clip": to_plain(self._clip)}

    def _load_state(self, state: Mapping[str, Any]) -> None:
        """Carry on from the state of a tracker that had the same models and settings."""
        try:
            check_version(state["version"], _STATE_VERSION, "tracker's state")
            if state["subject"] != type(self).subject:
                raise InputError(f"this is the state of a {state['subject']} tracker, not of a {type(self).__name__}")
            clip = from_plain(Clip, state["clip"], self._pipeline.subject_type)
            self._result(clip)  # fails on arrays of the wrong shape
        except InputError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"the tracker's state is damaged: {error!r}") from error
        self._clip = clip
        self._has_stepped = bool(clip.width)  # a clip that is taken up again may well have paused

    def __getstate__(self) -> dict[str, Any]:
        """The receiving process may have other devices, so it opens and verifies the models again."""
        options: dict[str, Any] = {**self._networks.options, "report": None}
        if "limits" in options:
            options["limits"] = asdict(options["limits"])
        return {
            "version": _PICKLE_VERSION,
            "bundle": self._networks.bundle._asdict(),
            "options": options,
            "settings": to_plain(self._settings),
            "features": self._features,
            "state": self._save_state(),
            "is_closed": self._is_closed,
            "attributes": {name: value for name, value in vars(self).items() if name not in _OWN_ATTRIBUTES},
        }

    def __setstate__(self, pickled: dict[str, Any]) -> None:
        check_version(pickled.get("version"), _PICKLE_VERSION, f"pickle of {type(self).__name__}")
        options = dict(pickled["options"])
        if "limits" in options:
            options["limits"] = Limits(**options["limits"])
        networks = Networks(Bundle(**pickled["bundle"]), cast(NetworkOptions, options))
        Tracker.__init__(self, networks, from_plain(Settings, pickled["settings"]), **pickled["features"])
        self._load_state(pickled["state"])
        vars(self).update(pickled["attributes"])
        if pickled["is_closed"]:
            self.close()
