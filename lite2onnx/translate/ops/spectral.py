"""Fourier transforms: by DFT where the length suits it, and else by a product of matrices."""

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.model import Array
from lite2onnx.translate.builder import Builder, Complex, Dim, Value, known
from lite2onnx.translate.builder.arrays import Span, larger, matmul, padded, pick, sliced, split, stack
from lite2onnx.translate.registry import translates

_LONGEST_BY_MATRIX = 2048
"""At this length the matrix takes 17 MB."""


def real_transform(g: Builder, x: Value, length: Dim) -> Complex:
    """Along the last axis, which is no longer than `length`, and is taken to go on with zeros."""
    bins = length // 2 + 1
    samples = x.shape[-1]
    if isinstance(length, int) and samples and _by_matrix(g, length):
        cos, sin = _waves(samples, length // 2 + 1, length)
        both = matmul(g, x, g.const(np.concatenate([cos, -sin], 1), x.dtype))
        return Complex(*split(g, both, [bins, bins], -1))
    signals = g.reshape(padded(g, x, {-1: (0, length - x.dim(-1))}), [-1, length, 1])
    return _parts(g, _dft(g, signals, onesided=1), [*x.dims()[:-1], bins])


def complex_transform(g: Builder, z: Complex) -> Complex:
    """Along the last axis."""
    length = z.real.shape[-1]
    if length and _by_matrix(g, length):
        cos, sin = (g.const(wave, z.real.dtype) for wave in _waves(length, length, length))
        real = matmul(g, z.real, cos) + matmul(g, z.imag, sin)
        return Complex(real, matmul(g, z.imag, cos) - matmul(g, z.real, sin))
    dims = z.real.dims()
    return _parts(g, _dft(g, g.reshape(stack(g, z, -1), [-1, dims[-1], 2])), dims)


def _transform_columns(g: Builder, z: Complex) -> Complex:
    """Along the last axis but one."""
    height = z.real.shape[-2]
    if height and _by_matrix(g, height):
        cos, sin = (g.const(wave, z.real.dtype) for wave in _waves(height, height, height))
        real = matmul(g, cos, z.real) + matmul(g, sin, z.imag)
        return Complex(real, matmul(g, cos, z.imag) - matmul(g, sin, z.real))
    dims = z.real.dims()
    pairs = g.reshape(stack(g, z, -1), [-1, *dims[-2:], 2])
    return _parts(g, g.emit("DFT", pairs, axis=1), dims)


def _dft(g: Builder, signals: Value, onesided: int = 0) -> Value:
    """At a length that is no power of two, ONNX Runtime's float32 transform loses half its digits."""
    length = signals.shape[1]
    is_precise = length is not None and length.bit_count() == 1
    spectra = g.emit("DFT", signals if is_precise else g.cast(signals, np.float64), axis=1, onesided=onesided)
    return g.cast(spectra, signals.dtype)


def _by_matrix(g: Builder, length: int) -> bool:
    has_dft = "DFT" not in g.target.lacks and g.target.opset >= 17
    is_fast = has_dft and length.bit_count() == 1
    return not is_fast and length <= _LONGEST_BY_MATRIX


def _waves(samples: int, bins: int, length: int) -> tuple[Array, Array]:
    angles = np.outer(np.arange(samples), np.arange(bins)) * (2 * np.pi / length)
    return np.cos(angles), np.sin(angles)


def _parts(g: Builder, pairs: Value, dims: list[Dim]) -> Complex:
    return Complex(*(g.reshape(pick(g, pairs, part, -1), dims) for part in (0, 1)))


@translates("RFFT2D")
def rfft2d(g: Builder, x: Value, fft_length: Value) -> Complex:
    height, width = g.elements(fft_length)
    if any(size is not None and size < 1 for size in known([height, width])):
        raise Malformed("its lengths are not positive")
    x = sliced(g, x, {-2: Span(0, height), -1: Span(0, width)})
    x = padded(g, x, {-2: (0, larger(height - x.dim(-2), 0))})
    rows = real_transform(g, x, width)
    return rows if known([height]) == (1,) else _transform_columns(g, rows)
