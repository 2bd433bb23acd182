"""Records as an .npz file of arrays by frame and track, written without holding them in memory."""

import contextlib
import heapq
import logging
import math
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any

import numpy as np

from lite2onnx.footage.media.schema import FRAME_FIELDS, START_FIELDS, Field, Record, Schema

log = logging.getLogger(__name__)

LARGEST_ARRAY = 1 << 30
"""In bytes. An hour with hundreds of short tracks would give arrays that are nearly all NaN and fit no memory."""
_FRAME_DTYPES = {"frame": "i8", "time": "f8", "file": "U", "width": "i8", "height": "i8"}
_MISSING = {"f": math.nan, "i": -1, "U": ""}


def write_npz(path: Path, schema: Schema, records: Callable[[], Iterable[Record]], name: Path) -> None:
    """Write the archive at `path`; messages call it `name`. `records` is read twice: for the sizes, then the values."""
    survey = _Survey(schema, records())
    column_of = survey.columns(name)
    columns = len(set(column_of.values()))
    with contextlib.ExitStack() as stack:

        def new_array(key: str, dtype: np.dtype[Any], shape: tuple[int, ...]) -> _Array:
            if dtype.kind == "U":
                dtype = np.dtype(f"U{survey.longest_text[key] or 1}")
            return _Array(key, dtype, shape, stack.enter_context(tempfile.TemporaryFile(dir=path.parent)))

        by_frame = [new_array(key, np.dtype(dtype), ()) for key, dtype in _FRAME_DTYPES.items()]
        by_track = {field: new_array(_key(field), field.dtype, (columns, *field.shape)) for field in schema.fields}
        for record in records():
            for array in by_frame:
                array.append({(): record[array.key]})
            for field, array in by_track.items():
                array.append({column_of[subject["id"]]: field.values(subject) for subject in record[schema.key]})

        with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for key, value in _constants(schema, survey.first).items():
                with archive.open(f"{key}.npy", "w") as entry:
                    np.lib.format.write_array(entry, np.asarray(value), allow_pickle=False)
            for array in (*by_frame, *by_track.values()):
                array.copy_to(archive, survey.frames)


class _Survey:
    """A first pass over the records, for the sizes of the arrays."""

    def __init__(self, schema: Schema, records: Iterable[Record]) -> None:
        self.frames = 0
        self.first: Record = dict.fromkeys((*FRAME_FIELDS, *START_FIELDS))
        self.longest_text: Counter[str] = Counter()
        self._spans: dict[int, range] = {}
        self._cell_bytes = max(math.prod(field.shape) * field.dtype.itemsize for field in schema.fields)
        text_fields = [field for field in schema.fields if field.dtype.kind == "U"]
        for frame, record in enumerate(records):
            self.frames += 1
            if frame == 0:
                self.first = record
            self._measure("file", record["file"])
            for subject in record[schema.key]:
                span = self._spans.get(subject["id"], range(frame, frame))
                self._spans[subject["id"]] = range(span.start, frame + 1)
                for field in text_fields:
                    self._measure(_key(field), field.values(subject))

    def columns(self, name: Path) -> dict[int, int]:
        """The column of each id. A track has a column to itself, unless the arrays would be too large."""
        if self.frames * len(self._spans) * self._cell_bytes <= LARGEST_ARRAY:
            return {track: column for column, track in enumerate(sorted(self._spans))}
        log.warning(f"{name} has {len(self._spans):,} tracks, so later ones reuse columns; tell them apart by `id`")
        column_of: dict[int, int] = {}
        free_from: list[tuple[int, int]] = []  # a heap of (frame, column)
        for track, span in self._spans.items():
            column = len(free_from)
            if free_from and free_from[0][0] <= span.start:
                _, column = heapq.heappop(free_from)
            heapq.heappush(free_from, (span.stop, column))
            column_of[track] = column
        return column_of

    def _measure(self, key: str, text: str | None) -> None:
        self.longest_text[key] = max(self.longest_text[key], len(text or ""))


class _Array:
    """An array that grows by a frame at a time, in a temporary file: a zip takes only one entry at once."""

    def __init__(self, key: str, dtype: np.dtype[Any], shape: tuple[int, ...], file: IO[bytes]) -> None:
        self.key = key
        self._missing = np.full(shape, _MISSING[dtype.kind], dtype)
        self._file = file

    def append(self, values_by_index: dict[Any, Any]) -> None:
        row = self._missing.copy()
        for index, values in values_by_index.items():
            if values is not None:
                row[index] = values
        self._file.write(row.tobytes())

    def copy_to(self, archive: zipfile.ZipFile, frames: int) -> None:
        header = {"descr": self._missing.dtype.str, "fortran_order": False, "shape": (frames, *self._missing.shape)}
        with archive.open(f"{self.key}.npy", "w", force_zip64=True) as entry:
            np.lib.format.write_array_header_1_0(entry, header)
            self._file.seek(0)
            shutil.copyfileobj(self._file, entry)


def _key(field: Field) -> str:
    return field.prefix + field.name


def _constants(schema: Schema, first: Record) -> dict[str, Any]:
    constants = {
        "version": first["version"],
        "start_time": np.float64(first["start_time"]),
        "timecode": first["timecode"] or "",
        "creation_time": first["creation_time"] or "",
    }
    for skeleton in schema.skeletons:
        prefix = f"{skeleton.part}_" if skeleton.part else ""
        constants[f"{prefix}names"] = skeleton.names
        constants[f"{prefix}connections"] = skeleton.connections
    for field in schema.fields:
        if field.keys:
            constants[f"{field.prefix}blendshape_names"] = field.keys
    return constants
