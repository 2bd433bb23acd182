"""What every clip of a run has in common: the bundle and the options."""

import functools
import hashlib
import importlib.util
import json
import os
import secrets
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias, TypedDict

from lite2onnx.errors import InputError, InvalidModelError, Lite2OnnxError, about
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.reader import read_bytes

if TYPE_CHECKING:
    from lite2onnx.backends.device import Adapter
    from lite2onnx.tracking.tracker import Tracker

StrPath: TypeAlias = str | os.PathLike[str]
AnyTracker: TypeAlias = "Tracker[Any, Any]"


class TrackOptions(TypedDict, total=False):
    num_hands: int
    num_poses: int
    num_faces: int
    min_detection: float
    min_presence: float
    min_tracking: float
    detect_every: int
    smoothing: bool | tuple[float, float]
    part_smoothing: bool | tuple[float, float]
    mirrored: bool
    fps: float | None
    quantize: bool
    quantize_budget: float

    device: str
    threads: int | None
    adapter: "Adapter"
    limits: Limits
    cache: bool | StrPath


_DEFAULTS: dict[str, Any] = {
    "num_hands": 2,
    "num_poses": 1,
    "num_faces": 1,
    "min_detection": 0.5,
    "min_presence": 0.5,
    "min_tracking": 0.5,
    "detect_every": 1,
    "smoothing": False,
    "mirrored": False,
    "fps": None,
}
"""The defaults of the options that decide the records. The others say only where and how the models run."""


class Settings:
    """The bundle and options of a run. A pickle holds the bundle's path and digest; a worker reads the bytes itself."""

    def __init__(self, task: StrPath | Sequence[StrPath], options: TrackOptions, *, resume: bool) -> None:
        if not all(map(importlib.util.find_spec, ("av", "PIL"))):
            raise Lite2OnnxError("track needs the `video` extra: pip install av pillow pillow-heif")
        if unknown := sorted(options.keys() - TrackOptions.__annotations__.keys()):
            raise InputError(f"unknown option: {unknown[0]}")
        self.options: dict[str, Any] = dict(options)
        self.resume = resume
        self.rate = _rate(options.get("fps"))
        self.frame_threads = (os.cpu_count() or 1) > 1
        """Whether there are cores for a video's decoder to work ahead on."""
        self.run = secrets.token_hex(8)
        """Marks this run's checkpoints, so that the retry of a clip carries on from them."""
        self.tasks = paths(task)
        self._bundles = [read_bytes(path) for path in self.tasks]
        self.sha256 = _digest(self._bundles)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"tasks": [path.absolute() for path in self.tasks], "_bundles": []}

    @functools.cached_property
    def deciding(self) -> dict[str, Any]:
        """The options that decide the records, as a checkpoint stores them."""
        values = {name: self.options.get(name, default) for name, default in _DEFAULTS.items()}
        for name in ("part_smoothing", "quantize", "quantize_budget"):  # older checkpoints lack these
            if (value := self.options.get(name)) is not None and value is not False:
                values[name] = value
        return dict(json.loads(json.dumps(values, default=float)))

    def open_tracker(self) -> AnyTracker:
        from lite2onnx.tracking.choosing import open_tracker, tracker_for
        from lite2onnx.tracking.vision.networks import read_task

        bundles = self._bundles or [read_bytes(path) for path in self.tasks]
        name = ", ".join(map(str, self.tasks))
        if _digest(bundles) != self.sha256:
            raise InvalidModelError(f"{name} is not the file that this run began with")
        keywords = _DEFAULTS | self.options
        del keywords["fps"]
        with about(name):
            bundle = read_task(bundles, keywords.get("limits", DEFAULT_LIMITS))
            kind = tracker_for(bundle)._kind
            for plural in sorted({"hands", "poses", "faces"} - {kind.plural}):
                if f"num_{plural}" in self.options:
                    raise InputError(f"this is a {kind.name} tracker, which takes no number of {plural}")
                del keywords[f"num_{plural}"]
            if kind.name != "holistic" and keywords.pop("part_smoothing", False):
                raise InputError(f"this is a {kind.name} tracker, which has no parts to smooth")
            return open_tracker(bundle, **keywords)


def paths(given: StrPath | Sequence[StrPath]) -> list[Path]:
    if isinstance(given, str | os.PathLike):
        return [Path(given)]
    return [Path(each) for each in given]


def _digest(bundles: Sequence[bytes]) -> str:
    return "+".join(hashlib.sha256(bundle).hexdigest() for bundle in bundles)


def _rate(fps: float | None) -> Fraction | None:
    if fps is None:
        return None
    if not isinstance(fps, int | float | Fraction) or not 0.01 <= fps <= 10_000:
        raise InputError(f"fps must be a number from 0.01 to 10,000, not {fps!r}")
    return Fraction(fps).limit_denominator(1001)
