"""`Tracker`: the one tracking loop. A `Pipeline` tells it all that depends on the subject."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, ClassVar, Generic, Self

import numpy as np
from numpy.typing import ArrayLike

from lite2onnx.errors import InputError, Lite2OnnxError, warn
from lite2onnx.files import pickling
from lite2onnx.limits import Limits
from lite2onnx.options import positive
from lite2onnx.reader.bundle import Bundle
from lite2onnx.targets import TargetName
from lite2onnx.tracking.kind import Kind
from lite2onnx.tracking.pipeline import Pipeline, R
from lite2onnx.tracking.plain import from_plain, to_plain
from lite2onnx.tracking.result import View
from lite2onnx.tracking.settings import TrackerOptions, TrackerSettings, fraction, seconds, smoother
from lite2onnx.tracking.tracks import Candidate, History, S, Track, match, remembered
from lite2onnx.tracking.vision.detection import Found
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import Bundles, Networks
from lite2onnx.tracking.vision.regions import as_regions
from lite2onnx.tracking.vision.smoothing import USUAL_FRAME_SECONDS

_GRACE_FRAMES = 10
"""How long a lost subject keeps its id, beyond the wait for the detector."""
_SUSPICIOUS_STEP = 4
"""In milliseconds, the frames of any camera up to 240 a second are at least this far apart."""
_OWN_ATTRIBUTES = ("_networks", "_settings", "_features", "_pipeline", "_history", "_is_closed", "_has_stepped")


class Tracker(Generic[S, R]):
    """Follows subjects from frame to frame, and runs the detector only while some are missing."""

    subject: ClassVar[str]
    _kind: ClassVar[Kind]
    _history: History[S]
    _has_stepped: bool

    def __init__(
        self, task: Bundles, count: int, thresholds: Sequence[float], options: TrackerOptions, **features: object
    ) -> None:
        """`thresholds` are for detection, presence and tracking. `features` go to this kind's pipeline."""
        called = {common: names[0] for common, names in self._kind.keywords.items()}
        min_detection, min_presence, min_tracking = thresholds
        settings = TrackerSettings(
            count=positive(count, called.get("count", "count")),
            min_detection=fraction(min_detection, called["min_detection"]),
            min_presence=fraction(min_presence, called["min_presence"]),
            max_overlap=fraction(min_tracking, "min_tracking_confidence"),
            detect_every=positive(options.pop("detect_every", 1), "detect_every"),
            smoother=smoother(options.pop("smoothing", False)),
            bgr=bool(options.pop("bgr", False)),
            mirrored=bool(options.pop("mirrored", False)),
        )
        self._open(Networks(task, options), settings, features)

    def _open(self, networks: Networks, settings: TrackerSettings, features: Mapping[str, object]) -> None:
        self._networks = networks
        self._settings = settings
        self._features = features
        try:
            networks.require(self._kind.models, f"{self._kind.name} landmarker")
            self._pipeline: Pipeline[S, R] = self._kind.pipeline(networks, settings, **features)
        except BaseException:
            networks.close()
            raise
        self._is_closed = False
        self._resume(History())

    @property
    def device(self) -> str:
        """Where the models run. Should they differ, it names each, as in "cpu+cuda"."""
        return self._networks.device

    def detect(self, image: ArrayLike, *, rois: ArrayLike | None = None) -> R:
        """What one picture holds, or its `rois` alone. A clip that is being tracked is not disturbed."""
        frame = self._frame(image, time=None)
        candidates = self._detected(frame) if rois is None else self._given(rois, frame)
        return self._result(self._advanced(History(), frame, candidates))

    def track(self, image: ArrayLike, timestamp: float | None = None, *, rois: ArrayLike | None = None) -> R:
        """What a clip's next frame holds. `timestamp` is in seconds; by default 1/30 more than the last.

        `rois` takes the place of the tracked regions and of the search. An earlier timestamp, or a frame of another
        size, is a cut: the subjects after it get new ids.
        """
        history = self._history
        time = history.time + USUAL_FRAME_SECONDS if timestamp is None else seconds(timestamp, "timestamp")
        frame = self._frame(image, time)
        if time < history.time or frame.size != (history.width, history.height):
            history = History(next_id=history.next_id)
        else:
            self._check_step(time - history.time)

        wait = max(history.detector_wait - 1, 0)
        if rois is None:
            candidates = [Candidate(track.subject.next_region, track=track) for track in history.in_view]
            room = max(self._settings.count, len(candidates))  # earlier `rois` may have brought more
            if len(candidates) < room and not wait:
                candidates += self._detected(frame)
                wait = self._settings.detect_every
            candidates = self._pipeline.associate(candidates)
            if self._pipeline.cuts_to_count:
                del candidates[room:]
        else:
            candidates = self._given(rois, frame)
        history = self._advanced(history, frame, candidates)
        result = self._result(history)

        # Only now does the state change, so a frame that is refused costs nothing but itself.
        self._history = replace(history, detector_wait=wait)
        return result

    def reset(self) -> None:
        """Forget the clip. Ids start from 0 again."""
        self._resume(History())

    def export(
        self,
        folder: str | os.PathLike[str],
        *,
        target: TargetName = "portable",
        frame_size: tuple[int, int] | None = None,
        samples: Iterable[ArrayLike] = (),
        device: str = "cpu",
    ) -> dict[str, Any]:
        """Write this tracker as `detect.onnx`, `track.onnx` and `tracker.json`, whose contents are returned.

        `frame_size` is (width, height); by default the graphs take any. They are verified against this tracker first,
        on `device`, with seeded data and with the `samples`, which are pictures or the frames of a clip.
        """
        from lite2onnx.tracking.export.exporter import Original, export

        self._check_is_open()
        original = Original(self._kind, self._networks, self._pipeline, self._features)
        return export(original, Path(folder), target, frame_size, samples, device)

    def close(self) -> None:
        self._is_closed = True
        self._networks.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        count = "" if self._kind.parts else f": num_{self._kind.plural}={self._settings.count}"
        return f"<{type(self).__name__} on {self.device}{count}>"

    # One frame

    def _check_is_open(self) -> None:
        if self._is_closed:
            raise Lite2OnnxError("the tracker is closed")

    def _frame(self, image: ArrayLike, time: float | None) -> Frame:
        self._check_is_open()
        return Frame(image, bgr=self._settings.bgr, flip=self._settings.mirrored, time=time)

    def _check_step(self, step: float) -> None:
        """Only a clip's first step is judged: a long one later on is a pause."""
        if self._has_stepped or not step:
            return
        self._has_stepped = True
        if step >= _SUSPICIOUS_STEP:
            message = f"timestamps are in seconds, but these are {step:g} apart; if they are milliseconds, "
            warn(message + "divide them by 1000, or smoothing will have no effect", UserWarning)

    def _detected(self, frame: Frame) -> list[Candidate[S]]:
        return [Candidate(*found) for found in self._pipeline.search(frame)]

    def _given(self, rois: ArrayLike, frame: Frame) -> list[Candidate[S]]:
        squares = [region.squared(1.0) for region in as_regions(rois)]
        if self._kind.parts and len(squares) > 1:
            raise InputError(f"a HolisticTracker follows one person, but rois has {len(squares)} rows")
        if self._settings.mirrored:
            squares = [square.mirrored(frame.width) for square in squares]
        if np.shape(rois)[-1:] == (4,):
            # The landmark model needs to know which way a subject points. Where no angle is given, the detector tells.
            found = [self._pipeline.detector.search_box(frame, square) for square in squares]
        else:
            found = [Found(square) for square in squares]
        return [Candidate(region, score, roi_index=index) for index, (region, score) in enumerate(found)]

    def _advanced(self, history: History[S], frame: Frame, candidates: Sequence[Candidate[S]]) -> History[S]:
        """The history after one more frame."""
        pipeline = self._pipeline
        subjects = pipeline.measure(frame, [candidate.region for candidate in candidates])
        seen = [(candidate, subject) for candidate, subject in zip(candidates, subjects, strict=True) if subject]
        patience = self._settings.detect_every + _GRACE_FRAMES
        recent = [track for track in history.tracks if track.missed <= patience]
        continued = match(seen, recent, pipeline.likeness)

        tracks = []
        next_id = history.next_id
        for (candidate, subject), track in zip(seen, continued, strict=True):
            score = candidate.detection_score
            if track:
                number = track.id
                score = track.detection_score if math.isnan(score) else score
            else:
                number = next_id
                next_id += 1
            earlier = track or self._predecessor(history, len(seen))
            tracks.append(Track(number, pipeline.complete(frame, subject, earlier), score, candidate.roi_index))
        return History(remembered(tracks, history.tracks, patience), next_id, frame.time, frame.width, frame.height)

    def _predecessor(self, history: History[S], subjects_seen: int) -> Track[S] | None:
        """The lost track whose filters a new one takes over, if any."""
        is_alone = self._settings.count == subjects_seen == 1
        if not (is_alone and self._pipeline.filters_outlast_tracks and history.tracks):
            return None
        latest = history.tracks[0]
        return replace(latest, missed=latest.missed + 1)

    def _result(self, history: History[S]) -> R:
        return self._pipeline.result(history.in_view, View(history.width, history.height, self._settings.mirrored))

    def _empty_result(self) -> R:
        return self._result(History(width=1, height=1))

    # Checkpoints and pickles

    def _save_state(self) -> dict[str, Any]:
        """Where the clip stands, without models or settings, as data that JSON can hold."""
        return pickling.versioned({"subject": self._kind.name, "clip": to_plain(self._history)})

    def _load_state(self, state: Mapping[str, Any]) -> None:
        """Carry on from the state of a tracker that had the same models and settings."""
        try:
            saved = pickling.contents(state, "tracker's state")
            if saved["subject"] != self._kind.name:
                raise InputError(f"this is the state of a {saved['subject']} tracker, not of a {type(self).__name__}")
            history = from_plain(History, saved["clip"], self._pipeline.subject_type)
            self._result(history)  # fails on arrays of the wrong shape
        except InputError:
            raise
        except (LookupError, TypeError, ValueError) as error:
            raise InputError(f"the tracker's state is damaged: {error!r}") from error
        self._resume(history)

    def _resume(self, history: History[S]) -> None:
        self._history = history
        self._has_stepped = bool(history.width)  # a clip that is taken up again may well have paused

    def __getstate__(self) -> dict[str, Any]:
        options: dict[str, Any] = {**self._networks.options, "report": None}
        if "limits" in options:
            options["limits"] = asdict(options["limits"])
        contents = {
            "bundle": self._networks.bundle._asdict(),
            "options": options,
            "settings": to_plain(self._settings),
            "features": self._features,
            "state": self._save_state(),
            "is_closed": self._is_closed,
            "attributes": {name: value for name, value in vars(self).items() if name not in _OWN_ATTRIBUTES},
        }
        return pickling.versioned(contents)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The receiving process may have other devices, so it opens and verifies the models again."""
        saved = pickling.contents(state, type(self).__name__)
        options = saved["options"].copy()
        if "limits" in options:
            options["limits"] = Limits(**options["limits"])
        networks = Networks(Bundle(**saved["bundle"]), options)
        self._open(networks, from_plain(TrackerSettings, saved["settings"]), saved["features"])
        self._load_state(saved["state"])
        vars(self).update(saved["attributes"])
        if saved["is_closed"]:
            self.close()
