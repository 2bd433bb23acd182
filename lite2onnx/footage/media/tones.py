"""Deep and HDR pixels, brought to the 8-bit sRGB that the models were trained on."""

import functools

import numpy as np
from numpy.typing import NDArray

from lite2onnx.footage.media.shot import Pixels

PQ = 16
HLG = 18
"""The transfer functions of HDR, as ITU-T H.273 numbers them."""

_BT709 = 1
_DISPLAY_P3 = 12
_P3_TO_BT709 = [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]
_BT2020_TO_BT709 = [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]]
_BT2020_LUMINANCE = np.array([0.2627, 0.6780, 0.0593], np.float32)

_WHITE_NITS = 203
"""A white card in HDR (ITU-R BT.2408). Light is counted in this unit."""
_KNEE = 0.8
"""Light up to here is kept as it is. What is brighter is squeezed in below white."""
_BRIGHTEST = 8
_LEVELS = 1 << 16
_ROWS_AT_ONCE = 16  # so that the floats stay in the processor's cache

_SENSOR_BITS = (8, 10, 12, 14, 16)
_FEWEST_GREYS = 32


def from_deep(values: NDArray[np.integer]) -> Pixels:
    """16-bit samples as 8. Cameras put 10, 12 or 14 bits in such a file, so the peak tells which are in use."""
    values = values.clip(0, 0xFFFF)
    bits = next(bits for bits in _SENSOR_BITS if int(values.max()) < 1 << bits)
    step = 1 << (bits - 8)
    low, high = np.percentile(values, [0.1, 99.9])
    if step > 1 and 0 < high - low < _FEWEST_GREYS * step:  # a narrow band, or a dim picture with a hot pixel
        stretched = (values - low) * (255 / (high - low))
        return np.asarray(stretched.clip(0, 255).round(), np.uint8)
    return np.asarray(values // step, np.uint8)


def from_hdr(signal: NDArray[np.uint16], transfer: int, primaries: int) -> Pixels:
    """Tone-map RGB of 16 bits. The curve is fixed, so that a frame does not depend on those before it."""
    to_light = _light_of_each_level(transfer)
    to_srgb = _srgb_of_each_level()
    mixing = _to_bt709(primaries).T * np.float32((_LEVELS - 1) / _BRIGHTEST)
    pixels = np.empty(signal.shape, np.uint8)
    for top in range(0, len(signal), _ROWS_AT_ONCE):
        rows = slice(top, top + _ROWS_AT_ONCE)
        light = to_light.take(signal[rows])
        if transfer == HLG:  # a display of 1,000 nits applies a gamma of 1.2 to the scene's luminance
            light *= (light @ _BT2020_LUMINANCE)[..., None] ** 0.2 * (1000 / _WHITE_NITS)
        pixels[rows] = to_srgb.take((light @ mixing).astype(np.intp), mode="clip")
    return pixels


def _to_bt709(primaries: int) -> NDArray[np.float32]:
    if primaries == _BT709:
        return np.eye(3, dtype=np.float32)
    if primaries == _DISPLAY_P3:
        return np.array(_P3_TO_BT709, np.float32)
    return np.array(_BT2020_TO_BT709, np.float32)


@functools.cache
def _light_of_each_level(transfer: int) -> NDArray[np.float32]:
    """The formulas of ITU-R BT.2100: PQ's gives the display's light, HLG's the scene's."""
    signal = np.linspace(0, 1, _LEVELS)
    if transfer == HLG:
        bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
        return np.where(signal <= 0.5, signal**2 / 3, bright).astype(np.float32)
    power = signal ** (32 / 2523)
    ratio = np.maximum(power - 107 / 128, 0) / (2413 / 128 - 2392 / 128 * power)
    nits = 10_000 * ratio ** (8192 / 1305)
    return np.asarray(nits / _WHITE_NITS, np.float32)


@functools.cache
def _srgb_of_each_level() -> Pixels:
    light = np.linspace(0, _BRIGHTEST, _LEVELS)
    excess = np.maximum(light - _KNEE, 0)
    light = np.minimum(light, _KNEE) + excess / (1 + excess / (1 - _KNEE))
    encoded = np.where(light < 0.0031308, 12.92 * light, 1.055 * light ** (1 / 2.4) - 0.055)
    return np.asarray((255 * encoded).round(), np.uint8)
