"""What a record holds for each kind of tracker, as docs/footage.md gives it."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from lite2onnx.footage.media.shot import Shot

if TYPE_CHECKING:
    from lite2onnx.tracking.kind import Kind

Record: TypeAlias = dict[str, Any]

VERSION = 1
"""Goes up when a field goes or changes its meaning, not when one is added."""
FRAME_FIELDS = ("version", "frame", "time", "file", "width", "height")
START_FIELDS = ("start_time", "timecode", "creation_time")

_DECIMALS = 6
_NOT_OF_A_PART = ("id", "side", "handedness", "handedness_score", "palm_score")
"""A person's parts share the person's id, and the body tells which hand is which."""
_ATTRIBUTES = {"id": "ids", "roi": "rois"}


@dataclass(frozen=True)
class Field:
    name: str
    part: str | None
    """The part of a person that the field belongs to."""
    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    keys: Sequence[str] = ()
    """The names of the field's values, if they go by name."""

    @property
    def prefix(self) -> str:
        return f"{self.part}_" if self.part else ""

    def values(self, subject: Record) -> Any:
        """The field's values in one subject's record; None if the part is missing."""
        owner = subject[self.part] if self.part else subject
        if owner is None:
            return None
        value = owner[self.name]
        return list(value.values()) if self.keys else value

    def store(self, subject: Record, array: np.ndarray) -> None:
        value = _plain(array)
        if self.keys:
            value = dict(zip(self.keys, value, strict=True))
        if self.part:
            subject[self.part] = (subject[self.part] or {}) | {self.name: value}
        else:
            subject[self.name] = value


@dataclass(frozen=True)
class Skeleton:
    kind: str
    part: str | None
    names: Sequence[str]
    connections: Sequence[tuple[int, int]]


class Schema:
    """`empty` is a result without rows, which shows the shapes, and what the bundle cannot give."""

    def __init__(self, kind: "Kind", empty: Any, *, with_raw: bool, with_gestures: bool) -> None:
        self.key = kind.plural
        self.fields: list[Field] = []
        self.skeletons: list[Skeleton] = []
        left_out: set[str] = set()
        if not with_raw:
            left_out |= {"raw_landmarks", "raw_world"}
        if not with_gestures:
            left_out |= {"gesture", "gesture_score"}
        self._add(kind, None, empty, left_out)
        for part, part_kind in kind.parts.items():
            self._add(part_kind, part, getattr(empty, part), left_out.union(_NOT_OF_A_PART))

    def record(self, shot: Shot, result: Any) -> Record:
        height, width = shot.pixels.shape[:2]
        start = shot.start
        frame = VERSION, shot.index, _plain(shot.seconds), shot.file, width, height
        clocks = _plain(start.seconds), start.timecode, start.creation_time
        return {
            **dict(zip(FRAME_FIELDS, frame, strict=True)),
            self.key: [self._subject(result, row) for row in range(len(result))],
            **dict(zip(START_FIELDS, clocks, strict=True)),
        }

    def new_subject(self) -> Record:
        return {"id": None} | {skeleton.part: None for skeleton in self.skeletons if skeleton.part}

    def bodies(self, record: Record) -> Iterator[tuple[Skeleton, int, Record]]:
        """Each set of landmarks in a frame, with its subject's id."""
        for subject in record[self.key]:
            for skeleton in self.skeletons:
                if body := subject[skeleton.part] if skeleton.part else subject:
                    yield skeleton, subject["id"], body

    def _add(self, kind: "Kind", part: str | None, empty: Any, left_out: set[str]) -> None:
        if not kind.parts:
            self.skeletons.append(Skeleton(kind.name, part, empty.names, empty.connections))
        for name in kind.record_fields:
            if name not in left_out and (array := _array(empty, name)) is not None:
                keys = empty.blendshape_names if name == "blendshapes" else ()
                self.fields.append(Field(name, part, array.shape[1:], array.dtype, keys))

    def _subject(self, result: Any, row: int) -> Record:
        subject = self.new_subject()
        for field in self.fields:
            owner = getattr(result, field.part) if field.part else result
            if row < len(owner):
                field.store(subject, _array(owner, field.name)[row])
        return subject


def _array(result: Any, name: str) -> Any:
    return getattr(result, _ATTRIBUTES.get(name, name))


def _plain(value: Any) -> Any:
    """A value as JSON can hold it: rounded, and with None where it is not finite."""
    if isinstance(value, float):
        return round(value, _DECIMALS) if math.isfinite(value) else None
    array = np.asarray(value)
    if array.dtype.kind != "f":
        return array.tolist()
    array = np.asarray(array.astype(np.float64).round(_DECIMALS))
    is_finite = np.isfinite(array)
    if not is_finite.all():
        array = array.astype(object)
        array[~is_finite] = None
    return array.tolist()
