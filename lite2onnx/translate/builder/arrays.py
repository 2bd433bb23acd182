"""NumPy-like steps that several operators share. Each keeps the order that its operand has."""

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.model import DType, Tensor
from lite2onnx.translate.builder.emitter import Builder, known
from lite2onnx.translate.builder.entries import entries_of
from lite2onnx.translate.builder.layout import Order, natural, positive_axis, without
from lite2onnx.translate.builder.value import Dim, Scalarlike, Value

END = np.iinfo(np.int64).max
_LONGEST_SCAN = 32
"""Up to this length, comparing with every entry of a table is no more work than a search."""


class Span(NamedTuple):
    start: Dim = 0
    stop: Dim = END
    step: Dim = 1


def product(dims: Sequence[Dim]) -> Dim:
    fixed: Dim = math.prod(dim for dim in dims if not isinstance(dim, Value))
    if fixed == 0:
        return 0
    return functools.reduce(operator.mul, (dim for dim in dims if isinstance(dim, Value)), fixed)


def larger(a: Dim, b: Dim) -> Dim:
    if isinstance(a, Value):
        return a.g.map("Max", a, b)
    if isinstance(b, Value):
        return b.g.map("Max", b, a)
    return max(a, b)


def smaller(a: Dim, b: Dim) -> Dim:
    return -larger(-a, -b)


def per_axis(g: Builder, x: Value, count: int) -> list[Dim]:
    """The entries of an operand that has one for each of `count` axes."""
    entries = g.elements(x)
    if len(entries) != count:
        raise Malformed(f"an operand has {len(entries)} entries, and needs {count}")
    return entries


def pairs_per_axis(g: Builder, x: Value, count: int) -> list[tuple[Dim, Dim]]:
    """The amounts before and after each of `count` axes."""
    flat = per_axis(g, x, 2 * count)
    if any(amount is not None and amount < 0 for amount in known(flat)):
        raise Malformed("an amount to pad or crop is negative")
    return list(zip(flat[::2], flat[1::2], strict=True))


def arange(g: Builder, length: Dim) -> Value:
    return g.emit("Range", g.scalar(0), g.scalar(length), g.scalar(1))


def as_declared(g: Builder, indices: Value, declared: Tensor) -> Value:
    """Indices or sizes, in the type that the file gives them."""
    if declared.dtype.kind not in "iu":
        raise Malformed(f"its indices or sizes cannot be {declared.type_name}")
    return g.cast(indices, declared.dtype)


def finite_range(dtype: DType) -> tuple[float, float]:
    if dtype.kind == "b":
        return False, True
    if dtype.kind == "f":
        return float(np.finfo(dtype).min), float(np.finfo(dtype).max)
    return np.iinfo(dtype).min, np.iinfo(dtype).max


def as_float(g: Builder, dim: Dim) -> Value:
    return g.cast(g.scalar(dim), np.float32)


def at_least_float32(g: Builder, x: Value) -> Value:
    """float16 ends at the square of 256, and is too coarse to count steps in."""
    return g.cast(x, np.float32) if x.dtype == np.float16 else x


def where(condition: Value, a: Scalarlike, b: Scalarlike) -> Value:
    return condition.g.map("Where", condition, a, b)


def is_wide(x: Value) -> bool:
    """Whether it holds integers that int32 cannot."""
    return x.dtype.kind in "iu" and not np.can_cast(x.dtype, np.int32)


def maximum(a: Value, b: Value) -> Value:
    """ONNX Runtime's Max, Min, Clip and Sign misorder int64 numbers that differ only in their lower halves."""
    return where(a < b, b, a) if is_wide(a) else a.g.map("Max", a, b)


def minimum(a: Value, b: Value) -> Value:
    return where(b < a, b, a) if is_wide(a) else a.g.map("Min", a, b)


def combine(op_type: str, a: Value, b: Value) -> Value:
    """An elementwise node, or what stands in for it where ONNX Runtime gets it wrong."""
    if op_type == "Max":
        return maximum(a, b)
    if op_type == "Min":
        return minimum(a, b)
    return a.g.map(op_type, a, b)


