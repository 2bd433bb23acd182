"""`SubjectStages`: what the two graphs need to know of hands, of bodies or of faces."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np

from lite2onnx.model import Array
from lite2onnx.tracking.export.draft import Draft
from lite2onnx.tracking.export.stages.crop import GraphFrame
from lite2onnx.tracking.export.stages.detection import Detections
from lite2onnx.tracking.export.stages.regions import Regions, mirrored
from lite2onnx.tracking.export.stages.slots import Slots, latest_wins
from lite2onnx.tracking.export.stages.smoothing import Filters
from lite2onnx.tracking.pipeline import Pipeline
from lite2onnx.tracking.settings import TrackerSettings
from lite2onnx.translate.builder import Value


class ResultArray(NamedTuple):
    value: Value
    """[slots, points, coordinates]."""
    shape: tuple[int, ...]
    """Of one slot's part, in the file."""
    meaning: str
    labels: Sequence[str] = ()
    """What the numbers stand for, if they are positions in a list."""


@dataclass(frozen=True)
class TrackInputs:
    """What `track.onnx` has in hand when it comes to the landmark network."""

    draft: Draft
    frame: GraphFrame
    slots: Slots
    is_occupied: Value
    filters: Filters | None

    def read(self, network: str) -> tuple[int, list[Value]]:
        """The size of a network's crop, and its results for each slot's region."""
        size = self.draft.side_of(network)
        crops = self.frame.crop(self.slots.regions, size)
        return size, self.draft.call(network, crops, is_needed=self.is_occupied)


class Measured(NamedTuple):
    """Like the regions, the pixels are those of the flipped frame if the caller's is a mirror image."""

    is_seen: Value
    raw_pixels: Value
    pixels: Value
    next_slots: Slots
    outputs: Mapping[str, ResultArray]


class SubjectStages(ABC):
    landmark_model: ClassVar[str]
    score_name: ClassVar[str] = "detection_score"
    stray_share: ClassVar[float] = 0
    """For verification: how often some invented landmarks lie far from their places."""
    associate = staticmethod(latest_wins)

    def __init__(self, pipeline: Pipeline[Any, Any]) -> None:
        self.pipeline = pipeline
        self.detector = pipeline.detector.spec
        self.settings: TrackerSettings = pipeline.settings

    @property
    def most_detections(self) -> int:
        """How many take part in the association."""
        return self.settings.count

    @property
    @abstractmethod
    def filter_width(self) -> int:
        """The columns of `filters`, if it is smoothed."""

    @abstractmethod
    def detected_regions(self, detections: Detections) -> Regions: ...

    @abstractmethod
    def measure(self, given: TrackInputs) -> Measured: ...

    @abstractmethod
    def invent(self, rng: np.random.Generator, size: int) -> list[Array]:
        """For verification: what the landmark network might say of a crop, with a presence at the threshold."""

    def world_outputs(self, raw: Value, smooth: Value, meaning: str) -> dict[str, ResultArray]:
        def output(world: Value, meaning: str) -> ResultArray:
            return ResultArray(mirrored(world) if self.settings.mirrored else world, (world.fixed(1), 3), meaning)

        outputs = {"world": output(smooth, meaning)}
        if self.settings.smoother:
            outputs["raw_world"] = output(raw, "`world` before smoothing.")
        return outputs
