"""A tensor while it is being translated."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple, NoReturn, TypeAlias, TypeVar

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.model import Array, DType, Shape
from lite2onnx.translate.builder.layout import Order, inverse, natural, positive_axis
from lite2onnx.translate.builder.qtype import QuantizedType

if TYPE_CHECKING:
    from lite2onnx.translate.builder.emitter import Builder

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Value:
    """It keeps its TFLite shape, whatever order its axes have in the graph. Arithmetic on it emits nodes."""

    __module__ = "lite2onnx"
    g: Builder
    dtype: DType
    """float32 for a quantized value, which is dequantized only when an operator needs that."""
    shape: Shape
    name: str = ""
    """Its name in the graph. A constant gets one when a node reads it."""
    order: Order = ()
    data: Array | None = None
    """A constant's stored numbers."""
    qtype: QuantizedType | None = None

    __array_ufunc__ = None  # makes `array + value` call __radd__

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a Value has no truth before the model runs: choose with a Where node, "
            "and test an optional operand with `is None`"
        )

    def __eq__(self, other: object) -> bool:
        """Python would compare identities, and so call an open size unequal to every number."""
        if other is not self and isinstance(other, Value | numbers.Number | np.ndarray | np.generic):
            raise TypeError("a Value is not known before the model runs: compare with an Equal node, or use its shape")
        return other is self

    __hash__ = object.__hash__

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int | None:
        return None if None in self.shape else math.prod(size or 0 for size in self.shape)

    @property
    def is_constant(self) -> bool:
        return self.data is not None

    @property
    def stored_dtype(self) -> DType:
        return self.qtype.dtype if self.qtype else self.dtype

    @property
    def array(self) -> Array:
        """A constant's real numbers."""
        if self.data is None:
            raise UnsupportedError("an operand that ONNX needs as a constant is computed at run time")
        return self.qtype.decode(self.data) if self.qtype else self.data

    @property
    def as_stored(self) -> Value:
        """The tensor as it lies in the graph. Reading this one never costs a Transpose."""
        return self.transposed(self.order)

    def ints(self) -> list[int]:
        numbers = [int(number) for number in self.array.ravel()]
        if (largest := max(numbers, default=0)) >= 2**63:
            raise Malformed(f"{largest} is too large for a size or an index")
        return numbers

    def axis(self, axis: int) -> int:
        """Where a TFLite axis lies in `as_stored`."""
        return self.order.index(positive_axis(axis, self.rank))

    def fixed(self, axis: int) -> int:
        size = self.shape[axis]
        if size is None:
            raise UnsupportedError(f"dimension {axis} of an operand is open, and must be fixed; set it with shapes=")
        return size

    def dim(self, axis: int) -> Dim:
        size = self.shape[axis]
        if size is not None:
            return size
        stored = replace(self.as_stored, dtype=self.stored_dtype, qtype=None)
        return self.g.emit("Gather", self.g.emit("Shape", stored), np.array(self.axis(axis), np.int64))

    def dims(self) -> list[Dim]:
        return [self.dim(axis) for axis in range(self.rank)]

    def transposed(self, perm: Sequence[int]) -> Value:
        """Free: only the bookkeeping changes, until some node needs another order."""
        if tuple(perm) == natural(self.rank):
            return self
        if sorted(perm) != list(range(self.rank)):
            raise Malformed(f"an operand has rank {self.rank}, and {list(perm)} is no order of its axes")
        new_axis = inverse(perm)
        return replace(
            self,
            shape=tuple(self.shape[axis] for axis in perm),
            order=natural(self.rank) if self.is_constant else tuple(new_axis[axis] for axis in self.order),
            data=None if self.data is None else self.data.transpose(perm),
            qtype=self.qtype and self.qtype.moved(new_axis),
        )

    def __neg__(self) -> Value:
        return self.g.map("Neg", self)

    def __add__(self, other: Scalarlike) -> Value:
        return self.g.map("Add", self, other)

    def __radd__(self, other: Scalarlike) -> Value:
        return self.g.map("Add", other, self)

    def __sub__(self, other: Scalarlike) -> Value:
        return self.g.map("Sub", self, other)

    def __rsub__(self, other: Scalarlike) -> Value:
        return self.g.map("Sub", other, self)

    def __mul__(self, other: Scalarlike) -> Value:
        return self.g.map("Mul", self, other)

    def __rmul__(self, other: Scalarlike) -> Value:
        return self.g.map("Mul", other, self)

    def __truediv__(self, other: Scalarlike) -> Value:
        """ONNX's Div: integers round towards zero."""
        return self.g.map("Div", self, other)

    def __rtruediv__(self, other: Scalarlike) -> Value:
        return self.g.map("Div", other, self)

    def __mod__(self, other: Scalarlike) -> Value:
        """For integers, with the divisor's sign."""
        return self.g.map("Mod", self, other)

    def __rmod__(self, other: Scalarlike) -> Value:
        return self.g.map("Mod", other, self)

    def __floordiv__(self, other: Scalarlike) -> Value:
        return (self - self % other) / other

    def __rfloordiv__(self, other: Scalarlike) -> Value:
        return (other - other % self) / self

    def __lt__(self, other: Value | float) -> Value:
        return self.g.map("Less", self, other)

    def __gt__(self, other: Value | float) -> Value:
        return self.g.map("Greater", self, other)

    def __le__(self, other: Value | float) -> Value:
        return self.g.map("LessOrEqual", self, other)

    def __ge__(self, other: Value | float) -> Value:
        return self.g.map("GreaterOrEqual", self, other)

    def __and__(self, other: Scalarlike) -> Value:
        return self.g.map("And", self, other)

    def __or__(self, other: Scalarlike) -> Value:
        return self.g.map("Or", self, other)

    def __invert__(self) -> Value:
        return self.g.map("Not", self)

    def equals(self, other: Scalarlike) -> Value:
        return self.g.map("Equal", self, other)


class Complex(NamedTuple):
    """ONNX Runtime has no complex tensors, so the parts travel apart."""

    real: Value
    imag: Value


Dim: TypeAlias = int | Value
"""A size or an index: a number if it is known now, else an int64 scalar in the graph."""
Scalarlike: TypeAlias = Value | float | Array
"""A Python number takes the dtype of the values beside it."""


def each_present(function: Callable[[Value], T], values: Iterable[Value | None]) -> list[T | None]:
    """An optional operand that is left out stays None."""
    return [None if x is None else function(x) for x in values]
