"""Choosing a tracker by what a bundle holds, and opening any of them with the same keywords."""

from typing import Any

from lite2onnx.errors import InputError, InvalidModelError
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.reader.bundle import matching_names
from lite2onnx.tracking.face.tracker import FaceTracker
from lite2onnx.tracking.hands.tracker import HandTracker
from lite2onnx.tracking.holistic.tracker import HolisticTracker
from lite2onnx.tracking.pose.tracker import PoseTracker
from lite2onnx.tracking.tracker import Tracker
from lite2onnx.tracking.vision.networks import Bundles, read_task

_OF_ONE_PART: tuple[type[Tracker[Any, Any]], ...] = (HandTracker, PoseTracker, FaceTracker)


def tracker_for(task: Bundles, limits: Limits = DEFAULT_LIMITS) -> type[Tracker[Any, Any]]:
    """A bundle has no manifest: only the names of its models tell what it is for."""
    models = read_task(task, limits).models
    fitting = [tracker for tracker in _OF_ONE_PART if matching_names(tracker._kind.models[-1], models)]
    if not fitting:
        kinds = "a hand landmarker, nor a pose, face or holistic one"
        raise InvalidModelError(f"this is not {kinds}: it has {', '.join(models)}")
    return fitting[0] if len(fitting) == 1 else HolisticTracker


def open_tracker(task: Bundles, **keywords: Any) -> Tracker[Any, Any]:
    """The tracker for `task`, with `count` and the thresholds by their common names in `Kind.keywords`."""
    bundle = read_task(task, keywords.get("limits", DEFAULT_LIMITS))
    tracker: Any = tracker_for(bundle)
    for common, names in tracker._kind.keywords.items():
        if common in keywords:
            keywords |= dict.fromkeys(names, keywords.pop(common))
    if (count := keywords.pop("count", 1)) != 1:
        raise InputError(f"a holistic tracker follows one person, not {count}")
    if keywords.pop("min_tracking", 0.5) != 0.5:
        raise InputError("a holistic tracker has no threshold for tracking, since it follows one person")
    opened: Tracker[Any, Any] = tracker(bundle, **keywords)
    return opened
