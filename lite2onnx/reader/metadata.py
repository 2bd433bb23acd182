"""The publisher's metadata: a second flatbuffer, and files such as labels in a zip after the model."""

import codecs
import io
import zipfile
from collections.abc import Mapping, Sequence

from lite2onnx.errors import InvalidModelError
from lite2onnx.limits import Limits
from lite2onnx.model import Meaning, Metadata, Normalization
from lite2onnx.reader.archives import ZIP_ERRORS, read_entry
from lite2onnx.reader.tables import Fields, File

# Slots and enumerations of metadata_schema.fbs
_ABOUT_SLOTS = {"name": 0, "description": 1, "version": 2, "author": 4, "license": 5}
_SUBGRAPHS = 3
_INPUTS, _OUTPUTS, _SHARED_INPUT_UNITS = 2, 3, 5
_NAME, _DESCRIPTION, _CONTENT, _PROCESS_UNITS, _ASSOCIATED_FILES = 0, 1, 3, 4, 6
_UNION_KIND, _UNION_VALUE = 0, 1
_IMAGE, _BOXES, _AUDIO = 2, 3, 4
_NORMALIZATION, _CALIBRATION, _WORD_PIECES, _SENTENCE_PIECES, _REGEX = 1, 2, 4, 5, 6
_FILE_TYPE = 2
_AXIS_LABELS, _VALUE_LABELS = 2, 3

_COLOUR_SPACES = {1: "An RGB image.", 2: "A grey image."}
_BOX_NUMBERS = {
    1: ("left", "top", "right", "bottom"),
    2: ("left", "top", "width", "height"),
    3: ("centre x", "centre y", "width", "height"),
}
_LINE_COST = 128
"""Roughly the memory that one label becomes, besides its text."""


def read_metadata(raw: bytes, file: File) -> Metadata:
    root = File(raw, file.limits).root()
    about = {key: root.text(slot) for key, slot in _ABOUT_SLOTS.items() if root.text(slot)}
    if not (subgraphs := root.tables(_SUBGRAPHS)):
        return Metadata(about)
    inputs = subgraphs[0].tables(_INPUTS)
    outputs = subgraphs[0].tables(_OUTPUTS)
    normalization = {
        position: Normalization(*(tuple(unit.table(_UNION_VALUE).numbers(slot, "<f4").tolist()) for slot in (0, 1)))
        for position, tensor in enumerate(inputs)
        for unit in tensor.tables(_PROCESS_UNITS)
        if unit.byte(_UNION_KIND) == _NORMALIZATION
    }
    labels = _labels({packed.text(_NAME) for tensor in outputs for packed in _label_files(tensor)}, file)
    shared_units = subgraphs[0].tables(_SHARED_INPUT_UNITS)  # BERT's three inputs have one tokenizer
    return Metadata(
        about,
        normalization,
        labels,
        inputs=tuple(_meaning(tensor, {}, shared_units) for tensor in inputs),
        outputs=tuple(_meaning(tensor, labels, ()) for tensor in outputs),
    )


def packed_names(model: bytes) -> list[str]:
    """The names of the files in the zip after a model, if it has one that can be listed."""
    try:
        with zipfile.ZipFile(io.BytesIO(model)) as archive:
            return [entry.filename for entry in archive.infolist() if not entry.filename.endswith("/")]
    except ZIP_ERRORS:
        return []


def packed_files(model: bytes, limits: Limits) -> dict[str, bytes]:
    """The files in the zip after a model, by name."""
    if not (names := packed_names(model)):
        return {}
    try:
        with zipfile.ZipFile(io.BytesIO(model)) as archive:
            entries = list(map(archive.getinfo, dict.fromkeys(names)))
            limits.check("unpacked_bytes", sum(each.file_size for each in entries), "the size of its files in bytes")
            return {entry.filename: read_entry(archive, entry) for entry in entries}
    except ZIP_ERRORS as error:
        raise InvalidModelError(f"the files that are packed with the model are damaged: {error}") from error


def _meaning(tensor: Fields, labels: Mapping[str, tuple[str, ...]], shared_units: Sequence[Fields]) -> Meaning:
    content, properties = _content(tensor)
    units = [*tensor.tables(_PROCESS_UNITS), *shared_units]
    sentences = [": ".join(filter(None, [tensor.text(_NAME).strip(), tensor.text(_DESCRIPTION).strip()]))]
    if properties and content == _IMAGE:
        sentences.append(_COLOUR_SPACES.get(properties.byte(0), ""))
    if properties and content == _BOXES:
        sentences.append(_box_layout(properties))
    if any(unit.byte(_UNION_KIND) == _CALIBRATION for unit in units):
        sentences.append("The publisher's calibration of these scores is not applied.")
    label_file = next(iter(_label_files(tensor)), None)  # further ones are translations
    return Meaning(
        description=_joined(sentences),
        labels=labels.get(label_file.text(_NAME), ()) if label_file else (),
        labels_its_values=bool(label_file and label_file.byte(_FILE_TYPE) == _VALUE_LABELS),
        is_boxes=content == _BOXES,
        sample_rate=properties.integer(0) or None if properties and content == _AUDIO else None,
        tokenizer=next(filter(None, map(_tokenizer, units)), None),
    )


def _joined(sentences: Sequence[str]) -> str:
    *earlier, last = [sentence for sentence in sentences if sentence] or [""]
    return " ".join([*(sentence.removesuffix(".") + "." for sentence in earlier), last])


def _content(tensor: Fields) -> tuple[int, Fields | None]:
    """The kind of thing that a tensor holds, and the table of that kind's properties."""
    if _CONTENT not in tensor.slots():
        return 0, None
    content = tensor.table(_CONTENT)
    return content.byte(_UNION_KIND), content.table(_UNION_VALUE) if _UNION_VALUE in content.slots() else None


def _box_layout(properties: Fields) -> str:
    names = _BOX_NUMBERS.get(properties.byte(1))
    positions = properties.numbers(0, "<u4").tolist() or [0, 1, 2, 3]
    if not names or sorted(positions) != [0, 1, 2, 3]:
        return ""
    order = ", ".join(name for _, name in sorted(zip(positions, names, strict=True)))
    return f"Each box is {order}, {'in pixels' if properties.byte(2) else 'as shares of the image'}."


def _tokenizer(unit: Fields) -> dict[str, str] | None:
    kind = unit.byte(_UNION_KIND)
    if kind not in (_WORD_PIECES, _SENTENCE_PIECES, _REGEX):
        return None
    options = unit.table(_UNION_VALUE)

    def file_in(slot: int) -> str:
        return next((packed.text(_NAME) for packed in options.tables(slot)), "")

    if kind == _WORD_PIECES:
        found = {"kind": "BERT", "vocabulary": file_in(0)}
    elif kind == _SENTENCE_PIECES:
        found = {"kind": "SentencePiece", "model": file_in(0), "vocabulary": file_in(1)}
    else:
        found = {"kind": "regex", "delimiter": options.text(0), "vocabulary": file_in(1)}
    return {key: value for key, value in found.items() if value}


def _label_files(tensor: Fields) -> list[Fields]:
    return [file for file in tensor.tables(_ASSOCIATED_FILES) if file.byte(_FILE_TYPE) in (_AXIS_LABELS, _VALUE_LABELS)]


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
