"""Elementwise functions. The common ones are spelled in operators that every GPU has."""

import math
import operator
from collections.abc import Callable, Sequence

import numpy as np

from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import clipped, take, where
from lite2onnx.translate.ops import integers
from lite2onnx.translate.ops.bits import as_int64, bit_by_bit
from lite2onnx.translate.registry import translates

_SELU_ALPHA, _SELU_SCALE = 1.6732632423543772, 1.0507009873554805
# The highest power comes first in each series.
_ERFC_EXPONENT = (
    0.17087277, -0.82215223, 1.48851587, -1.13520398, 0.27886807, -0.18628806, 0.09678418, 0.37409196, 1.00002368,
    -1.26551223,
)  # fmt: skip
"""From Numerical Recipes, with a relative error of 1.2e-7."""
_ERFINV_CENTRE = (
    2.81022636e-8, 3.43273939e-7, -3.5233877e-6, -4.39150654e-6, 0.00021858087, -0.00125372503, -0.00417768164,
    0.246640727, 1.50140941,
)  # fmt: skip
_ERFINV_TAILS = (
    -0.000200214257, 0.000100950558, 0.00134934322, -0.00367342844, 0.00573950773, -0.0076224613, 0.00943887047,
    1.00167406, 2.83297682,
)  # fmt: skip
"""Both from Giles, "Approximating the erfinv function"."""
_LANCZOS = 1.000000000190015, 76.180091729471, -86.505320329417, 24.014098240831, -1.231739572450, 1.208650973866e-3


def polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    result = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        result = result * x + coefficient
    return result


def _node(op_type: str) -> None:
    @translates(f"Flex{op_type}", custom=True)
    def unary(g: Builder, x: Value) -> Value:
        return g.map(op_type, x)


for _op_type in ("Acos", "Acosh", "Asin", "Asinh", "Atan", "Atanh", "Cosh", "Erf", "Reciprocal", "Sinh"):
    _node(_op_type)


@translates("FlexIdentity", custom=True, kind="copies")
def identity(g: Builder, x: Value) -> Value:
    return x


@translates("FlexTan", custom=True)
def tan(g: Builder, x: Value) -> Value:
    return g.map("Sin", x) / g.map("Cos", x)


@translates("FlexExpm1", custom=True)
def expm1(g: Builder, x: Value) -> Value:
    return g.map("Tanh", x * 0.5) * (g.map("Exp", x) + 1)


@translates("FlexLog1p", custom=True)
def log1p(g: Builder, x: Value) -> Value:
    """Near zero, the logarithm is corrected by what 1 + x lost in rounding."""
    rounded = x + 1
    logarithm = g.map("Log", rounded)
    corrected = where(rounded.equals(1), x, logarithm * (x / (rounded - 1)))
    return where(x < 1, corrected, logarithm)


@translates("FlexSoftplus", custom=True)
def softplus(g: Builder, x: Value) -> Value:
    return g.map("Relu", x) + log1p(g, g.map("Exp", -g.map("Abs", x)))


@translates("FlexSoftsign", custom=True)
def softsign(g: Builder, x: Value) -> Value:
    return x / (g.map("Abs", x) + 1)


@translates("FlexSelu", custom=True)
def selu(g: Builder, x: Value) -> Value:
    return g.map("Elu", x, alpha=_SELU_ALPHA) * _SELU_SCALE


@translates("FlexErfc", custom=True)
def erfc(g: Builder, x: Value, *, exact_tail: bool = False) -> Value:
    """1 - erf(x) is right only to about 1e-7, which is all of its value above 3.7. A pass says where that matters."""
    if not exact_tail:
        return 1 - g.map("Erf", x)
    t = 2 / (g.map("Abs", x) + 2)
    tail = t * g.map("Exp", polynomial(t, _ERFC_EXPONENT) - x * x)
    return where(x < 0, 2 - tail, tail)


@translates("FlexErfinv", custom=True)
def erfinv(g: Builder, x: Value) -> Value:
    w = -g.map("Log", (1 - x) * (1 + x))
    factor = where(w < 5, polynomial(w - 2.5, _ERFINV_CENTRE), polynomial(g.map("Sqrt", w) - 3, _ERFINV_TAILS))
    return x * where(w.equals(math.inf), w, factor)


@translates("FlexLgamma", custom=True)
def lgamma(g: Builder, x: Value) -> Value:
    """Lanczos's series, and Euler's reflection below zero."""
    z = g.map("Abs", x)
    series = _LANCZOS[0] + sum(
        (weight / (z + k) for k, weight in enumerate(_LANCZOS[1:], 1)), -5.395239384953e-6 / (z + 6)
    )
    shifted = z + 5.5
    of_size = (z + 0.5) * g.map("Log", shifted) - shifted + g.map("Log", series * math.sqrt(2 * math.pi) / z)
    sine = g.map("Abs", g.map("Sin", (z - g.map("Round", z)) * math.pi))
    reflected = math.log(math.pi) - g.map("Log", z * sine) - of_size
    return where(z.equals(math.inf), z, where(x < 0, reflected, of_size))


@translates("FlexIsNan", custom=True)
def is_nan(g: Builder, x: Value) -> Value:
    return ~x.equals(x)


@translates("FlexIsInf", custom=True)
def is_inf(g: Builder, x: Value) -> Value:
    return g.map("Abs", x).equals(math.inf)


@translates("FlexIsFinite", custom=True)
def is_finite(g: Builder, x: Value) -> Value:
    return g.map("Abs", x) < math.inf


def _zero_where_zero(name: str, position: int, formula: Callable[[Value, Value], Value]) -> None:
    """The result is 0 where the operand at `position` is, whatever the formula gives there."""

    @translates(f"Flex{name}", custom=True)
    def guarded(g: Builder, x: Value, y: Value) -> Value:
        return where((x, y)[position].equals(0), 0, formula(x, y))


_zero_where_zero("DivNoNan", 1, operator.truediv)
_zero_where_zero("MulNoNan", 1, operator.mul)
_zero_where_zero("Xdivy", 0, operator.truediv)
_zero_where_zero("Xlogy", 0, lambda x, y: x * y.g.map("Log", y))
_zero_where_zero("Xlog1py", 0, lambda x, y: x * log1p(y.g, y))


@translates("FlexMod", custom=True)
def truncated_remainder(g: Builder, a: Value, b: Value) -> Value:
    if a.dtype.kind == "f":
        return g.map("Mod", a, b, fmod=1)
    floored = integers.modulo(g, a, b)
    has_other_sign = ((floored < 0) & (a > 0)) | ((floored > 0) & (a < 0))
    return where(has_other_sign, floored - b, floored)


@translates("FlexBitwiseAnd", custom=True, kind="bits")
def bitwise_and(g: Builder, a: Value, b: Value) -> Value:
    return bit_by_bit(g, a, b, operator.mul)


@translates("FlexBitwiseOr", custom=True, kind="bits")
def bitwise_or(g: Builder, a: Value, b: Value) -> Value:
    return bit_by_bit(g, a, b, lambda p, q: p + q + p * q)


@translates("FlexInvert", custom=True, kind="bits")
def invert(g: Builder, x: Value) -> Value:
    return g.cast(-1 - g.cast(x, np.int64), x.dtype)


@translates("FlexLeftShift", custom=True, kind="bits")
def left_shift(g: Builder, x: Value, shift: Value) -> Value:
    width = 8 * x.dtype.itemsize
    wide, _ = as_int64(g, x, shift)
    factors = g.const(1 << np.arange(width, dtype=np.int64))
    return g.cast(wide * take(g, factors, clipped(shift, 0, width - 1)), x.dtype)
