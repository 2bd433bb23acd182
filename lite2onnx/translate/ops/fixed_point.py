"""The fixed-point arithmetic of LiteRT's integer LSTM, on whole numbers that are held as floats.

In float64 it is exact. In float32, which is all that GPUs have, about one product in 500 is off by one.
"""

import math
from collections.abc import Sequence

import numpy as np

from lite2onnx.model import Array
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import arange, pick, where

ONE = 32767
"""With 15 bits after the point, the nearest that an int16 gets."""


def saturated(x: Value, bits: int = 16) -> Value:
    return x.g.map("Clip", x, -(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def shifted(x: Value, bits: int | Array) -> Value:
    """x / 2 ** bits, with halves rounded away from zero."""
    g = x.g
    factor = np.asarray(2.0 ** -np.asarray(bits), x.dtype)
    if x.dtype == np.float64:  # Round takes halves to even, so they are nudged off the tie
        return g.map("Round", x * np.asarray(factor * (1 + 2**-40)))
    return g.map("Sign", x) * g.map("Floor", g.map("Abs", x) * factor + 0.5)


def rescaled(x: Value, scales: Array) -> Value:
    """x * scales, rounded twice as LiteRT does: after a factor of at least a half, and after a shift."""
    _, exponents = np.frexp(scales)
    bits = np.maximum(-exponents, 0)
    return shifted(_halves_up(x * np.asarray(np.ldexp(scales, bits), x.dtype)), bits)


def _halves_up(x: Value) -> Value:
    if x.dtype == np.float64:  # older runtimes have no Floor for this type
        return x.g.map("Round", x + 2**-26)
    return x.g.map("Floor", x + 0.5)


def _floor(x: Value) -> Value:
    return _halves_up(x - 0.5)


def _times(a: Value, b: Value | int) -> Value:
    return _halves_up(a * b * 2**-15)


def _fraction(real: float) -> int:
    return round(real * 2**15)


def activation_tables(g: Builder, tanh_bits: Sequence[int]) -> list[Value]:
    """The sigmoid of every int16 with 12 bits after the point, then a tanh for each of `tanh_bits`.

    A negative number is a negative index. The tables are left as nodes, which runtimes fold when they load.
    """
    rows = 1 + len(tanh_bits)
    index = g.reshape(g.cast(arange(g, rows << 16), np.float64), [rows, 1 << 16])
    numbers = index - _halves_up(index * 2**-16) * 2**16
    # Both are functions of 1 / (1 + exp(-u)), for u = |x| or 2 |x|.
    steps = np.array([[2.0**-12], *([2.0 ** (1 - bits)] for bits in tanh_bits)])
    ratio = _reciprocal_of_one_plus(_exp_of_minus(g.map("Abs", numbers) * steps))
    sign = g.map("Clip", numbers, -1, 1)
    upper = saturated(ratio * 2)
    sigmoid = where(sign > 0, upper, where(sign < 0, ONE - upper, 2**14))
    tanh = sign * saturated((ratio - 2**13) * 4)
    return [pick(g, sigmoid, 0), *(pick(g, tanh, row) for row in range(1, rows))]


def _exp_of_minus(u: Value) -> Value:
    """A Taylor series around -1/8 for what is left over from whole quarters, then a factor for each bit of those."""
    quarters = -_floor(u * -4) - 1
    x = (quarters / 4 - u + 1 / 8) * 2**15
    square = _times(x, x)
    higher = shifted(_times(square, square), 2) + _times(square, x)
    series = x + shifted(_times(higher, _fraction(1 / 3)) + square, 1)
    centre = _fraction(math.exp(-1 / 8))
    result = saturated(_times(series, centre) + centre)
    for bit in range(6):
        rest = _floor(quarters / 2)
        result = where(quarters > rest * 2, _times(result, _fraction(math.exp(-(2**bit) / 4))), result)
        quarters = rest
    return where(u > 0, where(quarters > 0, 0, result), ONE)


def _reciprocal_of_one_plus(a: Value) -> Value:
    """Three steps of Newton's method. The result has 14 bits after the point."""
    half = _floor((a + 2**15) / 2)
    x = _times(half, _fraction(-8 / 17)) + _fraction(12 / 17)
    for _ in range(3):
        x += saturated(_times(x, 2**13 - _times(half, x)) * 4)
    return x
