"""Fourier transforms along the last one, two or three axes, in double precision."""

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import integers
from lite2onnx_reference.registry import kernel


def _sizes(x: Array, lengths: Array, call: Call) -> list[int]:
    sizes = integers(lengths)
    require(min(sizes) > 0, f"the lengths {sizes} must be positive")
    leading = x.shape[: -len(sizes)]
    call.check_size((*leading, *map(max, sizes, x.shape[len(leading) :])), np.dtype(np.complex128))
    return sizes


def _transforms(suffix: str, axes: range) -> None:
    @kernel(f"FlexFFT{suffix}", custom=True, takes_complex=True)
    def fft(z: Array) -> Array:
        return np.fft.fftn(z.astype(np.complex128), axes=axes).astype(z.dtype)

    @kernel(f"FlexIFFT{suffix}", custom=True, takes_complex=True)
    def ifft(z: Array) -> Array:
        return np.fft.ifftn(z.astype(np.complex128), axes=axes).astype(z.dtype)

    @kernel(f"FlexRFFT{suffix}", custom=True)
    def rfft(x: Array, lengths: Array, *, call: Call) -> Array:
        spectrum = np.fft.rfftn(x.astype(np.float64), _sizes(x, lengths, call), axes)
        return spectrum.astype(np.result_type(x, np.complex64))

    @kernel(f"FlexIRFFT{suffix}", custom=True, takes_complex=True)
    def irfft(z: Array, lengths: Array, *, call: Call) -> Array:
        require(z.shape[-1], "its spectrum is empty")
        return np.fft.irfftn(z.astype(np.complex128), _sizes(z, lengths, call), axes).astype(z.real.dtype)


for _rank, _suffix in enumerate(["", "2D", "3D"], 1):
    _transforms(_suffix, range(-_rank, 0))
