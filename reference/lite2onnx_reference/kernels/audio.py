"""Spectrograms and mel-frequency cepstra, in float64 as LiteRT computes them."""

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.registry import kernel


@kernel("AudioSpectrogram", custom=True)
def audio_spectrogram(
    samples: Array, *, call: Call, window_size: int, stride: int, magnitude_squared: bool = False
) -> Array:
    require(window_size > 1 and stride > 0, f"a window of {window_size} and a stride of {stride} make no frames")
    length = 2 ** int(np.ceil(np.log2(window_size)))
    starts = range(0, len(samples) - window_size + 1, stride)
    call.check_size([length], np.dtype(np.complex128))
    result = call.full((samples.shape[1], len(starts), length // 2 + 1), 0, samples.dtype)
    window = np.hanning(window_size + 1)[:-1]
    for frame, start in enumerate(starts):
        magnitude = np.abs(np.fft.rfft(samples[start : start + window_size].T * window, length))
        result[:, frame] = magnitude**2 if magnitude_squared else magnitude
    return result


@kernel("Mfcc", custom=True)
def mfcc(
    power: Array, sample_rate: Array, *, call: Call, upper_frequency_limit: float, lower_frequency_limit: float,
    filterbank_channel_count: int, dct_coefficient_count: int,
) -> Array:  # fmt: skip
    lower = int(lower_frequency_limit)
    upper = int(upper_frequency_limit)
    bands = filterbank_channel_count
    bins = power.shape[2]
    require(0 <= lower < upper, f"the frequencies cannot go from {lower} to {upper}")
    require(0 < dct_coefficient_count <= bands, f"{bands} bands do not give {dct_coefficient_count} coefficients")
    require(sample_rate.item() > 0 and bins > 1, "it needs a positive sample rate, and at least two bins")
    call.check_size((max(bins, bands), bands), np.dtype(np.float64))
    call.check_size((*power.shape[:2], bands), np.dtype(np.float64))

    hertz_per_bin = 0.5 * sample_rate.item() / (bins - 1)
    if int(upper / hertz_per_bin) >= bins:  # LiteRT's filter bank gives up
        return np.zeros((*power.shape[:2], dct_coefficient_count), power.dtype)

    used = np.arange(min(int(1.5 + lower / hertz_per_bin), bins), int(upper / hertz_per_bin) + 1)
    edges = np.linspace(_mel(lower), _mel(upper), bands + 2)
    mels = _mel(used * hertz_per_bin)
    filters = np.stack([np.interp(mels, edges[band : band + 3], [0, 1, 0]) for band in range(bands)], 1)
    logarithms = np.log(np.maximum(np.sqrt(power[..., used].astype(np.float64)) @ filters, 1e-12))
    cosines = np.cos(np.pi / bands * (np.arange(bands)[:, None] + 0.5) * np.arange(dct_coefficient_count))
    return np.asarray(np.sqrt(2 / bands) * logarithms @ cosines, power.dtype)


def _mel(hertz: Array | float) -> Array:
    return np.asarray(1127 * np.log1p(hertz / 700))
