"""Checked access to a flatbuffer. Its Python runtime trusts every offset, and even cuts a string short in silence."""

import struct
from typing import Any

import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table

from lite2onnx.limits import Limits
from lite2onnx.model import Array

_TABLE_COST = 2048
"""Roughly the memory that one table becomes."""
_MOST_REREADS = 8
"""Writers may share names and shapes, but none shares enough to have its file read this many times over."""
_LARGEST_FLATBUFFER = 1 << 31
_UOFFSET = struct.Struct("<I")
_SOFFSET = struct.Struct("<i")
_VOFFSET = struct.Struct("<H")


class Damage(Exception):
    """The bytes do not form a flatbuffer."""


class File:
    """The bytes, how far into them anything has pointed, and what has been made of them."""

    def __init__(self, data: bytes, limits: Limits) -> None:
        self.data = data
        self.limits = limits
        self.extent = 0
        self._unread = _MOST_REREADS * len(data) + (1 << 16)
        self._unpacked = 0

    def root(self) -> "Fields":
        return Fields(self, self.follow(0))

    def touch(self, start: int, size: int) -> None:
        if start + size > self.extent:
            if start + size > len(self.data):
                raise Damage(f"it has {len(self.data):,} bytes, and refers to byte {start + size:,}")
            self.extent = start + size

    def number(self, layout: struct.Struct, position: int) -> Any:
        self.touch(position, layout.size)
        return layout.unpack_from(self.data, position)[0]

    def follow(self, position: int) -> int:
        offset: int = self.number(_UOFFSET, position)
        if not offset or (position + offset) % 4 or position + offset >= _LARGEST_FLATBUFFER:
            raise Damage(f"the offset at byte {position:,} leads nowhere")
        return position + offset

    def view(self, start: int, count: int, dtype: Any = np.uint8) -> Array:
        self.touch(start, count * np.dtype(dtype).itemsize)
        return np.frombuffer(self.data, dtype, count, start)

    def count_read(self, size: int) -> None:
        """Tables that all point at one large table would otherwise turn a small file into endless work."""
        self._unread -= size
        if self._unread < 0:
            raise Damage("its tables point at the same data over and over")
        self.count_unpacked(size)

    def count_unpacked(self, size: int) -> None:
        self._unpacked += size
        self.limits.check("unpacked_bytes", self._unpacked, "the model's unpacked size in bytes")


class Fields(Table):  # type: ignore[misc]
    """One table. The capitalised methods are those that the `tflite` package's generated classes call."""

    def __init__(self, file: File, position: int) -> None:
        self.file = file
        self.Bytes = file.data
        self.Pos = position
        vtable = position - file.number(_SOFFSET, position)
        is_placed = 0 <= vtable < len(file.data) and vtable % 2 == 0
        size = file.number(_VOFFSET, vtable) if is_placed else 0
        if size < 4 or size % 2:
            raise Damage(f"there is no table at byte {position:,}")
        file.touch(vtable, size)
        self._offsets: tuple[int, ...] = struct.unpack_from(f"<{size // 2 - 2}H", file.data, vtable + 4)
        file.count_read(4 + size // 16)

    @staticmethod
    def of(generated: Any) -> "Fields":
        fields: Fields = generated._tab
        return fields

    def seen_as(self, generated_class: type) -> Any:
        generated = generated_class()
        generated._tab = self
        return generated

    def Offset(self, vtable_offset: int) -> int:
        return self._offset(vtable_offset // 2 - 2)

    def Get(self, flags: Any, position: int) -> Any:
        return flags.py_type(self.file.number(flags.packer_type, position))

    def Indirect(self, position: int) -> int:
        return self.file.follow(position)

    def String(self, position: int) -> bytes:
        start = self.file.follow(position)
        terminated = self.file.view(start + 4, self.file.number(_UOFFSET, start) + 1)
        if terminated[-1]:
            raise Damage(f"the text at byte {start:,} has no end")
        self.file.count_read(terminated.size)
        return terminated[:-1].tobytes()

    def GetVectorAsNumpy(self, flags: Any, offset: int) -> Array:
        values = self._vector(offset, number_types.to_numpy_type(flags))
        self.file.count_read(values.nbytes)
        return values

    def _offset(self, slot: int) -> int:
        return self._offsets[slot] if slot < len(self._offsets) else 0

    def _vector(self, offset: int, dtype: Any) -> Array:
        if not offset:
            return np.empty(0, dtype)
        start = self.file.follow(self.Pos + offset)
        return self.file.view(start + 4, self.file.number(_UOFFSET, start), dtype)

    def slots(self) -> list[int]:
        """The slots that are set."""
        return [slot for slot, offset in enumerate(self._offsets) if offset]

    def integer(self, slot: int, flags: Any = number_types.Int32Flags) -> int:
        offset = self._offset(slot)
        return int(self.Get(flags, self.Pos + offset)) if offset else 0

    def byte(self, slot: int) -> int:
        return self.integer(slot, number_types.Uint8Flags)

    def text(self, slot: int) -> str:
        offset = self._offset(slot)
        return text(self.String(self.Pos + offset)) if offset else ""

    def numbers(self, slot: int, dtype: str) -> Array:
        values = self._vector(self._offset(slot), dtype)
        self.file.count_read(values.nbytes)
        return values

    def blob(self, slot: int) -> Array:
        """Bytes that stay where they are, so sharing them costs nothing."""
        return self._vector(self._offset(slot), np.uint8)

    def table(self, slot: int) -> "Fields":
        if not (offset := self._offset(slot)):
            raise Damage("a required table is missing")
        return Fields(self.file, self.file.follow(self.Pos + offset))

    def tables(self, slot: int) -> list["Fields"]:
        if not (count := len(self.numbers(slot, "<u4"))):
            return []
        self.file.count_unpacked(count * _TABLE_COST)
        first = self.file.follow(self.Pos + self._offset(slot)) + 4
        return [Fields(self.file, self.file.follow(first + 4 * i)) for i in range(count)]


def child(parent: Any, generated: Any) -> Any:
    """What a getter of `parent` returned, checked in its turn: a generated table, a union's `Table`, or None."""
    if generated is None:
        return None
    file = Fields.of(parent).file
    if isinstance(generated, Table):
        return Fields(file, generated.Pos)
    return Fields(file, generated._tab.Pos).seen_as(type(generated))


def children(parent: Any, slot: int, generated_class: type) -> list[Any]:
    return [fields.seen_as(generated_class) for fields in Fields.of(parent).tables(slot)]


def text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def vector(value: Any) -> Array:
    """A generated `...AsNumpy()` result, which is the integer 0 for an absent vector."""
    return value if isinstance(value, np.ndarray) else np.empty(0, np.uint8)


def integers(value: Any) -> tuple[int, ...]:
    return tuple(vector(value).tolist())


def enum_names(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if not name.startswith("_")}
