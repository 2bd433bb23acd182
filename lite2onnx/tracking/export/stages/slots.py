"""The rows of `regions`, and which subject each holds from frame to frame, as in `tracks.py`."""

from typing import NamedTuple

import numpy as np

from lite2onnx.tracking.export.stages.arrays import (
    COORDINATES,
    POINTS,
    SLOTS,
    constant,
    earlier,
    either,
    first_best,
    flag,
    joined,
    largest,
    mixed,
    part,
    shaped,
    slots_as_points,
    total,
)
from lite2onnx.tracking.export.stages.regions import Regions
from lite2onnx.translate.builder import Value

GEOMETRY = ("x", "y", "width", "height", "cos", "sin")
COLUMNS = (*GEOMETRY, "number", "last_number", "detection_score", "votes")


class Slots(NamedTuple):
    regions: Regions
    number: Value
    """The subject's id plus 1. It is 0 until the landmark network has confirmed a detection."""
    last_number: Value
    """The highest that has been given out. Every subject carries it, since an empty slot can hold nothing."""
    detection_score: Value
    votes: Value
    """Positive for a right hand."""

    @classmethod
    def of(cls, rows: Value) -> "Slots":
        rows = shaped(rows, 1, len(COLUMNS))
        regions = Regions(*(part(rows, COORDINATES, start, start + 2) for start in range(0, len(GEOMETRY), 2)))
        return cls(regions, *(part(rows, COORDINATES, column) for column in range(len(GEOMETRY), len(COLUMNS))))

    @property
    def rows(self) -> Value:
        return joined(COORDINATES, *self.regions, *self[1:])

    @property
    def is_occupied(self) -> Value:
        return flag(self.regions.width > 0)

    @property
    def is_tracked(self) -> Value:
        return flag(self.number > 0)

    def numbered(self, is_seen: Value) -> "Slots":
        """With the next numbers for the subjects that are seen for the first time."""
        is_new = is_seen * (1 - self.is_tracked)
        last = largest(self.last_number, SLOTS)
        number = self.number + is_new * (last + 1 + _places(is_new))
        return self._replace(number=number, last_number=is_seen * (last + total(is_new, SLOTS)))


def tracked_wins(slots: Slots, is_candidate: Value, max_overlap: float, tracked: int) -> tuple[Slots, Value]:
    """The candidates, and flags on those that stay: the first `tracked`, and each that overlaps none before it."""
    return slots, without_rivals(is_candidate, _overlaps(slots, max_overlap), tracked)


def without_rivals(is_candidate: Value, are_rivals: Value, safe: int) -> Value:
    """Flags on the first `safe` candidates, and on each later one that is no rival of a flagged one before it."""
    stays = part(is_candidate, SLOTS, 0, safe)
    for slot in range(safe, is_candidate.fixed(SLOTS)):
        rivals = part(part(are_rivals, SLOTS, slot), POINTS, 0, slot) * slots_as_points(stays)
        stays = joined(SLOTS, stays, part(is_candidate, SLOTS, slot) * (1 - largest(rivals, POINTS)))
    return stays


def latest_wins(slots: Slots, is_candidate: Value, max_overlap: float, tracked: int) -> tuple[Slots, Value]:
    """The candidates, and flags on those that no later one evicts. Each continues the oldest track that it evicted."""
    count = is_candidate.fixed(SLOTS)
    is_later = earlier(count).transpose(1, 0, 2)
    rivals = _overlaps(slots, max_overlap) * is_later * is_candidate * slots_as_points(is_candidate)
    is_evicted = largest(rivals, POINTS)

    # A track passes to its first rival, and from that to the next, until it comes to one that stays.
    passes_to = either(is_evicted, first_best(rivals), slots.number.g.const(np.eye(count)[..., None], np.float32))
    moves = shaped(passes_to, 1, count)
    holders = part(moves, SLOTS, 0, tracked)
    for _ in range(count - 2):
        holders = mixed(shaped(holders, count, 1), moves)
    inherits = (holders * part(slots.is_tracked, SLOTS, 0, tracked)).transposed((2, 0, 1))

    numbers = slots_as_points(part(slots.number, SLOTS, 0, tracked))
    oldest = first_best(1 / (numbers + 1), inherits) * inherits
    number, score = (mixed(oldest, part(column, SLOTS, 0, tracked)) for column in (slots.number, slots.detection_score))
    score = either(slots.is_tracked, score, slots.detection_score)  # a detection brings its own
    return slots._replace(number=number, detection_score=score), is_candidate - is_evicted


def first_rows(rows: Value, is_kept: Value, count: int) -> Value:
    """The first `count` rows that are kept, and then zeros."""
    misplaced = slots_as_points(_places(is_kept)) - constant(range(count), SLOTS)
    return mixed(flag(misplaced * misplaced < 0.5) * slots_as_points(is_kept), rows)


def _places(flags: Value) -> Value:
    """For each slot, how many before it are flagged."""
    return total(slots_as_points(flags) * earlier(flags.fixed(SLOTS)), POINTS)


def _overlaps(slots: Slots, max_overlap: float) -> Value:
    return flag(slots.regions.upright_boxes.pairwise_iou() > max_overlap)
