"""The real Fourier transform, and the parts of its complex result."""

from lite2onnx.errors import Malformed
from lite2onnx.translate.arrays import Span, larger, padded, pick, sliced
from lite2onnx.translate.builder import Builder, known
from lite2onnx.translate.registry import translates
from lite2onnx.translate.value import Complex, Value


@translates("RFFT2D")
def rfft2d(g: Builder, x: Value, fft_length: Value) -> Complex:
    height, width = g.elements(fft_length)
    if any(size is not None and size < 1 for size in known([height, width])):
        raise Malformed("its lengths are not positive")
    batch = x.dims()[:-2]
    x = sliced(g, x, {-2: Span(0, height), -1: Span(0, width)})
    x = padded(g, x, {-2: (0, larger(height - x.dim(-2), 0)), -1: (0, larger(width - x.dim(-1), 0))})
    y = g.emit("DFT", g.reshape(x, [-1, height, width, 1]), axis=2, onesided=1)
    if known([height]) != (1,):
        y = g.emit("DFT", y, axis=1)
    parts = (g.reshape(pick(g, y, part, -1), [*batch, height, width // 2 + 1]) for part in (0, 1))
    return Complex(*parts)


@translates("REAL")
def real(g: Builder, z: Complex) -> Value:
    return z.real


@translates("IMAG")
def imag(g: Builder, z: Complex) -> Value:
    return z.imag


@translates("COMPLEX_ABS")
def complex_abs(g: Builder, z: Complex) -> Value:
    return g.map("Sqrt", z.real * z.real + z.imag * z.imag)
