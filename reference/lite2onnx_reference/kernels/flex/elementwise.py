"""Elementwise functions."""

import math
import statistics
from collections.abc import Callable

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import require
from lite2onnx_reference.registry import kernel


def _unary(name: str, function: Callable[[Array], Array]) -> None:
    kernel(f"Flex{name}", custom=True, takes_complex=name in ("Angle", "Conj"))(lambda x: function(x))


def _binary(name: str, function: Callable[[Array, Array], Array]) -> None:
    kernel(f"Flex{name}", custom=True, broadcasts=True)(lambda x, y: function(x, y))


@kernel("FlexInvert", custom=True, values="stored")
def invert(x: Array) -> Array:
    return np.asarray(~x)


def _one_by_one(function: Callable[[float], float]) -> Callable[[Array], Array]:
    """For the functions that Python has and NumPy lacks."""
    return lambda x: np.array([function(number) for number in x.ravel().tolist()], x.dtype).reshape(x.shape)


def _erfinv(x: float) -> float:
    if not abs(x) < 1:
        return x * math.inf if abs(x) == 1 else math.nan
    if abs(x) < 1e-6:
        return x * math.sqrt(math.pi) / 2
    return math.copysign(statistics.NormalDist().inv_cdf((1 - abs(x)) / 2), x) / math.sqrt(2)


def _lgamma(x: float) -> float:
    try:
        return math.lgamma(x)
    except (OverflowError, ValueError):  # a pole
        return math.inf


def _remainder(a: Array, b: Array) -> Array:
    require(a.dtype.kind == "f" or b.all(), "division by zero")
    return np.fmod(a, b)


def _from_parts(real: Array, imag: Array) -> Array:
    z = np.empty(np.broadcast_shapes(real.shape, imag.shape), np.result_type(real, np.complex64))
    z.real, z.imag = real, imag
    return z


kernel("FlexIdentity", custom=True, values="stored")(lambda x: x)

for _name in (
    "Acos",
    "Acosh",
    "Asin",
    "Asinh",
    "Atan",
    "Atanh",
    "Conj",
    "Cosh",
    "Expm1",
    "Log1p",
    "Sinh",
    "Tan",
):
    _unary(_name, getattr(np, _name.lower()))
for _name in ("IsFinite", "IsInf", "IsNan", "Angle", "Reciprocal"):
    _unary(_name, getattr(np, _name.lower()))
_unary("Erf", _one_by_one(math.erf))
_unary("Erfc", _one_by_one(math.erfc))
_unary("Erfinv", _one_by_one(_erfinv))
_unary("Lgamma", _one_by_one(_lgamma))
_unary("Selu", lambda x: 1.0507009873554805 * np.where(x < 0, 1.6732632423543772 * np.expm1(x), x))
_unary("Softplus", lambda x: np.logaddexp(x, 0))
_unary("Softsign", lambda x: x / (1 + np.abs(x)))

_binary("BitwiseAnd", np.bitwise_and)
_binary("BitwiseOr", np.bitwise_or)
_binary("Complex", _from_parts)
_binary("DivNoNan", lambda x, y: np.where(y == 0, 0, x / y))
_binary("LeftShift", lambda x, bits: x << np.clip(bits, 0, 8 * x.itemsize - 1))
_binary("Mod", _remainder)
_binary("MulNoNan", lambda x, y: np.where(y == 0, 0, x * y))
_binary("Xdivy", lambda x, y: np.where(x == 0, 0, x / y))
_binary("Xlog1py", lambda x, y: np.where(x == 0, 0, x * np.log1p(y)))
_binary("Xlogy", lambda x, y: np.where(x == 0, 0, x * np.log(y)))
