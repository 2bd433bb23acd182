"""The layout of `track`'s JSON Lines and CSV, as docs/hands.md gives it."""

import csv
import io
import json
from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np

from lite2onnx.hands.geometry import LANDMARKS
from lite2onnx.hands.result import Hands
from lite2onnx.media.footage import Shot

Record: TypeAlias = dict[str, Any]

VERSION = 1
"""Goes up when a field goes or changes its meaning, not when one is added."""
_DECIMALS = 6
_FRAME_FIELDS = ("version", "frame", "time", "file", "width", "height")
_SCALARS = ("id", "side", "handedness", "handedness_score", "presence", "palm_score")
_POINT_PREFIXES = {"landmarks": "", "world": "world_", "raw_landmarks": "raw_", "raw_world": "raw_world_"}


class JsonLines:
    """A line for each frame."""

    def __init__(self, *, with_raw: bool) -> None:
        self._points = _point_fields(with_raw)

    def header(self) -> str:
        return ""

    def text(self, shot: Shot, hands: Hands) -> str:
        return json.dumps({**_frame(shot), "hands": _hands(hands, self._points)}, separators=(",", ":")) + "\n"


class Csv:
    """A row for each hand, and one with empty cells for a frame that has none."""

    def __init__(self, *, with_raw: bool) -> None:
        self._points = _point_fields(with_raw)

    def header(self) -> str:
        return _csv_lines([[*_FRAME_FIELDS, *self._hand_columns()]])

    def text(self, shot: Shot, hands: Hands) -> str:
        rows = [self._cells(hand) for hand in _hands(hands, self._points)] or [[None] * len(self._hand_columns())]
        return _csv_lines([*_frame(shot).values(), *row] for row in rows)

    def _hand_columns(self) -> list[str]:
        region = [f"roi_{part}" for part in ("x", "y", "width", "height", "angle")]
        coordinates = [f"{axis}{index}" for index in range(LANDMARKS) for axis in "xyz"]
        return [*_SCALARS, *region, *(_POINT_PREFIXES[name] + each for name in self._points for each in coordinates)]

    def _cells(self, hand: Record) -> list[Any]:
        coordinates = (number for name in self._points for point in hand[name] for number in point)
        return [*(hand[name] for name in _SCALARS), *hand["roi"], *coordinates]


def _point_fields(with_raw: bool) -> list[str]:
    return [name for name in _POINT_PREFIXES if with_raw or not name.startswith("raw_")]


def _frame(shot: Shot) -> Record:
    height, width = shot.pixels.shape[:2]
    values = VERSION, shot.index, round(shot.seconds, _DECIMALS), shot.file, width, height
    return dict(zip(_FRAME_FIELDS, values, strict=True))


def _hands(hands: Hands, points: Iterable[str]) -> list[Record]:
    attributes = {"id": "ids", "roi": "rois"}
    columns = {name: _plain(getattr(hands, attributes.get(name, name))) for name in (*_SCALARS, "roi", *points)}
    return [{name: column[index] for name, column in columns.items()} for index in range(len(hands))]


def _plain(array: np.ndarray) -> Any:
    return (array.astype(np.float64).round(_DECIMALS) if array.dtype.kind == "f" else array).tolist()


def _csv_lines(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(rows)
    return text.getvalue()
