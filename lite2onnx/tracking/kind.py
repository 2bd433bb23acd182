"""`Kind`: the one record of what is tracked, be it hands, bodies, faces or whole people."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from lite2onnx.tracking.pipeline import Pipeline


@dataclass(frozen=True, kw_only=True)
class Kind:
    name: str
    plural: str
    pipeline: Callable[..., Pipeline[Any, Any]]
    models: tuple[str, ...]
    """Those that a bundle must hold. The last gives the landmarks."""
    keywords: Mapping[str, tuple[str, ...]]
    """What the tracker's constructor calls `count`, `min_detection`, `min_presence` and `min_tracking`."""
    record_fields: tuple[str, ...]
    """The result's arrays that go into a track record, in their order there."""
    parts: Mapping[str, "Kind"] = field(default_factory=dict)


def usual_keywords(name: str) -> dict[str, tuple[str, ...]]:
    """MediaPipe's keywords for a landmarker of one part."""
    return {
        "count": (f"num_{name}s",),
        "min_detection": (f"min_{name}_detection_confidence",),
        "min_presence": (f"min_{name}_presence_confidence",),
        "min_tracking": ("min_tracking_confidence",),
    }
