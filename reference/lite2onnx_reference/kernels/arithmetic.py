"""Elementwise arithmetic, comparisons and logic."""

import functools
from collections.abc import Callable

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import check_same_type
from lite2onnx_reference.registry import kernel


def _unary(function: Callable[[Array], Array]) -> Callable[[Array], Array]:
    """A bare ufunc would take a surplus operand as the place to write its result."""
    return lambda x: function(x)


def _binary(function: Callable[[Array, Array], Array]) -> Callable[[Array, Array], Array]:
    return lambda a, b: function(a, b)


kernel("ABS")(_unary(np.abs))
kernel("CEIL")(_unary(np.ceil))
kernel("COMPLEX_ABS", takes_complex=True)(_unary(np.abs))
kernel("COS")(_unary(np.cos))
kernel("EXP")(_unary(np.exp))
kernel("FLOOR")(_unary(np.floor))
kernel("IMAG", takes_complex=True)(_unary(np.imag))
kernel("LOG")(_unary(np.log))
kernel("LOGICAL_NOT")(_unary(np.logical_not))
kernel("NEG")(_unary(np.negative))
kernel("REAL", takes_complex=True)(_unary(np.real))
kernel("ROUND")(_unary(np.rint))
kernel("SIGN")(_unary(np.sign))
kernel("SIN")(_unary(np.sin))
kernel("SQUARE")(_unary(np.square))

# pot_scale_int16 picks between two integer routines for the same sum.
kernel("ADD", broadcasts=True, ignores=("pot_scale_int16",))(_binary(np.add))
kernel("SUB", broadcasts=True, ignores=("pot_scale_int16",))(_binary(np.subtract))
kernel("MUL", broadcasts=True)(_binary(np.multiply))
kernel("ATAN2", broadcasts=True)(_binary(np.arctan2))
kernel("MAXIMUM", broadcasts=True, values="stored")(_binary(np.maximum))
kernel("MINIMUM", broadcasts=True, values="stored")(_binary(np.minimum))
kernel("BITWISE_XOR", broadcasts=True, values="bits")(_binary(np.bitwise_xor))
kernel("EQUAL", broadcasts=True)(_binary(np.equal))
kernel("NOT_EQUAL", broadcasts=True)(_binary(np.not_equal))
kernel("GREATER", broadcasts=True)(_binary(np.greater))
kernel("GREATER_EQUAL", broadcasts=True)(_binary(np.greater_equal))
kernel("LESS", broadcasts=True)(_binary(np.less))
kernel("LESS_EQUAL", broadcasts=True)(_binary(np.less_equal))
kernel("LOGICAL_AND", broadcasts=True)(_binary(np.logical_and))
kernel("LOGICAL_OR", broadcasts=True)(_binary(np.logical_or))


@kernel("SQRT")
def sqrt(x: Array, *, call: Call) -> Array:
    require(not call.operand(0).quantization or (x >= 0).all(), "a quantized operand must not be negative")
    return np.sqrt(x)


@kernel("RSQRT")
def rsqrt(x: Array, *, call: Call) -> Array:
    return 1 / sqrt(x, call=call)


@kernel("ADD_N", broadcasts=True)
def add_n(first: Array, *others: Array) -> Array:
    return functools.reduce(np.add, others, first)


@kernel("SQUARED_DIFFERENCE", broadcasts=True)
def squared_difference(a: Array, b: Array) -> Array:
    return np.asarray(np.square(a - b))


@kernel("DIV", broadcasts=True)
def div(a: Array, b: Array) -> Array:
    if a.dtype.kind not in "iu":
        return a / b
    require(b.all(), "division by zero")
    quotient = (a - np.fmod(a, b)) // b  # towards zero
    bounds = np.iinfo(a.dtype)
    overflows = (a == bounds.min) & (b == -1)
    return np.asarray(np.where(overflows, a.dtype.type(bounds.max), quotient))


@kernel("FLOOR_DIV", broadcasts=True)
def floor_div(a: Array, b: Array) -> Array:
    require(b.all(), "division by zero")
    if a.dtype.kind in "iu":
        return a // b
    return np.floor(np.divide(a, b, dtype=np.float64)).astype(a.dtype)


@kernel("FLOOR_MOD", broadcasts=True)
def floor_mod(a: Array, b: Array) -> Array:
    require(a.dtype.kind == "f" or b.all(), "division by zero")
    return np.mod(a, b)


@kernel("POW", broadcasts=True)
def power(base: Array, exponent: Array) -> Array:
    require(base.dtype.kind == "f" or (exponent >= 0).all(), "an integer's exponent must not be negative")
    return np.power(base, exponent)


@kernel("RIGHT_SHIFT", broadcasts=True, values="bits")
def right_shift(x: Array, bits: Array) -> Array:
    return np.asarray(x >> np.clip(bits, 0, 8 * x.itemsize - 1))


@kernel("SELECT_V2", values="stored")
def select_v2(condition: Array, a: Array, b: Array, *, call: Call) -> Array:
    require(condition.dtype == bool, f"the condition must be bool, not {condition.dtype}")
    check_same_type(a, b)
    call.check_size(np.broadcast_shapes(condition.shape, a.shape, b.shape), a.dtype)
    return np.where(condition, a, b)


@kernel("SELECT", values="stored")
def select(condition: Array, a: Array, b: Array, *, call: Call) -> Array:
    """A condition of rank 1 picks whole rows."""
    if condition.ndim == 1:
        condition = condition.reshape(condition.shape + (1,) * (a.ndim - 1))
    return select_v2(condition, a, b, call=call)
