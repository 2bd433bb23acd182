"""Records as JSON Lines and as CSV. Both can be read back, which is how a resumed run redraws its earlier frames."""

import csv
import io
import itertools
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from lite2onnx.footage.media.schema import FRAME_FIELDS, START_FIELDS, Field, Record, Schema

_FORMULA = re.compile(r"'*[\s=+\-@]")
"""How a cell begins that a spreadsheet would compute. Apostrophes count, so that ours can be told from a name's."""


class JsonLines:
    """A line for each frame."""

    def header(self) -> str:
        return ""

    def text(self, record: Record) -> str:
        return json.dumps(record, separators=(",", ":")) + "\n"

    def read(self, lines: Iterable[str]) -> Iterator[Record]:
        return map(json.loads, lines)


class Csv:
    """A row for each subject, and one with empty cells for a frame that has none."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._columns = {field: _columns(field) for field in schema.fields}

    def header(self) -> str:
        return _line([*FRAME_FIELDS, *itertools.chain(*self._columns.values()), *START_FIELDS])

    def text(self, record: Record) -> str:
        before = [_cell(record[name]) for name in FRAME_FIELDS]
        after = [_cell(record[name]) for name in START_FIELDS]
        subjects = record[self._schema.key] or [None]
        return "".join(_line([*before, *self._cells(subject), *after]) for subject in subjects)

    def read(self, lines: Iterable[str]) -> Iterator[Record]:
        """Records that hold only the subjects of each frame, which is all that a drawing needs."""
        for _, rows in itertools.groupby(csv.DictReader(lines), lambda row: row["frame"]):
            yield {self._schema.key: [self._subject(row) for row in rows if row["id"]]}

    def _cells(self, subject: Record | None) -> Iterator[Any]:
        for field, columns in self._columns.items():
            values = field.values(subject) if subject else None
            if values is None:
                yield from [None] * len(columns)
            elif field.shape:
                yield from np.ravel(values).tolist()
            else:
                yield _cell(values)

    def _subject(self, row: dict[str, str]) -> Record:
        subject = self._schema.new_subject()
        for field, columns in self._columns.items():
            cells = [row[column] for column in columns]
            if field.part and not row[f"{field.prefix}x0"]:
                continue
            if field.dtype.kind == "U":
                array = np.array([_text(cell) for cell in cells])
            elif field.dtype.kind == "f":
                array = np.array([cell or "nan" for cell in cells], np.float64)
            else:
                array = np.array(cells, field.dtype)
            field.store(subject, array.reshape(field.shape))
        return subject


def _columns(field: Field) -> list[str]:
    name = field.name
    match field.shape:
        case _ if name == "roi":
            names = [f"roi_{each}" for each in ("x", "y", "width", "height", "angle")]
        case _ if field.keys:
            names = [f"blendshape_{key}" for key in field.keys]
        case (points, 3):
            stem = f"{name}_".replace("landmarks_", "")  # x0, world_x0, raw_x0, raw_world_x0
            names = [f"{stem}{axis}{point}" for point in range(points) for axis in "xyz"]
        case shape:
            names = [name + "".join(map(str, index)) for index in np.ndindex(shape)]
    return [field.prefix + each for each in names]


def _cell(value: Any) -> Any:
    """An apostrophe in front keeps text from being a formula."""
    if isinstance(value, str) and _FORMULA.match(value):
        return f"'{value}"
    return value


def _text(cell: str) -> str:
    return cell[1:] if _FORMULA.match(cell) else cell


def _line(cells: Iterable[object]) -> str:
    text = io.StringIO()
    csv.writer(text).writerow(cells)  # with its default line ending, it quotes a cell that holds either character
    return text.getvalue().removesuffix("\r\n") + "\n"
