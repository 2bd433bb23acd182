"""Elementwise arithmetic, comparison and logic."""

import functools
import math
import operator

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.arrays import reduce, sign_bit, where
from lite2onnx.translate.builder import Builder
from lite2onnx.translate.registry import Kind, translates
from lite2onnx.translate.value import Complex, Value


def _unary(name: str, op_type: str) -> None:
    @translates(name)
    def unary(g: Builder, x: Value) -> Value:
        return g.map(op_type, x)


def _binary(name: str, op_type: str, kind: Kind = "computes") -> None:
    @translates(name, kind=kind)
    def binary(g: Builder, a: Value, b: Value) -> Value:
        return g.map(op_type, a, b)


for _name in ("ABS", "CEIL", "COS", "ELU", "EXP", "FLOOR", "LOG", "NEG", "ROUND", "SIGN", "SIN", "SQRT", "TANH"):
    _unary(_name, _name.title())
_unary("HARD_SWISH", "HardSwish")
_unary("LOGICAL_NOT", "Not")
_unary("LOGISTIC", "Sigmoid")

for _name in ("ADD", "DIV", "EQUAL", "GREATER", "LESS", "POW", "SUB"):
    _binary(_name, _name.title())
_binary("GREATER_EQUAL", "GreaterOrEqual")
_binary("LESS_EQUAL", "LessOrEqual")
_binary("LOGICAL_AND", "And")
_binary("LOGICAL_OR", "Or")
_binary("MAXIMUM", "Max", "copies")
_binary("MINIMUM", "Min", "copies")


@translates("MUL")
def mul(g: Builder, a: Value | Complex, b: Value | Complex) -> Value | Complex:
    if isinstance(a, Complex) and isinstance(b, Complex):
        return Complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)
    if isinstance(a, Complex) or isinstance(b, Complex):
        raise Malformed("only one operand is complex")
    return a * b


@translates("ADD_N")
def add_n(g: Builder, *terms: Value) -> Value:
    return functools.reduce(operator.add, terms)


@translates("NOT_EQUAL")
def not_equal(g: Builder, a: Value, b: Value) -> Value:
    return ~a.equals(b)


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
    return g.cast(g.cast(a, np.int64) // g.cast(b, np.int64), a.dtype)


@translates("FLOOR_MOD")
def floor_mod(g: Builder, a: Value, b: Value) -> Value:
    if a.dtype.kind != "f":
        return a % b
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
    x = x if x.dtype == np.float64 else g.cast(x, np.float32)
    below = g.unsqueeze(x, [-1]) < g.const(boundaries, x.dtype)
    return reduce(g, "ReduceSum", g.cast(~below, np.int32), [-1])
