"""ONNX operators in terms of others. A target lists those that it needs, and the builder applies them to each node.

A rule takes a node's inputs and attributes. It returns the result, or None to leave the node as it is.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, wraps
from typing import Any, TypeAlias

import numpy as np

from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import Span, pick, reduce, sliced, take, where
from lite2onnx.translate.builder.nodes import element_type

Rule: TypeAlias = Callable[..., Value | None]

_WHOLE = 2.0**24
"""Every float32 from here on is a whole number."""
_ATAN_TERMS = (
    0.00283384,
    -0.01600413,
    0.04258611,
    -0.07495314,
    0.10636689,
    -0.14202552,
    0.19992481,
    -0.33333067,
    0.99999998,
)
"""atan(t) / t on [0, 1], as a polynomial in t * t, highest power first. It is right to 2e-7."""


def table(*rules: tuple[str, Rule]) -> dict[str, Rule]:
    """By operator. Of several rules for one, the first that applies wins."""

    def first_of(op_type: str, g: Builder, *inputs: Value | None, **attributes: Any) -> Value | None:
        results = (rule(g, *inputs, **attributes) for name, rule in rules if name == op_type)
        return next((result for result in results if result is not None), None)

    return {op_type: partial(first_of, op_type) for op_type, _ in rules}


def for_floats(rule: Rule) -> Rule:
    """Limits a rule to float32 and float16."""

    @wraps(rule)
    def limited(g: Builder, x: Value, *others: Value | None, **attributes: Any) -> Value | None:
        return rule(g, x, *others, **attributes) if x.dtype in (np.float32, np.float16) else None

    return limited


def _is_positive(g: Builder, x: Value) -> Value:
    """1 or 0, with no comparison."""
    return g.map("Clip", g.map("Ceil", x), 0, 1)


def hard_swish(g: Builder, x: Value) -> Value:
    return x * g.map("HardSigmoid", x, alpha=1 / 6, beta=0.5)


def neg(g: Builder, x: Value) -> Value:
    return x * -1


def abs_(g: Builder, x: Value) -> Value:
    # Not Max alone, which may keep a zero's sign.
    return g.map("Relu", x) + g.map("Relu", -x) if x.dtype.kind == "f" else g.map("Max", x, -x)


@for_floats
def floor(g: Builder, x: Value) -> Value:
    return -g.map("Ceil", -x)


@for_floats
def min_(g: Builder, *operands: Value) -> Value:
    return -g.map("Max", *(-x for x in operands))


def sign(g: Builder, x: Value) -> Value | None:
    if x.dtype.kind == "i":
        return g.map("Clip", x, -1, 1)
    return _is_positive(g, x) - _is_positive(g, -x) if x.dtype in (np.float32, np.float16) else None


def round_(g: Builder, x: Value) -> Value | None:
    """A half goes to the even side."""
    if x.dtype != np.float32:
        return None
    finite = g.map("Clip", x, -_WHOLE, _WHOLE)
    below = g.map("Floor", finite)
    beyond_half = finite - below - 0.5
    is_odd = below - g.map("Floor", below * 0.5) * 2
    goes_up = g.map("Max", _is_positive(g, beyond_half), is_odd - _is_positive(g, -beyond_half))
    return g.map("Floor", x) + goes_up


def atan(g: Builder, x: Value) -> Value:
    size = g.map("Abs", x)
    t = g.map("Clip", size, 0, 1) / g.map("Max", size, 1)
    square = t * t
    series = square * _ATAN_TERMS[0] + _ATAN_TERMS[1]
    for term in _ATAN_TERMS[2:]:
        series = series * square + term
    angle = series * t
    # atan(x) = pi / 2 - atan(1 / x)
    return (angle + _is_positive(g, size - 1) * (math.pi / 2 - angle * 2)) * g.map("Sign", x)


def mod(g: Builder, a: Value, b: Value, *, fmod: int = 0) -> Value | None:
    """The remainder of int32, which has the divisor's sign unless `fmod` is set."""
    if a.dtype != np.int32:
        return None
    # Nothing remains of a division by 1 or -1, and the smallest integer overflows in the second.
    b = where(b.equals(-1), 1, b)
    remainder = a - a / b * b
    if fmod:
        return remainder
    signs_differ = g.map("Sign", remainder) * g.map("Sign", b) < 0
    return where(signs_differ, remainder + b, remainder)


def or_(g: Builder, a: Value, b: Value) -> Value:
    return ~(~a & ~b)


def cast_to_bool(g: Builder, x: Value, *, to: int) -> Value | None:
    """DirectML truncates a float to a byte first, so that 0.5 and 256 are false."""
    if x.dtype.kind == "f" and to == element_type(np.dtype(bool)):
        return ~x.equals(0)
    return None


