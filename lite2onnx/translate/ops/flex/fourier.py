"""Fourier transforms along the last one, two or three axes."""

from lite2onnx.errors import Malformed
from lite2onnx.translate.builder import Builder, Complex, Dim, Value, known
from lite2onnx.translate.builder.arrays import Span, arange, moved_axis, padded, sliced, take, where
from lite2onnx.translate.ops.spectral import complex_transform, real_transform
from lite2onnx.translate.registry import translates


def _forward(g: Builder, z: Complex, axes: range) -> Complex:
    for axis in axes:
        rows = complex_transform(g, Complex(*(moved_axis(part, axis, -1) for part in z)))
        z = Complex(*(moved_axis(part, -1, axis) for part in rows))
    return z


def _inverse(g: Builder, z: Complex, axes: range) -> Complex:
    """The forward transform of the swapped parts, swapped back."""
    imag, real = _forward(g, Complex(z.imag, z.real), axes)
    for axis in axes:
        length = g.cast(g.scalar(real.dim(axis)), real.dtype)
        real, imag = real / length, imag / length
    return Complex(real, imag)


def _lengths(g: Builder, lengths: Value) -> list[Dim]:
    dims = g.elements(lengths)
    if any(size is not None and size < 1 for size in known(dims)):
        raise Malformed("its lengths are not positive")
    g.limits.check_tensor(known(dims), 16, "a Fourier transform")
    return dims


def _fitted(g: Builder, x: Value, sizes: list[Dim]) -> Value:
    """The last axes, cut or filled up with zeros."""
    by_axis = dict(enumerate(sizes, -len(sizes)))
    x = sliced(g, x, {axis: Span(0, size) for axis, size in by_axis.items()})
    return padded(g, x, {axis: (0, size - x.dim(axis)) for axis, size in by_axis.items()})


def _transforms(suffix: str, axes: range) -> None:
    @translates(f"FlexFFT{suffix}", custom=True)
    def fft(g: Builder, z: Complex) -> Complex:
        return _forward(g, z, axes)

    @translates(f"FlexIFFT{suffix}", custom=True)
    def ifft(g: Builder, z: Complex) -> Complex:
        return _inverse(g, z, axes)

    @translates(f"FlexRFFT{suffix}", custom=True)
    def rfft(g: Builder, x: Value, lengths: Value) -> Complex:
        sizes = _lengths(g, lengths)
        return _forward(g, real_transform(g, _fitted(g, x, sizes), sizes[-1]), axes[:-1])

    @translates(f"FlexIRFFT{suffix}", custom=True)
    def irfft(g: Builder, z: Complex, lengths: Value) -> Value:
        *outer, length = _lengths(g, lengths)
        half = _inverse(g, Complex(*(_fitted(g, part, [*outer, length // 2 + 1]) for part in z)), axes[:-1])
        # The upper half of a real signal's spectrum mirrors the lower one, conjugated.
        bins = arange(g, length)
        is_mirrored = bins * 2 > g.scalar(length)
        real, imag = (take(g, part, where(is_mirrored, length - bins, bins), -1) for part in half)
        signs = where(is_mirrored, g.const(-1, imag.dtype), 1)
        return _inverse(g, Complex(real, imag * signs), axes[-1:]).real


for _rank, _suffix in enumerate(["", "2D", "3D"], 1):
    _transforms(_suffix, range(-_rank, 0))
