"""Flatbuffer fields by slot, for the tables that the `tflite` package does not know."""

from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table

from lite2onnx.model import Array

T = TypeVar("T")


class Fields:
    def __init__(self, table: Table) -> None:
        self._table = table

    @classmethod
    def root(cls, data: bytes) -> "Fields":
        return cls(Table(data, int.from_bytes(data[:4], "little")))

    @classmethod
    def of(cls, generated: Any) -> "Fields":
        """The fields behind one of the `tflite` package's objects."""
        return cls(generated._tab)

    def _offset(self, slot: int) -> int:
        return int(self._table.Offset(4 + 2 * slot))

    def has(self, slot: int) -> bool:
        return self._offset(slot) != 0

    def integer(self, slot: int, flags: Any = number_types.Int32Flags) -> int:
        return int(self._table.GetSlot(4 + 2 * slot, 0, flags))

    def byte(self, slot: int) -> int:
        return self.integer(slot, number_types.Uint8Flags)

    def text(self, slot: int) -> str:
        return text(self._table.String(self._table.Pos + self._offset(slot))) if self.has(slot) else ""

    def numbers(self, slot: int, dtype: str) -> Array:
        if not self.has(slot):
            return np.empty(0, dtype)
        offset = self._offset(slot)
        return np.frombuffer(self._table.Bytes, dtype, self._table.VectorLen(offset), self._table.Vector(offset))

    def table(self, slot: int) -> "Fields":
        if not self.has(slot):
            raise ValueError("a required table is missing")
        return self._at(self._table.Pos + self._offset(slot))

    def tables(self, slot: int) -> list["Fields"]:
        count = len(self.numbers(slot, "<u4"))
        return [self._at(self._table.Vector(self._offset(slot)) + 4 * i) for i in range(count)]

    def _at(self, position: int) -> "Fields":
        return Fields(Table(self._table.Bytes, self._table.Indirect(position)))


def text(raw: bytes | None) -> str:
    return (raw or b"").decode(errors="replace")


def vector(value: Any) -> Array:
    """A generated `...AsNumpy()` result, which is the integer 0 for an absent vector."""
    return value if isinstance(value, np.ndarray) else np.empty(0, np.uint8)


def integers(value: Any) -> tuple[int, ...]:
    return tuple(vector(value).tolist())


def items(get: Callable[[int], T], count: int) -> list[T]:
    """A generated vector of tables."""
    if count:
        get(count - 1)  # a damaged length fails here, at once
    return [get(i) for i in range(count)]


def enum_names(enum: type) -> dict[int, str]:
    return {value: name for name, value in vars(enum).items() if not name.startswith("_")}
