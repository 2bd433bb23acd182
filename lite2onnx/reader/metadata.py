"""The publisher's metadata: a second flatbuffer, and label files in a zip after the model."""

import io
import zipfile

from lite2onnx.limits import Limits
from lite2onnx.model import Metadata, Normalization
from lite2onnx.reader.tables import Fields

_ABOUT_SLOTS = {"name": 0, "description": 1, "version": 2, "author": 4, "license": 5}
_SUBGRAPHS = 3
_INPUTS, _OUTPUTS = 2, 3
_PROCESS_UNITS, _ASSOCIATED_FILES = 4, 6
_NORMALIZATION_UNIT = 1
_LABEL_FILE_TYPES = (2, 3)


def read_metadata(raw: bytes, file: bytes, limits: Limits) -> Metadata:
    root = Fields.root(raw)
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
    return Metadata(about, normalization, _labels(label_files, file, limits))


def _labels(names: set[str], file: bytes, limits: Limits) -> dict[str, tuple[str, ...]]:
    if not names or not zipfile.is_zipfile(io.BytesIO(file)):
        return {}
    with zipfile.ZipFile(io.BytesIO(file)) as archive:
        entries = [entry for entry in archive.infolist() if entry.filename in names]
        limits.check("unpacked_bytes", sum(entry.file_size for entry in entries), "the size of the labels in bytes")
        return {
            entry.filename: tuple(line.decode("utf-8-sig", "replace") for line in archive.read(entry).splitlines())
            for entry in entries
        }
