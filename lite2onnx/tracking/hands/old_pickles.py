"""Loading the pickles of release 0.1.0, which hold a `HandTracker`'s attributes and name its private classes.

The classes that are gone have stand-ins here, under their old names.
"""

from dataclasses import asdict, replace
from typing import Any

from lite2onnx.tracking import tracks
from lite2onnx.tracking.hands.pipeline import LANDMARK_MODEL, PALMS
from lite2onnx.tracking.plain import to_plain
from lite2onnx.tracking.settings import Settings


class _Record:
    """Takes whatever attributes a pickle gives it."""


class CropNetwork:
    def __init__(self, model: bytes, options: dict[str, Any]) -> None:
        self.model = model
        self.options = options


HandModels = Tracks = Track = _Record


def migrated(attributes: dict[str, Any]) -> dict[str, Any]:
    """The same tracker as a pickle of version 1."""
    old = dict(attributes)
    settings = Settings(
        count=old.pop("_num_hands"),
        min_detection=old.pop("_min_palm_score"),
        min_presence=old.pop("_min_presence"),
        max_overlap=old.pop("_max_overlap"),
        detect_every=old.pop("_detect_every"),
        smoother=old.pop("_smoother"),
        bgr=old.pop("_bgr"),
        mirrored=old.pop("_mirrored"),
    )
    old_tracks = old.pop("_tracks")
    known = tuple(map(_track, old_tracks.known))
    width, height = old.pop("_size")
    clip = tracks.Clip(known, old_tracks.next_id, old.pop("_time"), width, height, old.pop("_detector_wait"))

    old_models = old.pop("_models")
    old_models._palms.close()
    models = {PALMS.model: old_models._palms._source, LANDMARK_MODEL: old_models._landmarks.model}
    options = dict(old_models._landmarks.options)
    if "limits" in options:
        options["limits"] = asdict(options["limits"])
    return {
        "version": 1,
        "bundle": {"models": models, "files": {}},
        "options": options,
        "settings": to_plain(settings),
        "features": {},
        "state": {"version": 1, "subject": "hand", "clip": to_plain(clip)},
        "is_closed": old.pop("_is_closed"),
        "attributes": old,
    }


def _track(old: Any) -> tracks.Track[Any]:
    hand = replace(old.hand, votes=old.votes, smoothed=old.smoothed)
    return tracks.Track(old.id, hand, old.palm_score, missed=old.missed)
