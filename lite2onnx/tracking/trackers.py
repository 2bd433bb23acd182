"""Choosing a tracker by what a bundle holds, and opening any of them with the same keywords."""

from typing import Any

from lite2onnx.errors import InputError, InvalidModelError
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.reader.bundle import matching_names
from lite2onnx.tracking.face import pipeline as faces
from lite2onnx.tracking.face.tracker import FaceTracker
from lite2onnx.tracking.hands import pipeline as hands
from lite2onnx.tracking.hands.tracker import HandTracker
from lite2onnx.tracking.holistic.tracker import HolisticTracker
from lite2onnx.tracking.pose import pipeline as poses
from lite2onnx.tracking.pose.tracker import PoseTracker
from lite2onnx.tracking.tracker import Tracker
from lite2onnx.tracking.vision.networks import Bundles, read_task

_BY_LANDMARK_MODEL: dict[str, type[Tracker[Any, Any]]] = {
    hands.LANDMARK_MODEL: HandTracker,
    poses.LANDMARK_MODEL: PoseTracker,
    faces.LANDMARK_MODEL: FaceTracker,
}
_DEFAULT_THRESHOLD = 0.5


def tracker_for(task: Bundles, limits: Limits = DEFAULT_LIMITS) -> type[Tracker[Any, Any]]:
    """A bundle has no manifest: only the names of its models tell what it is for."""
    models = read_task(task, limits).models
    fitting = [tracker for name, tracker in _BY_LANDMARK_MODEL.items() if matching_names(name, models)]
    if not fitting:
        kinds = "a hand landmarker, nor a pose, face or holistic one"
        raise InvalidModelError(f"this is not {kinds}: it has {', '.join(models)}")
    return fitting[0] if len(fitting) == 1 else HolisticTracker


def open_tracker(
    task: Bundles,
    *,
    count: int | None = None,
    min_detection: float = _DEFAULT_THRESHOLD,
    min_presence: float = _DEFAULT_THRESHOLD,
    min_tracking: float = _DEFAULT_THRESHOLD,
    **keywords: Any,
) -> Tracker[Any, Any]:
    """`count` is the most subjects to find. A holistic tracker applies each threshold to all of its parts."""
    bundle = read_task(task, keywords.get("limits", DEFAULT_LIMITS))
    tracker: Any = tracker_for(bundle)
    if tracker is HolisticTracker:
        if count not in (None, 1):
            raise InputError(f"a holistic tracker follows one person, not {count}")
        if min_tracking != _DEFAULT_THRESHOLD:
            raise InputError("a holistic tracker has no threshold for tracking, since it follows one person")
        keywords |= {f"min_{part}_detection_confidence": min_detection for part in ("pose", "face")}
        keywords |= {f"min_{part}_landmarks_confidence": min_presence for part in ("pose", "face", "hand")}
    else:
        keywords |= {
            f"num_{tracker.subject}s": 1 if count is None else count,
            f"min_{tracker.subject}_detection_confidence": min_detection,
            f"min_{tracker.subject}_presence_confidence": min_presence,
            "min_tracking_confidence": min_tracking,
        }
    opened: Tracker[Any, Any] = tracker(bundle, **keywords)
    return opened
