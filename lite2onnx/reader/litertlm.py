"""LiteRT-LM's `.litertlm` containers: a header, which is a flatbuffer, and the sections that it lists."""

import io
import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import IO, NamedTuple

from flatbuffers import number_types

from lite2onnx.errors import InvalidModelError, UnsupportedError
from lite2onnx.limits import Limits
from lite2onnx.reader.external import with_weights
from lite2onnx.reader.source import is_tflite, not_a_model
from lite2onnx.reader.tables import Damage, Fields, File

MAGIC = b"LITERTLM"
_MODEL = 3
_WEIGHTS = 7
"""The types of section that hold a TFLite model, and its external weights."""
_WEIGHTS_GROUP = "tflite_weights"
"""What a model calls the section of its weights."""

_PREAMBLE = struct.Struct("<8s3I4xQ")
"""The magic, three version numbers, and where the header ends."""
_MAJOR_VERSION = 1
_LARGEST_HEADER = 1 << 24
_FILE_NAMES = {4: "tokenizer.model", 5: "llm_metadata.pb", 6: "tokenizer.json.zlib"}
_SECTION_LIST = 1  # the slot in the header
_ITEMS, _BEGIN, _END, _TYPE = range(4)  # in a section
_KEY, _VALUE_TYPE, _VALUE = range(3)  # in an item
_TEXT = 9  # a type of value


class _Section(NamedTuple):
    number: int
    type: int
    begin: int
    size: int
    keys: dict[str, str]

    @property
    def model_type(self) -> str:
        """What a model is for, such as "tf_lite_embedder". Its weights have the same."""
        return self.keys.get("model_type", "")

    @property
    def name(self) -> str:
        if self.type == _MODEL:
            return self.model_type or f"section{self.number}"
        return self.keys.get("name") or _FILE_NAMES.get(self.type, f"section{self.number}.bin")


def is_container(file: IO[bytes]) -> bool:
    start = file.tell()
    head = file.read(len(MAGIC))
    file.seek(start)
    return head == MAGIC


class Container:
    """Only the header is read at first, and then each section on its own, so that none is in memory twice."""

    def __init__(self, file: IO[bytes], limits: Limits) -> None:
        self._file = file
        self._contents: dict[int, bytes] = {}
        self._start = file.tell()
        self._size = file.seek(0, io.SEEK_END) - self._start
        try:
            self._sections = list(self._read_header(limits))
        except Damage as error:
            raise InvalidModelError(f"the container is truncated or damaged: {error}") from error
        total = sum(section.size for section in self._sections)
        limits.check("unpacked_bytes", total, "the size in bytes of the container's sections")
        if not self.model_names():
            raise InvalidModelError("the container holds no TFLite model")

    def model_names(self) -> list[str]:
        return [section.name for section in self._sections if section.type == _MODEL]

    def models(self) -> Iterator[tuple[str, bytes]]:
        """Each with the weights of its type. Where several models have one type, theirs come in the same order."""
        weights = defaultdict(list)
        for section in reversed(self._sections):
            if section.type == _WEIGHTS:
                weights[section.model_type].append(section)
        for section in self._sections:
            if section.type != _MODEL:
                continue
            model = self._read(section)
            if not is_tflite(model):
                raise InvalidModelError(f"section {section.number}: {not_a_model(model)}")
            if waiting := weights[section.model_type]:
                own = waiting.pop() if len(waiting) > 1 else waiting[0]
                model = with_weights(model, {_WEIGHTS_GROUP: self._read(own)})
            yield section.name, model

    def files(self) -> Iterator[tuple[str, bytes]]:
        others = (section for section in self._sections if section.type not in (_MODEL, _WEIGHTS))
        return ((section.name, self._read(section)) for section in others)

    def _read(self, section: _Section) -> bytes:
        if section.number not in self._contents:
            self._contents[section.number] = self._bytes_at(section.begin, section.size)
        return self._contents[section.number]

    def _read_header(self, limits: Limits) -> Iterator[_Section]:
        self._check_within(_PREAMBLE.size, "its header")
        _, major, minor, _, header_end = _PREAMBLE.unpack(self._bytes_at(0, _PREAMBLE.size))
        if major != _MAJOR_VERSION:
            raise UnsupportedError(f"the container is in version {major}.{minor} of the format, not {_MAJOR_VERSION}")
        if not _PREAMBLE.size < header_end <= _LARGEST_HEADER:
            raise Damage(f"no header ends at byte {header_end:,}")
        self._check_within(header_end, "its header")
        header = File(self._bytes_at(_PREAMBLE.size, header_end - _PREAMBLE.size), limits).root()
        for number, table in enumerate(header.table(_SECTION_LIST).tables(0)):
            begin = table.integer(_BEGIN, number_types.Uint64Flags)
            end = table.integer(_END, number_types.Uint64Flags)
            if not header_end <= begin <= end:
                raise Damage(f"section {number} cannot lie from byte {begin:,} to {end:,}")
            self._check_within(end, f"section {number}")
            yield _Section(number, table.byte(_TYPE), begin, end - begin, _keys(table))

    def _check_within(self, end: int, what: str) -> None:
        if end > self._size:
            raise Damage(f"it has {self._size:,} bytes, and {what} ends at byte {end:,}")

    def _bytes_at(self, begin: int, size: int) -> bytes:
        self._file.seek(self._start + begin)
        return self._file.read(size)


def _keys(section: Fields) -> dict[str, str]:
    """Those whose values are text."""
    items = [item for item in section.tables(_ITEMS) if item.byte(_VALUE_TYPE) == _TEXT]
    return {item.text(_KEY): item.table(_VALUE).text(0) for item in items}
