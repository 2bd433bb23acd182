"""Arithmetic on complex numbers that mixes their parts. The driver applies linear operators to each part by itself."""

from collections.abc import Callable

from lite2onnx.errors import Malformed
from lite2onnx.translate.builder import Builder, Complex, Value
from lite2onnx.translate.builder.arrays import filled, sign_bit, where
from lite2onnx.translate.ops.arithmetic import atan2
from lite2onnx.translate.ops.dense import batch_matmul
from lite2onnx.translate.registry import translates, translates_complex


@translates("FlexComplex", custom=True)
def from_parts(g: Builder, real: Value, imag: Value) -> Complex:
    if real.dtype != imag.dtype:
        raise Malformed(f"its operands mix {real.dtype} and {imag.dtype}")
    if real.shape == imag.shape and real.size is not None:
        return Complex(real, imag)
    dims = (real + imag).dims()
    return Complex(filled(g, dims, real), filled(g, dims, imag))


@translates("REAL")
def real(g: Builder, z: Complex) -> Value:
    return z.real


@translates("IMAG")
def imag(g: Builder, z: Complex) -> Value:
    return z.imag


@translates("COMPLEX_ABS")
def magnitude(g: Builder, z: Complex) -> Value:
    return g.map("Sqrt", z.real * z.real + z.imag * z.imag)


@translates("FlexAngle", custom=True)
def angle(g: Builder, z: Complex) -> Value:
    return atan2(g, z.imag, z.real)


@translates("FlexConj", custom=True)
def conjugate(g: Builder, z: Complex) -> Complex:
    return Complex(z.real, -z.imag)


def _product(a: Complex, b: Complex, times: Callable[[Value, Value], Value]) -> Complex:
    return Complex(times(a.real, b.real) - times(a.imag, b.imag), times(a.real, b.imag) + times(a.imag, b.real))


@translates_complex("MUL")
def mul(g: Builder, a: Complex, b: Complex) -> Complex:
    return _product(a, b, Value.__mul__)


@translates_complex("SQUARE")
def square(g: Builder, z: Complex) -> Complex:
    return mul(g, z, z)


@translates_complex("BATCH_MATMUL")
def matmul(g: Builder, a: Complex, b: Complex, *, adj_x: bool, adj_y: bool) -> Complex:
    return _product(a, b, lambda p, q: batch_matmul(g, p, q, adj_x=adj_x, adj_y=adj_y))


@translates_complex("FlexReciprocal")
def reciprocal(g: Builder, z: Complex) -> Complex:
    """Scaled first, so that the squares neither overflow nor vanish."""
    size = g.map("Abs", z.real) + g.map("Abs", z.imag)
    real, imag = z.real / size, z.imag / size
    divisor = real * z.real + imag * z.imag
    return Complex(real / divisor, -imag / divisor)


@translates_complex("DIV")
def div(g: Builder, a: Complex, b: Complex) -> Complex:
    return mul(g, a, reciprocal(g, b))


@translates_complex("EXP")
def exp(g: Builder, z: Complex) -> Complex:
    size = g.map("Exp", z.real)
    return Complex(size * g.map("Cos", z.imag), size * g.map("Sin", z.imag))


@translates_complex("LOG")
def log(g: Builder, z: Complex) -> Complex:
    return Complex(g.map("Log", magnitude(g, z)), angle(g, z))


@translates_complex("SQRT")
def sqrt(g: Builder, z: Complex) -> Complex:
    """The larger part comes from a sum that cannot cancel, and the smaller one from it."""
    larger = g.map("Sqrt", (magnitude(g, z) + g.map("Abs", z.real)) * 0.5)
    smaller = where(larger > 0, g.map("Abs", z.imag) / (larger * 2), 0)
    imag = where(z.real < 0, larger, smaller)
    return Complex(where(z.real < 0, smaller, larger), where(sign_bit(z.imag), -imag, imag))


@translates_complex("EQUAL")
def equal(g: Builder, a: Complex, b: Complex) -> Value:
    return a.real.equals(b.real) & a.imag.equals(b.imag)


@translates_complex("NOT_EQUAL")
def not_equal(g: Builder, a: Complex, b: Complex) -> Value:
    return ~equal(g, a, b)