def clipped(x: Value, low: float, high: float) -> Value:
    if is_wide(x):
        return minimum(maximum(x, x.g.const(low, x.dtype)), x.g.const(high, x.dtype))
    return x.g.map("Clip", x, low, high)


def sign_bit(x: Value) -> Value:
    """True for -0.0 too."""
    return (x < 0) | (1 / x < 0) if x.dtype.kind == "f" else x < 0


def filled(g: Builder, dims: Sequence[Dim], value: Value) -> Value:
    return g.emit("Expand", value, dims, shape=known(dims))


def sliced(g: Builder, x: Value, spans: Mapping[int, Span]) -> Value:
    spans = {positive_axis(axis, x.rank): span for axis, span in spans.items()}
    spans = {axis: span for axis, span in spans.items() if not _takes_all(span, x.shape[axis])}
    if not spans:
        return x
    starts, stops, steps = zip(*spans.values(), strict=True)
    shape = tuple(_length(spans.get(axis, Span()), x.shape[axis]) for axis in x.order)
    axes = [x.axis(axis) for axis in spans]
    return g.emit("Slice", x.as_stored, starts, stops, axes, steps, order=x.order, shape=shape)


def _takes_all(span: Span, size: int | None) -> bool:
    start, stop, step = known(span)
    return (start, step) == (0, 1) and stop is not None and stop >= (END if size is None else size)


def _length(span: Span, size: int | None) -> int | None:
    if size is None or None in known(span):
        return None
    return len(range(size)[slice(*known(span))])


def pick(g: Builder, x: Value, index: Dim, axis: int = 0) -> Value:
    """x[index] along `axis`, which goes."""
    order = without(x.order, [positive_axis(axis, x.rank)])
    return _gather(g, x.as_stored, g.scalar(index), x.axis(axis), order)


def take(g: Builder, x: Value, indices: Value, axis: int = 0) -> Value:
    if indices.dtype not in (np.int32, np.int64):
        indices = g.cast(indices, np.int64)
    if indices.rank == 1:
        return _gather(g, x.as_stored, indices, x.axis(axis), x.order)
    return _gather(g, x, indices, positive_axis(axis, x.rank))


def _gather(g: Builder, x: Value, indices: Value, axis: int, order: Order | None = None) -> Value:
    if x.dtype.kind != "O" or axis == x.rank - 1:
        return g.emit("Gather", x, indices, axis=axis, order=order)
    # Of each row of strings, ONNX Runtime copies only the first. So their places are gathered, then each by itself.
    count = product(x.dims())
    places = g.emit("Gather", g.reshape(arange(g, count), x.dims()), indices, axis=axis)
    return g.emit("Gather", g.reshape(x, [count]), places, order=order)


def concat(g: Builder, parts: Sequence[Value], axis: int) -> Value:
    # An empty part may have any shape in LiteRT.
    parts = [part for part in parts if part.size != 0] or parts
    if len(parts) == 1:
        return parts[0]
    rank = parts[0].rank
    if any(part.rank != rank for part in parts):
        raise Malformed(f"it joins tensors of ranks {[part.rank for part in parts]}")
    orders = [part.order for part in parts if not part.is_constant] or [natural(rank)]
    order = max(orders, key=lambda order: (order != natural(rank), orders.count(order)))
    stored_axis = order.index(positive_axis(axis, rank))
    return g.emit("Concat", *(part.transposed(order) for part in parts), axis=stored_axis, order=order)


def stack(g: Builder, parts: Sequence[Value], axis: int) -> Value:
    return concat(g, [g.unsqueeze(part, [axis]) for part in parts], axis)


