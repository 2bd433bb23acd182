"""Integer arithmetic that is exact, and wraps around where it overflows.

ONNX Runtime's own kernels fall short on large numbers. Sums, products and powers go through float64, and the lowest
number divided by -1 kills the process. `arrays.maximum` tells what is wrong with its extremes.
"""

from collections.abc import Sequence

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.builder import Builder, Value, arrays, scopes
from lite2onnx.translate.builder.arrays import Span, clipped, filled, maximum, pick, sliced, take, where
from lite2onnx.translate.builder.layout import positive_axis


def divide(g: Builder, a: Value, b: Value) -> Value:
    """Towards zero. The one quotient that is too large saturates."""
    divisor, negates = _safe_divisor(g, b)
    if negates is None:
        return a / divisor
    lowest = np.iinfo(a.dtype).min
    return where(negates, -maximum(a, g.const(lowest + 1, a.dtype)), a / divisor)


def floor_divide(g: Builder, a: Value, b: Value) -> Value:
    divisor, negates = _safe_divisor(g, b)
    truncated = a / divisor
    if a.dtype.kind == "u":
        return truncated
    remainder = a - truncated * divisor
    was_rounded_up = remainder * clipped(divisor, -1, 1) < 0
    quotient = truncated - g.cast(was_rounded_up, a.dtype)
    return quotient if negates is None else where(negates, -a, quotient)


def modulo(g: Builder, a: Value, b: Value) -> Value:
    divisor, _ = _safe_divisor(g, b)
    return a % divisor


def _safe_divisor(g: Builder, b: Value) -> tuple[Value, Value | None]:
    """`b` with 1 in place of -1, and where that was, if anywhere. A zero ends the run with an error, as in LiteRT."""
    if not b.is_constant:
        # It would kill ONNX Runtime 1.24, so it becomes an index that is out of range.
        b = b + take(g, g.const([0], b.dtype), g.cast(b.equals(0), np.int32))
    elif not b.array.all():
        raise Malformed("it divides an integer by zero")
    if b.dtype.kind == "u" or (b.is_constant and -1 not in b.array):
        return b, None
    negates = b.equals(-1)
    return where(negates, 1, b), negates


def power(g: Builder, base: Value, exponent: Value) -> Value:
    """By squaring, with a step for each bit that the exponent may have."""
    if exponent.dtype.kind == "f":
        raise Malformed(f"its operands mix {base.dtype} and {exponent.dtype}")
    largest = exponent.array.max(initial=1) if exponent.is_constant else np.iinfo(exponent.dtype).max
    result = where((exponent % 2).equals(1), base, 1)
    for _ in range(1, int(largest).bit_length()):
        base = base * base
        exponent = exponent / 2
        result = result * where((exponent % 2).equals(1), base, 1)
    return result


def reduce(g: Builder, op_type: str, x: Value, axes: Sequence[int], keep_dims: bool = False) -> Value:
    """Like `arrays.reduce`, which serves wherever it is exact."""
    is_extreme = op_type in ("ReduceMax", "ReduceMin")
    if x.dtype.kind not in "iu" or (is_extreme and not arrays.is_wide(x)):
        return arrays.reduce(g, op_type, x, axes, keep_dims)
    gone = sorted({positive_axis(axis, x.rank) for axis in axes})
    for axis in reversed(gone):
        x = _along_one_axis(g, op_type, x, axis)
    return g.unsqueeze(x, gone) if keep_dims else x


def _along_one_axis(g: Builder, op_type: str, x: Value, axis: int) -> Value:
    limits = np.iinfo(x.dtype)
    neutral = {"ReduceSum": 0, "ReduceProd": 1, "ReduceMax": limits.min, "ReduceMin": limits.max}[op_type]
    if not x.shape[axis]:  # it may be empty
        x = _with_one_more(g, x, axis, neutral)
    if op_type == "ReduceProd":
        return _product(g, x, axis)
    if op_type == "ReduceSum":
        return pick(g, g.emit("CumSum", x, g.scalar(axis)), -1, axis)
    place = g.emit(op_type.replace("Reduce", "Arg"), x, axis=axis)
    return g.squeeze(g.emit("GatherElements", x, place, axis=axis), [axis])


def _with_one_more(g: Builder, x: Value, axis: int, value: int) -> Value:
    dims = x.dims()
    dims[axis] = 1
    return g.emit("Concat", x, filled(g, dims, g.const(value, x.dtype)), axis=axis)


def _product(g: Builder, x: Value, axis: int) -> Value:
    if x.shape[axis] is None:

        def multiply(trip: Value, carried: list[Value]) -> tuple[None, list[Value], list[Value]]:
            return None, [carried[0] * pick(g, x, trip + 1, axis)], []

        (product,), _ = scopes.loop(g, multiply, [pick(g, x, 0, axis)], trips=x.dim(axis) - 1)
        return product
    while (size := x.fixed(axis)) > 1:
        if size % 2:
            x = _with_one_more(g, x, axis, 1)
        x = sliced(g, x, {axis: Span(0, step=2)}) * sliced(g, x, {axis: Span(1, step=2)})
    return g.squeeze(x, [axis])
