"""A caller's picture, read where it lies: nothing here copies or scans a whole frame."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, NDArray

from lite2onnx.errors import InputError

_CHUNK = 8192  # places at a time: their part of a large frame stays in the cache from one tap to the next
_FLOAT_OVERSHOOT = 0.5  # resampling rings a little beyond [0, 1]; other conventions go much further


class Frame:
    """Grey, RGB or RGBA pixels, as uint8 or as floats from 0 to 1. Alpha is ignored."""

    def __init__(self, image: ArrayLike, *, bgr: bool = False, flip: bool = False) -> None:
        pixels = _as_rgb(_checked(image), bgr)[:, :: -1 if flip else 1]
        self.height, self.width = pixels.shape[:2]
        steps = [stride // pixels.itemsize for stride in pixels.strides]
        self._row_step, self._column_step, channel_step = steps

        # `take` is many times faster than fancy indexing, but copies whatever is not contiguous. So a view of any
        # strides is addressed through the run of memory that it spans.
        reaches = [step * (size - 1) for step, size in zip(steps, pixels.shape, strict=True)]
        forwards = pixels[tuple(slice(None, None, -1 if step < 0 else 1) for step in steps)]
        memory = as_strided(forwards, (sum(map(abs, reaches)) + 1,), (pixels.itemsize,), writeable=False)
        taps = [
            row * self._row_step + column * self._column_step + channel * channel_step
            for row in range(2)
            for column in range(2)
            for channel in range(3)
        ]
        self._origin = min(taps) - sum(reach for reach in reaches if reach < 0)
        self._taps = [memory[tap - min(taps) :] for tap in taps]

    def blocks(self, columns: NDArray[np.integer], rows: NDArray[np.integer]) -> NDArray[np.uint8]:
        """The 2x2 pixels that start at each of n places, as [row, column, channel, n]. All must be inside."""
        starts = np.multiply(rows, self._row_step, dtype=np.intp)
        starts += np.multiply(columns, self._column_step, dtype=np.intp)
        starts += self._origin
        values = np.empty((len(self._taps), starts.size), self._taps[0].dtype)
        for first in range(0, starts.size, _CHUNK):
            chunk = slice(first, first + _CHUNK)
            for tap, out in zip(self._taps, values[:, chunk], strict=True):
                tap.take(starts[chunk], out=out, mode="wrap")  # the default mode goes through a buffer
        return _as_bytes(values).reshape(2, 2, 3, -1)


def _checked(image: ArrayLike) -> NDArray[Any]:
    try:
        pixels = np.asarray(image)
    except (TypeError, ValueError) as error:
        raise InputError(f"the image is not an array: {error}") from error
    if not pixels.ndim:
        raise InputError(f"the image must be an array of pixels, not {type(image).__name__}")
    if pixels.dtype != np.uint8 and pixels.dtype.kind != "f":
        raise InputError(f"the image must be uint8, or floats from 0 to 1, not {pixels.dtype}")
    if pixels.ndim != 2 and not (pixels.ndim == 3 and pixels.shape[2] in (1, 3, 4)):
        is_planar = pixels.ndim == 3 and pixels.shape[0] in (1, 3, 4)
        hint = "; it looks channel-first: pass image.transpose(1, 2, 0)" if is_planar else ""
        raise InputError(f"the image must be [height, width] or [height, width, 1, 3 or 4], not {pixels.shape}{hint}")
    if min(pixels.shape[:2]) < 2:
        raise InputError(f"the image must be at least 2x2 pixels, not {pixels.shape[1]}x{pixels.shape[0]}")
    is_addressable = pixels.flags.aligned and not any(stride % pixels.itemsize for stride in pixels.strides)
    return pixels if is_addressable else pixels.copy()


def _as_rgb(pixels: NDArray[Any], bgr: bool) -> NDArray[Any]:
    if pixels.ndim == 2 or pixels.shape[2] == 1:
        return np.broadcast_to(np.atleast_3d(pixels), (*pixels.shape[:2], 3))
    return pixels[..., 2::-1] if bgr else pixels[..., :3]


def _as_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    if values.dtype == np.uint8:
        return values
    for extreme in (values.min(), values.max()):
        if not -_FLOAT_OVERSHOOT <= extreme <= 1 + _FLOAT_OVERSHOOT:
            raise InputError(f"a float image must go from 0 to 1, but this one holds {extreme:g}")
    levels: NDArray[np.float32] = np.rint(values.astype(np.float32).clip(0, 1) * 255)
    return levels.astype(np.uint8)
