"""Operators on bits, as arithmetic: opset 17 has no bitwise operators for signed integers, and no bit cast."""

import operator
from collections.abc import Callable

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.model import Array, DType
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import clipped, pick, reduce, sign_bit, take, where
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site


def _powers_of_two(stop: int, step: int = 1) -> Array:
    return 1 << np.arange(0, stop, step, dtype=np.int64)


def as_int64(g: Builder, a: Value, b: Value) -> tuple[Value, Value]:
    if a.dtype != b.dtype or a.dtype.kind not in "iu":
        raise Malformed(f"it needs integers of one type, and gets {a.dtype} and {b.dtype}")
    return g.cast(a, np.int64), g.cast(b, np.int64)


@translates("BITWISE_XOR", kind="bits")
def bitwise_xor(g: Builder, a: Value, b: Value) -> Value:
    return bit_by_bit(g, a, b, operator.add)


def bit_by_bit(g: Builder, a: Value, b: Value, combine: Callable[[Value, Value], Value]) -> Value:
    """Each bit of the result is the lowest of `combine`, on `a` and `b` shifted down to that bit."""
    # At most 32 bits at a time, since ReduceSum may sum in double precision.
    places = _powers_of_two(min(8 * a.dtype.itemsize, 32))

    def low_bits(p: Value, q: Value) -> Value:
        combined = combine(g.unsqueeze(p, [-1]) // places, g.unsqueeze(q, [-1]) // places)
        return reduce(g, "ReduceSum", combined % 2 * places, [-1])

    p, q = as_int64(g, a, b)
    result = low_bits(p, q)
    if a.dtype.itemsize == 8:
        result = result + low_bits(p // 2**32, q // 2**32) * 2**32
    return g.cast(result, a.dtype)


@translates("RIGHT_SHIFT", kind="bits")
def right_shift(g: Builder, x: Value, shift: Value) -> Value:
    width = 8 * x.dtype.itemsize
    powers = g.const(_powers_of_two(width))
    count = g.cast(clipped(shift, 0, width - 1), np.int64)
    signed = g.cast(x, np.int64)
    if width < 64:
        return g.cast(signed // take(g, powers, count), x.dtype)
    shifted = signed // take(g, powers, count // 2) // take(g, powers, count - count // 2)  # int64 has no 2 ** 63
    if x.dtype.kind == "u":  # the top bit was taken for a sign
        shifted = where(signed < 0, shifted + 2 * take(g, powers, 63 - count), shifted)
    return g.cast(shifted, x.dtype)


@translates("BITCAST", kind="bits")
def bitcast(g: Builder, x: Value, *, site: Site) -> Value:
    old = x.dtype
    new = site.outputs[0].dtype
    if old == new:
        return x
    if any(dtype.kind not in "iu" and dtype not in (np.float16, np.float32) for dtype in (old, new)):
        raise UnsupportedError(f"a bit cast from {old} to {new}")
    pattern = _pattern_of_float(g, x) if old.kind == "f" else g.cast(x, np.int64)
    if old.itemsize > new.itemsize:
        places = _powers_of_two(8 * old.itemsize, 8 * new.itemsize)
        pattern = g.unsqueeze(pattern, [-1]) // places
    elif old.itemsize < new.itemsize:
        if not x.rank or x.shape[-1] not in (None, new.itemsize // old.itemsize):
            raise Malformed(f"the last axis of {list(x.shape)} does not make up one {new}")
        parts = pattern % (1 << 8 * old.itemsize) * _powers_of_two(8 * new.itemsize, 8 * old.itemsize)
        # Add, not ReduceSum, which may sum in double precision.
        pattern = pick(g, parts, 0, -1)
        for position in range(1, new.itemsize // old.itemsize):
            pattern = pattern + pick(g, parts, position, -1)
    return _float_of_pattern(g, pattern, new) if new.kind == "f" else g.cast(pattern, new)


def _last_place_values(dtype: DType) -> Array:
    """The value of the fraction's last bit, for each exponent field."""
    info = np.finfo(dtype)
    return np.asarray(2.0 ** (np.maximum(np.arange(1 << info.nexp), 1) + info.minexp - 1 - info.nmant))


def _pattern_of_float(g: Builder, x: Value) -> Value:
    info = np.finfo(x.dtype)
    places = _last_place_values(x.dtype)
    wide = g.cast(x, np.float64)
    lowest_of_field = places[1:] * (1 << info.nmant)
    magnitude = g.map("Min", g.map("Abs", wide), lowest_of_field[-1].item())
    magnitude = where(magnitude.equals(magnitude), magnitude, 1.5 * lowest_of_field[-1].item())  # the quiet NaN
    reached = g.unsqueeze(magnitude, [-1]) >= g.const(lowest_of_field)
    field = reduce(g, "ReduceSum", g.cast(reached, np.int64), [-1])
    # The implicit leading bit adds one to the exponent field.
    significand = g.cast(magnitude / take(g, g.const(places), field), np.int64)
    sign = g.cast(sign_bit(wide), np.int64)
    return sign * (1 << info.bits - 1) + g.map("Max", field - 1, 0) * (1 << info.nmant) + significand


def _float_of_pattern(g: Builder, pattern: Value, dtype: DType) -> Value:
    info = np.finfo(dtype)
    fraction = pattern % (1 << info.nmant)
    field = pattern // (1 << info.nmant) % (1 << info.nexp)
    significand = g.cast(fraction + g.map("Min", field, 1) * (1 << info.nmant), np.float64)
    magnitude = significand * take(g, g.const(_last_place_values(dtype)), field)
    magnitude = where(field.equals((1 << info.nexp) - 1) & (fraction > 0), np.nan, magnitude)
    sign = 1 - 2 * (pattern // (1 << info.bits - 1) % 2)
    return g.cast(magnitude * g.cast(sign, np.float64), dtype)
