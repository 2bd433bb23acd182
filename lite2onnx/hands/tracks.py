"""Which hand is which, from frame to frame."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from lite2onnx.hands.geometry import Hand
from lite2onnx.vision.regions import Region
from lite2onnx.vision.smoothing import OneEuro, Smoothed

_SAME_PLACE = 0.25
"""The overlap of regions from which a hand that was found afresh is taken for one already known."""
_SURE_OF_SIDE = 0.4
"""How far from an even chance a side must be judged to tell two hands in the same place apart."""


@dataclass(frozen=True)
class Track:
    id: int
    hand: Hand
    """As last seen."""
    palm_score: float
    votes: float
    """Positive for a right hand. Each frame counts by how sure it was."""
    smoothed: Smoothed | None
    """Of the pixels and the world landmarks, stacked."""
    missed: int = 0
    """Frames since it was last seen."""


class Lead(NamedTuple):
    """A place to look for a hand: a palm's, a caller's, or where a track was a frame ago."""

    region: Region
    palm_score: float = math.nan
    track: Track | None = None


class Sighting(NamedTuple):
    lead: Lead
    hand: Hand


@dataclass
class Tracks:
    patience: int
    """For how many frames a hand that was lost can get its id back."""
    smoother: OneEuro | None = None
    known: list[Track] = field(default_factory=list)
    next_id: int = 0

    def leads(self) -> list[Lead]:
        return [Lead(track.hand.next_region, track=track) for track in self.known if not track.missed]

    def update(self, sightings: Sequence[Sighting], time: float) -> list[Track]:
        """Take in a frame, and return the track of each of its hands."""
        matches = zip(sightings, self._match(sightings), strict=True)
        seen = [self._continued(track, sighting, time) for sighting, track in matches]
        ids = {track.id for track in seen}
        lost = [replace(track, missed=track.missed + 1) for track in self.known if track.id not in ids]
        self.known = seen + [track for track in lost if track.missed <= self.patience]
        return seen

    def _match(self, sightings: Sequence[Sighting]) -> list[Track | None]:
        matches = [sighting.lead.track for sighting in sightings]
        pairs = [
            (_likeness(track, hand), index, track)
            for index, (lead, hand) in enumerate(sightings)
            if lead.track is None
            for track in self.known
        ]
        for likeness, index, track in sorted(pairs, key=lambda pair: -pair[0]):
            if likeness > _SAME_PLACE and matches[index] is None and not any(track is taken for taken in matches):
                matches[index] = track
        return matches

    def _continued(self, track: Track | None, sighting: Sighting, time: float) -> Track:
        lead, hand = sighting
        if track is None:
            track = Track(self.next_id, hand, math.nan, 0.0, None)
            self.next_id += 1
        palm_score = track.palm_score if math.isnan(lead.palm_score) else lead.palm_score
        return Track(track.id, hand, palm_score, track.votes + hand.rightness - 0.5, self._smooth(track, hand, time))

    def _smooth(self, track: Track, hand: Hand, time: float) -> Smoothed | None:
        if self.smoother is None:
            return None
        raw = np.stack([hand.pixels, hand.world])
        sizes = np.ptp(raw[..., :2], axis=1, keepdims=True).mean(axis=2, keepdims=True)
        return self.smoother.step(None if track.missed else track.smoothed, raw, time, np.where(sizes > 0, sizes, 1))


def _likeness(track: Track, hand: Hand) -> float:
    is_other_hand = track.missed and (hand.rightness - 0.5) * math.copysign(1, track.votes) < -_SURE_OF_SIDE
    return 0.0 if is_other_hand else track.hand.next_region.overlap(hand.next_region)
