"""The publisher's metadata: a second flatbuffer, and label files in a zip after the model."""

import codecs
import io
import zipfile

from lite2onnx.model import Metadata, Normalization
from lite2onnx.reader.archives import read_entry
from lite2onnx.reader.tables import File

_ABOUT_SLOTS = {"name": 0, "description": 1, "version": 2, "author": 4, "license": 5}
_SUBGRAPHS = 3
_INPUTS, _OUTPUTS = 2, 3
_PROCESS_UNITS, _ASSOCIATED_FILES = 4, 6
_NORMALIZATION_UNIT = 1
_LABEL_FILE_TYPES = (2, 3)
_LINE_COST = 128
"""Roughly the memory that one label becomes, besides its text."""


def read_metadata(raw: bytes, file: File) -> Metadata:
    root = File(raw, file.limits).root()
    about = {key: root.text(slot) for key, slot in _ABOUT_SLOTS.items() if root.text(slot)}
    if not (subgraphs := root.tables(_SUBGRAPHS)):
        return Metadata(about)
    normalization = {
        position: Normalization(*(tuple(unit.table(1).numbers(slot, "<f4").tolist()) for slot in (0, 1)))
        for position, tensor in enumerate(subgraphs[0].tables(_INPUTS))
        for unit in tensor.tables(_PROCESS_UNITS)
        if unit.byte(0) == _NORMALIZATION_UNIT
    }
    label_files = {
        packed.text(0)
        for tensor in subgraphs[0].tables(_OUTPUTS)
        for packed in tensor.tables(_ASSOCIATED_FILES)
        if packed.byte(2) in _LABEL_FILE_TYPES
    }
    return Metadata(about, normalization, _labels(label_files, file))


def _labels(names: set[str], file: File) -> dict[str, tuple[str, ...]]:
    if not names or not zipfile.is_zipfile(io.BytesIO(file.data)):
        return {}
    with zipfile.ZipFile(io.BytesIO(file.data)) as archive:
        entries = [entry for entry in archive.infolist() if entry.filename in names]
        file.count_unpacked(sum(entry.file_size for entry in entries))
        return {entry.filename: _lines(read_entry(archive, entry), file) for entry in entries}


def _lines(raw: bytes, file: File) -> tuple[str, ...]:
    file.count_unpacked(_LINE_COST * max(raw.count(b"\n"), raw.count(b"\r")))
    if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raw = raw.decode("utf-16", "replace").encode()
    return tuple(line.decode("utf-8-sig", "replace") for line in raw.splitlines())
