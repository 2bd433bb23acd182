"""Loading the pickles of release 0.1.0, which hold a `HandTracker`'s attributes and name its private classes.

The classes that are gone have stand-ins here, under their old names.
"""

from dataclasses import replace
from typing import Any

from lite2onnx.reader.bundle import Bundle
from lite2onnx.tracking import tracks
from lite2onnx.tracking.hands.pipeline import LANDMARK_MODEL, PALMS
from lite2onnx.tracking.settings import TrackerSettings
from lite2onnx.tracking.tracker import Tracker
from lite2onnx.tracking.vision.networks import Networks


class _Record:
    """Takes whatever attributes a pickle gives it."""


class CropNetwork:
    def __init__(self, model: bytes, options: dict[str, Any]) -> None:
        self.model = model
        self.options = options


HandModels = Tracks = Track = _Record


def restore(tracker: Tracker[Any, Any], attributes: dict[str, Any]) -> None:
    old = dict(attributes)
    settings = TrackerSettings(
        count=old.pop("_num_hands"),
        min_detection=old.pop("_min_palm_score"),
        min_presence=old.pop("_min_presence"),
        max_overlap=old.pop("_max_overlap"),
        detect_every=old.pop("_detect_every"),
        smoother=old.pop("_smoother"),
        bgr=old.pop("_bgr"),
        mirrored=old.pop("_mirrored"),
    )
    old_models = old.pop("_models")
    old_models._palms.close()
    models = {PALMS.model: old_models._palms._loaded.source, LANDMARK_MODEL: old_models._landmarks.model}
    tracker._open(Networks(Bundle(models, {}), old_models._landmarks.options), settings, {})

    old_tracks = old.pop("_tracks")
    known = tuple(map(_track, old_tracks.known))
    width, height = old.pop("_size")
    history = tracks.History(known, old_tracks.next_id, old.pop("_time"), width, height, old.pop("_detector_wait"))
    tracker._resume(history)
    if old.pop("_is_closed"):
        tracker.close()
    vars(tracker).update(old)


def _track(old: Any) -> tracks.Track[Any]:
    hand = replace(old.hand, votes=old.votes, smoothed=old.smoothed)
    return tracks.Track(old.id, hand, old.palm_score, missed=old.missed)
