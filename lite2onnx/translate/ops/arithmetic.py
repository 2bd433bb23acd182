"""Elementwise arithmetic, comparison and logic."""

import functools
import math
import operator

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import clipped, count_up_to, is_wide, maximum, minimum, sign_bit, where
from lite2onnx.translate.ops import integers
from lite2onnx.translate.ops.tables import strings_equal
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site


def _unary(name: str, op_type: str) -> None:
    @translates(name)
    def unary(g: Builder, x: Value) -> Value:
        return g.map(op_type, x)


def _binary(name: str, op_type: str) -> None:
    @translates(name)
    def binary(g: Builder, a: Value, b: Value) -> Value:
        return g.map(op_type, a, b)


for _name in ("ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "NEG", "ROUND", "SIN", "SQRT", "TANH"):
    _unary(_name, _name.title())
_unary("LOGICAL_NOT", "Not")

for _name in ("ADD", "GREATER", "LESS", "MUL", "SUB"):
    _binary(_name, _name.title())
_binary("GREATER_EQUAL", "GreaterOrEqual")
_binary("LESS_EQUAL", "LessOrEqual")
_binary("LOGICAL_AND", "And")
_binary("LOGICAL_OR", "Or")


@translates("MAXIMUM", kind="copies")
def maximum_(g: Builder, a: Value, b: Value) -> Value:
    return maximum(a, b)


@translates("MINIMUM", kind="copies")
def minimum_(g: Builder, a: Value, b: Value) -> Value:
    return minimum(a, b)


@translates("SIGN")
def sign(g: Builder, x: Value) -> Value:
    return clipped(x, -1 if x.dtype.kind == "i" else 0, 1) if is_wide(x) else g.map("Sign", x)


@translates("LOG")
def log(g: Builder, x: Value, *, site: Site) -> Value:
    if site.outputs[0].quantization:
        x = g.map("Relu", x)  # LiteRT's table gives a negative number the lowest result
    return g.map("Log", x)


@translates("DIV")
def div(g: Builder, a: Value, b: Value, *, site: Site) -> Value:
    if a.dtype.kind != "f":
        return integers.divide(g, a, b)
    return _without_nan(a / b, site)


@translates("POW")
def pow_(g: Builder, base: Value, exponent: Value, *, site: Site) -> Value:
    if base.dtype.kind != "f":
        return integers.power(g, base, exponent)
    return _without_nan(g.map("Pow", base, exponent), site)


def _without_nan(y: Value, site: Site) -> Value:
    """QuantizeLinear takes NaN to the lowest step. Wider types are rounded by a Cast, which leaves it undefined."""
    result = site.outputs[0]
    if result.quantization and result.dtype.itemsize > 1:
        return where(y.equals(y), y, -math.inf)
    return y


@translates("ADD_N")
def add_n(g: Builder, *terms: Value) -> Value:
    return functools.reduce(operator.add, terms)


@translates("EQUAL")
def equal(g: Builder, a: Value, b: Value) -> Value:
    return strings_equal(g, a, b) if "O" in (a.dtype.kind, b.dtype.kind) else a.equals(b)


@translates("NOT_EQUAL")
def not_equal(g: Builder, a: Value, b: Value) -> Value:
    return ~equal(g, a, b)


@translates("SQUARE")
def square(g: Builder, x: Value) -> Value:
    return x * x


@translates("SQUARED_DIFFERENCE")
def squared_difference(g: Builder, a: Value, b: Value) -> Value:
    return square(g, a - b)


@translates("RSQRT")
def rsqrt(g: Builder, x: Value) -> Value:
    return g.map("Reciprocal", g.map("Sqrt", x))


@translates("FLOOR_DIV")
def floor_div(g: Builder, a: Value, b: Value) -> Value:
    if a.dtype.kind == "f":
        return g.map("Floor", a / b)
    return integers.floor_divide(g, a, b)


@translates("FLOOR_MOD")
def floor_mod(g: Builder, a: Value, b: Value) -> Value:
    if a.dtype.kind != "f":
        return integers.modulo(g, a, b)
    remainder = g.map("Mod", a, b, fmod=1)
    signs_differ = ((remainder < 0) & (b > 0)) | ((remainder > 0) & (b < 0))
    return where(signs_differ, remainder + b, remainder)


@translates("ATAN2")
def atan2(g: Builder, y: Value, x: Value) -> Value:
    half_turn = where(sign_bit(y), g.const(-math.pi, y.dtype), math.pi)
    angle = g.map("Atan", where(y.equals(0), y, y / x))
    return where(sign_bit(x), angle + half_turn, angle)


@translates("SELECT_V2", kind="copies")
def select_v2(g: Builder, condition: Value, a: Value, b: Value) -> Value:
    return where(condition, a, b)


@translates("SELECT", kind="copies")
def select(g: Builder, condition: Value, a: Value, b: Value) -> Value:
    if condition.rank == 1:  # it picks whole rows here, where broadcasting would pick columns
        condition = g.unsqueeze(condition, range(1, a.rank))
    return where(condition, a, b)


@translates("BUCKETIZE")
def bucketize(g: Builder, x: Value, *, boundaries: tuple[float, ...]) -> Value:
    if list(boundaries) != sorted(boundaries) or np.isnan(boundaries).any():
        raise Malformed("its boundaries are not sorted")
    if x.dtype != np.float64:
        x = g.cast(x, np.float32)
    return count_up_to(g, g.const(boundaries, x.dtype), x)
