"""Which subject is which, from frame to frame. All of it is immutable, so a frame that fails changes nothing."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

from lite2onnx.tracking.vision.regions import Region
from lite2onnx.tracking.vision.smoothing import USUAL_FRAME_SECONDS

_SAME_PLACE = 0.25
"""The overlap of regions from which a subject that was found afresh is taken for one already known."""


class Subject(Protocol):
    """One hand, body or face in one frame: a frozen dataclass of numbers, text and arrays."""

    @property
    def next_region(self) -> Region:
        """Where to look for it in the next frame."""


S = TypeVar("S", bound=Subject)


@dataclass(frozen=True)
class Track(Generic[S]):
    id: int
    subject: S
    """The subject as it was last seen."""
    detection_score: float
    """From the detector's last sight of the subject; NaN if it had none."""
    roi_index: int = -1
    """Which of the caller's regions it was last seen in, if any."""
    missed: int = 0
    """Frames since it was last seen."""


@dataclass(frozen=True)
class History(Generic[S]):
    """All that a tracker remembers of a clip."""

    tracks: tuple[Track[S], ...] = ()
    """The most recently seen first."""
    next_id: int = 0
    time: float = -USUAL_FRAME_SECONDS
    width: int = 0
    height: int = 0
    detector_wait: int = 0
    """The detector may run again after this many frames."""

    @property
    def in_view(self) -> list[Track[S]]:
        return [track for track in self.tracks if not track.missed]


@dataclass(frozen=True)
class Candidate(Generic[S]):
    """A region that may hold a subject: the detector's, the caller's, or that of a track."""

    region: Region
    detection_score: float = math.nan
    track: Track[S] | None = None
    roi_index: int = -1


def tracked_wins(candidates: Sequence[Candidate[S]], max_overlap: float) -> list[Candidate[S]]:
    """The candidates, less each detection that overlaps an earlier candidate."""
    kept: list[Candidate[S]] = []
    for candidate in candidates:
        if candidate.track or all(candidate.region.overlap(other.region) <= max_overlap for other in kept):
            kept.append(candidate)
    return kept


def latest_wins(candidates: Sequence[Candidate[S]], max_overlap: float) -> list[Candidate[S]]:
    """Each candidate evicts the earlier ones that it overlaps, and continues the oldest of their tracks."""
    kept: list[Candidate[S]] = []
    for candidate in candidates:
        evicted = [other for other in kept if candidate.region.overlap(other.region) > max_overlap]
        kept = [other for other in kept if not any(other is gone for gone in evicted)]
        tracks = [each.track for each in (*evicted, candidate) if each.track]
        kept.append(replace(candidate, track=min(tracks, key=lambda track: track.id, default=None)))
    return kept


def match(
    seen: Sequence[tuple[Candidate[S], S]],
    known: Sequence[Track[S]],
    likeness: Callable[[Track[S], S], float],
) -> list[Track[S] | None]:
    """The track that each subject continues: its candidate's, or else the most alike that is free."""
    matches = [candidate.track for candidate, _ in seen]
    pairs = [
        (likeness(track, subject), index, track)
        for index, (candidate, subject) in enumerate(seen)
        if candidate.track is None
        for track in known
    ]
    for score, index, track in sorted(pairs, key=lambda pair: -pair[0]):
        is_free = not any(track is taken for taken in matches)
        if score > _SAME_PLACE and is_free and matches[index] is None:
            matches[index] = track
    return matches


def remembered(seen: Sequence[Track[S]], known: Sequence[Track[S]], patience: int) -> tuple[Track[S], ...]:
    """The tracks seen, then those missed for up to `patience` frames. The latest stays however old it is."""
    ids = {track.id for track in seen}
    lost = [replace(track, missed=track.missed + 1) for track in known if track.id not in ids]
    recent = [track for track in lost if track.missed <= patience]
    return (*seen, *recent) or tuple(lost[:1])
