"""A caller's picture, read where it lies: tracking never copies or scans a whole frame."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import ArrayLike, NDArray

from lite2onnx.errors import InputError

_CHUNK = 8192  # places at a time: their part of a large frame stays in the cache from one neighbour to the next
_FLOAT_OVERSHOOT = 0.5  # resampling rings a little beyond [0, 1]; other conventions go much further


class Frame:
    """Grey, RGB or RGBA pixels, as uint8 or as floats from 0 to 1. Alpha is ignored."""

    def __init__(self, image: ArrayLike, *, bgr: bool = False, flip: bool = False, time: float | None = None) -> None:
        self.stored = np.atleast_3d(_checked(image))
        self.height: int = self.stored.shape[0]
        self.width: int = self.stored.shape[1]
        self.is_flipped = flip
        """Whether column 0 is the last one stored."""
        self.in_clip = time is not None
        self.time = time or 0.0
        self.channels = (2, 1, 0) if bgr else (0, 1, 2)
        """Where red, green and blue are stored."""
        if self.stored.shape[2] == 1:
            self.channels = (0, 0, 0)

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def colour_copy(self) -> NDArray[np.uint8]:
        """The whole frame as it is stored, in bytes and with at least three channels."""
        pixels = _as_bytes(self.stored)
        return pixels.repeat(3, axis=2) if pixels.shape[2] == 1 else pixels.copy()

    def blocks(self, columns: NDArray[np.integer], rows: NDArray[np.integer]) -> NDArray[np.uint8]:
        """The 2x2 pixels that start at each of n places, as [row, column, channel, n]. All must be inside."""
        pixels = self.stored[:, ::-1] if self.is_flipped else self.stored
        row_step, column_step, channel_step = (stride // pixels.itemsize for stride in pixels.strides)
        offsets = [
            row * row_step + column * column_step + channel * channel_step
            for row in range(2)
            for column in range(2)
            for channel in self.channels
        ]
        memory, origin = _spanned_memory(pixels)
        lowest = min(offsets)
        shifted = [memory[offset - lowest :] for offset in offsets]
        starts = np.multiply(rows, row_step, dtype=np.intp)
        starts += np.multiply(columns, column_step, dtype=np.intp)
        starts += origin + lowest

        values = np.empty((len(offsets), starts.size), pixels.dtype)
        for first in range(0, starts.size, _CHUNK):
            chunk = slice(first, first + _CHUNK)
            for source, out in zip(shifted, values[:, chunk], strict=True):
                source.take(starts[chunk], out=out, mode="wrap")  # the default mode goes through a buffer
        return _as_bytes(values).reshape(2, 2, 3, -1)


def _spanned_memory(array: NDArray[Any]) -> tuple[NDArray[Any], int]:
    """The run of memory that a view of any strides spans, and where in it the view's first element lies.

    `take` is many times faster than fancy indexing, but would copy a view that is not contiguous.
    """
    steps = [stride // array.itemsize for stride in array.strides]
    reaches = [step * (size - 1) for step, size in zip(steps, array.shape, strict=True)]
    forwards = np.flip(array, tuple(axis for axis, step in enumerate(steps) if step < 0))
    length = sum(map(abs, reaches)) + 1
    memory = as_strided(forwards, (length,), (array.itemsize,), writeable=False)
    return memory, -sum(reach for reach in reaches if reach < 0)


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
        shapes = "[height, width] or [height, width, 1, 3 or 4]"
        raise InputError(f"the image must be {shapes}, not {pixels.shape}{hint}")
    if min(pixels.shape[:2]) < 2:
        raise InputError(f"the image must be at least 2x2 pixels, not {pixels.shape[1]}x{pixels.shape[0]}")
    is_addressable = pixels.flags.aligned and not any(stride % pixels.itemsize for stride in pixels.strides)
    return pixels if is_addressable else pixels.copy()


def _as_bytes(values: NDArray[Any]) -> NDArray[np.uint8]:
    if values.dtype == np.uint8:
        return values
    for extreme in (values.min(), values.max()):
        if not -_FLOAT_OVERSHOOT <= extreme <= 1 + _FLOAT_OVERSHOOT:
            raise InputError(f"a float image must go from 0 to 1, but this one holds {extreme:g}")
    levels: NDArray[np.float32] = np.rint(values.astype(np.float32).clip(0, 1) * 255)
    return levels.astype(np.uint8)