@for_floats
def log_softmax(g: Builder, x: Value, *, axis: int = -1) -> Value:
    shifted = x - reduce(g, "ReduceMax", x, [axis], keep_dims=True)
    return shifted - g.map("Log", reduce(g, "ReduceSum", g.map("Exp", shifted), [axis], keep_dims=True))


@for_floats
def reduce_l2(g: Builder, x: Value, *, axes: Sequence[int] = (), keepdims: int = 1) -> Value:
    return g.map("Sqrt", reduce(g, "ReduceSum", x * x, axes or range(x.rank), bool(keepdims)))


def space_to_depth(g: Builder, x: Value, *, blocksize: int) -> Value | None:
    """Channel-last it takes one Transpose of rank 4."""
    _, channels, height, width = x.shape
    if not (channels and height and width):
        return None
    rows = height // blocksize
    columns = width // blocksize
    cells = g.reshape(g.view(x.transposed((0, 2, 3, 1))), [-1, blocksize, columns, blocksize * channels])
    pixels = g.reshape(g.view(cells.transposed((0, 2, 1, 3))), [-1, rows, columns, blocksize**2 * channels])
    return pixels.transposed((0, 3, 1, 2))


def range_(g: Builder, start: Value, limit: Value, delta: Value) -> Value:
    """DirectML gives one element, not none, for a limit that lies before the start."""
    if delta.is_constant:
        limit = g.map("Max" if delta.array > 0 else "Min", limit, start)
    else:
        limit = where(delta > 0, g.map("Max", limit, start), g.map("Min", limit, start))
    return g.emit("Range", start, limit, delta)


def slice_backwards(
    g: Builder, x: Value, starts: Value, stops: Value, axes: Value | None = None, steps: Value | None = None
) -> Value | None:
    """WebGPU gets a negative step wrong, and OpenCV 4 cannot take one. Along an axis of known size, it is a Gather."""
    if axes is None or steps is None or not all(bounds.is_constant for bounds in (starts, stops, axes, steps)):
        return None
    spans = dict(zip(axes.ints(), map(slice, starts.ints(), stops.ints(), steps.ints()), strict=True))
    backwards = {axis: span for axis, span in spans.items() if span.step < 0}
    if not backwards or any(x.shape[axis] is None for axis in backwards):
        return None
    forwards = {axis: Span(span.start, span.stop, span.step) for axis, span in spans.items() if span.step > 0}
    x = sliced(g, x, forwards)
    for axis, span in backwards.items():
        size = x.fixed(axis)
        first = max(span.start, -size)  # unlike Python, ONNX starts inside the axis
        x = take(g, x, g.const(range(size)[first : span.stop : span.step], np.int32), axis)
    return x


def reshape_without_allowzero(g: Builder, x: Value, shape: Value, *, allowzero: int = 0) -> Value | None:
    """The attribute matters only for an empty tensor. Opset 13 lacks it, and DirectML fails on it beside a -1."""
    if not allowzero or 0 in x.shape or shape.is_constant:
        return None
    (result,) = g.graph.add("Reshape", [g.name_of(x), g.name_of(shape)], 1, {})
    return g.placeholder(result, x.dtype, (None,) * shape.fixed(0))


def grid_sample(g: Builder, x: Value, grid: Value, **attributes: Any) -> Value | None:
    """Its bilinear form with a border, as four gathers of whole pixels."""
    if attributes != {"padding_mode": "border"} or x.rank != 4 or not all(x.shape):
        return None
    batch, channels, height, width = map(x.fixed, range(4))
    if batch * height * width > _WHOLE:
        return None
    pixels = g.reshape(x.transposed((0, 2, 3, 1)), [-1, channels])
    first_pixels = np.arange(batch, dtype=np.float32).reshape(-1, 1, 1) * (height * width)

    def neighbours(axis: int, size: int) -> list[tuple[Value, Value]]:
        """The places on either side of each point, with their weights."""
        place = (g.cast(pick(g, grid, axis, 3), np.float32) + 1) * (size / 2) - 0.5
        place = g.map("Clip", where(place.equals(place), place, 0), 0, size - 1)  # a NaN is no index
        before = g.map("Floor", place)
        share = g.cast(g.unsqueeze(place - before, [3]), x.dtype)
        return [(before, 1 - share), (g.map("Min", before + 1, size - 1), share)]

    columns = neighbours(0, width)
    corners = []
    for row, row_weight in neighbours(1, height):
        for column, column_weight in columns:
            index = g.cast(row * width + column + first_pixels, np.int32)
            corners.append(take(g, pixels, index) * (row_weight * column_weight))
    return sum(corners[1:], corners[0]).transposed((0, 3, 1, 2))
