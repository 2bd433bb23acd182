"""The two custom operators for audio that LiteRT has built in."""

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.model import Array
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import arange, filled, larger, take, where
from lite2onnx.translate.builder.scopes import unfolded
from lite2onnx.translate.ops.spectral import real_transform
from lite2onnx.translate.registry import translates

_LEAST_ENERGY = 1e-12


@translates("AudioSpectrogram", custom=True)
def audio_spectrogram(
    g: Builder, samples: Value, *, window_size: int, stride: int, magnitude_squared: bool = False
) -> Value:
    """[samples, channels] -> [channels, frames, bins], through a periodic Hann window."""
    if window_size < 2 or stride < 1:
        raise Malformed(f"it has a window of {window_size} and a stride of {stride}")
    length = 1 << (window_size - 1).bit_length()
    g.limits.check_tensor((length,), 8, "a spectrogram's window")
    count = larger((samples.dim(0) - window_size) // stride + 1, 0)
    if isinstance(count, int) and not count:
        return filled(g, [samples.dim(1), 0, length // 2 + 1], g.const(0, np.float32))

    offsets = np.arange(window_size)
    starts = unfolded(g, g.unsqueeze(arange(g, count) * stride, [1]))
    frames = take(g, samples.transposed((1, 0)), starts + offsets, axis=1)
    window = 0.5 - 0.5 * np.cos(2 * np.pi * offsets / window_size)
    spectrum = real_transform(g, frames * window.astype(np.float32), length)
    power = spectrum.real * spectrum.real + spectrum.imag * spectrum.imag
    return power if magnitude_squared else g.map("Sqrt", power)


@translates("Mfcc", custom=True)
def mfcc(
    g: Builder, power: Value, sample_rate: Value, *, upper_frequency_limit: float, lower_frequency_limit: float,
    filterbank_channel_count: int, dct_coefficient_count: int,
) -> Value:  # fmt: skip
    """The cosine transform of the logarithms of the mel bands."""
    # LiteRT reads the limits as integers.
    if not 0 <= lower_frequency_limit < np.floor(upper_frequency_limit) < 2**31:
        raise Malformed(f"its frequencies go from {lower_frequency_limit} to {upper_frequency_limit}")
    bands = filterbank_channel_count
    bins = power.fixed(2)
    if not 0 < dct_coefficient_count <= bands or bins < 2:
        raise Malformed(f"it takes {dct_coefficient_count} coefficients from {bands} bands of {bins} bins")
    g.limits.check_tensor((max(bins, bands), bands), 8, "a bank of filters")

    rate = g.scalar(g.elements(sample_rate)[0])
    if g.compact:
        rate = unfolded(g, rate)
    lower = int(lower_frequency_limit)
    upper = int(upper_frequency_limit)

    # LiteRT uses the bins from int(1.5 + lower / step) to int(upper / step), where step = rate / fft_length.
    # If there are not so many, it gives zeros.
    fft_length = 2 * (bins - 1)
    index = np.arange(bins)
    has_enough = rate * bins > fft_length * upper
    is_used = (rate * (2 * index - 1) > 2 * fft_length * lower) & (rate * index <= fft_length * upper) & has_enough
    magnitudes = g.map("Sqrt", where(is_used, power, 0))
    energies = g.emit("MatMul", magnitudes, _mel_filters(g, rate, bins, bands, lower, upper))
    logarithms = g.map("Log", g.map("Max", energies, _LEAST_ENERGY))
    coefficients = g.emit("MatMul", logarithms, _cosines(bands, dct_coefficient_count))
    return coefficients * g.cast(has_enough, np.float32)


def _mel_filters(g: Builder, rate: Value, bins: int, bands: int, lower: int, upper: int) -> Value:
    """[bins, bands]: triangles that are evenly spaced in mels, each reaching to its neighbours' peaks."""
    fft_length = 2 * (bins - 1)
    index = np.arange(bins)[:, None]
    first, last = np.log1p(np.array([lower, upper]) / 700)
    ratios = g.cast(rate, np.float32) * (index / fft_length / 700).astype(np.float32) + 1
    logarithms = g.const(np.log(ratios.array)) if ratios.is_constant else g.map("Log", ratios)
    position = (logarithms - first) * ((bands + 1) / (last - first))
    distance = g.map("Abs", position - np.arange(1, bands + 1, dtype=np.float32))
    return g.map("Max", 1 - distance, 0)


def _cosines(bands: int, count: int) -> Array:
    angles = np.outer(np.arange(bands) + 0.5, np.arange(count)) * (np.pi / bands)
    return np.asarray(np.sqrt(2 / bands) * np.cos(angles), np.float32)
