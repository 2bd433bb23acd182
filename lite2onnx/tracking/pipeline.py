"""`Pipeline`: what the tracking loop needs to know of hands, of bodies or of faces."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Generic, TypeVar

from lite2onnx.tracking.result import View
from lite2onnx.tracking.settings import TrackerSettings
from lite2onnx.tracking.tracks import Candidate, S, Track, latest_wins
from lite2onnx.tracking.vision.detection import Detector, Found
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.regions import Region

R = TypeVar("R")


class Pipeline(ABC, Generic[S, R]):
    """The networks and the geometry of one kind of subject `S`, which callers get as a result `R`. It has no state."""

    subject_type: type[S]
    settings: TrackerSettings
    detector: Detector
    cuts_to_count = True
    """Whether candidates beyond the count are dropped. Otherwise the count only stops the search."""
    filters_outlast_tracks = False
    """Whether, with a count of one, a new track takes over the filters of the one before it, as in MediaPipe."""

    def search(self, frame: Frame) -> list[Found]:
        """The detections to consider."""
        return self.detector.search(frame, self.settings.count)

    def associate(self, candidates: Sequence[Candidate[S]]) -> list[Candidate[S]]:
        """One candidate for each subject, out of the tracked regions followed by the detected ones."""
        return latest_wins(candidates, self.settings.max_overlap)

    @abstractmethod
    def measure(self, frame: Frame, regions: Sequence[Region]) -> list[S | None]:
        """What each region holds, judged from this frame alone."""

    def likeness(self, track: Track[S], subject: S) -> float:
        """From 0 to 1: how much a subject that was found afresh looks like the one of a track."""
        return track.subject.next_region.overlap(subject.next_region)

    @abstractmethod
    def complete(self, frame: Frame, subject: S, earlier: Track[S] | None) -> S:
        """Add what depends on the subject's past, such as smoothing, and what follows from that."""

    @abstractmethod
    def result(self, tracks: Sequence[Track[S]], view: View) -> R: ...