def split(g: Builder, x: Value, sizes: Sequence[Dim], axis: int) -> list[Value]:
    fixed = [size for size in known(sizes) if size is not None]
    whole = x.shape[positive_axis(axis, x.rank)]
    adds_up = len(fixed) < len(sizes) or whole in (None, sum(fixed))
    if not adds_up or any(size < 0 for size in fixed):
        raise Malformed(f"parts of {fixed} do not make up an axis of {whole}")
    if x.is_constant or len(sizes) == 1 or entries_of(x) is not None:
        stops = [sum(sizes[: position + 1]) for position in range(len(sizes))]
        return [sliced(g, x, {axis: Span(stop - size, stop)}) for size, stop in zip(sizes, stops, strict=True)]
    stored = x.as_stored
    at = x.axis(axis)
    shapes = [(*stored.shape[:at], size, *stored.shape[at + 1 :]) for size in known(sizes)]
    return g.emit_many("Split", stored, sizes, shapes=shapes, axis=at, order=x.order)


def padded(
    g: Builder, x: Value, margins: Mapping[int, tuple[Dim, Dim]], value: Scalarlike = 0, mode: str = "constant"
) -> Value:
    """Negative margins crop."""
    pairs = {positive_axis(axis, x.rank): pair for axis, pair in margins.items() if known(pair) != (0, 0)}
    if not pairs:
        return x
    before, after = zip(*(pairs.get(axis, (0, 0)) for axis in x.order), strict=True)
    shape = tuple(None if axis in pairs else x.shape[axis] for axis in x.order)
    fill = [value] if mode == "constant" else []
    return g.emit("Pad", x.as_stored, before + after, *fill, mode=mode, order=x.order, shape=shape)


def reduce(g: Builder, op_type: str, x: Value, axes: Sequence[int], keep_dims: bool = False) -> Value:
    gone = {positive_axis(axis, x.rank) for axis in axes}
    if not gone:
        return x
    stored_axes = sorted(map(x.axis, gone))
    order = x.order if keep_dims else without(x.order, gone)
    if op_type == "ReduceSum":  # the only one whose axes are an input at opset 17
        return g.emit(op_type, x.as_stored, stored_axes, keepdims=int(keep_dims), order=order)
    return g.emit(op_type, x.as_stored, axes=stored_axes, keepdims=int(keep_dims), order=order)


def matmul(g: Builder, a: Value, b: Value) -> Value:
    """Two signs keep ONNX Runtime from fusing a Transpose into a product that is not of float32.

    For float64, 1.24 then has no kernel. For float16, with a Cast between the two, the fusion can kill the process.
    """
    is_cast = a.dtype == np.float16 and a.dtype not in g.target.kernel_types["MatMul"]
    if a.dtype == np.float64 or is_cast:
        a, b = -g.view(a), -g.view(b)
    return g.emit("MatMul", a, b)


def moved_axis(x: Value, source: int, destination: int) -> Value:
    perm = list(range(x.rank))
    perm.insert(positive_axis(destination, x.rank), perm.pop(source))
    return x.transposed(perm)


def count_up_to(g: Builder, table: Value, x: Value) -> Value:
    """For each element of `x`, how many entries of the sorted vector `table` are not above it, as int32."""
    length = table.shape[0]
    if length is None or length <= _LONGEST_SCAN:
        is_above = g.unsqueeze(x, [-1]) < table
        return reduce(g, "ReduceSum", g.cast(~is_above, np.int32), [-1])
    count = filled(g, x.dims(), g.const(0, np.int32))
    for bit in reversed(range(length.bit_length())):  # a binary search
        more = g.map("Min", count + (1 << bit), length)
        count = where(x < take(g, table, more - 1), count, more)
    return count


def top_k(g: Builder, x: Value, k: Dim) -> tuple[Value, Value]:
    """Along the last axis. Of equal values, the first wins."""
    shape = (*x.shape[:-1], *known([k]))
    values, indices = g.emit_many("TopK", x, [k], shapes=[shape, shape])
    return values, indices


def fails_unless(g: Builder, condition: Value, x: Value) -> Value:
    """`x`, in a run where all of `condition` holds. Any other ends on an index that is out of range."""
    failures = reduce(g, "ReduceSum", g.cast(~condition, np.int32), range(condition.rank))
    return x + take(g, g.const([0], x.dtype), failures)
