"""MediaPipe's crop: bilinear between four pixels, with no antialiasing and no half-pixel term.

Like the OpenCV inside MediaPipe, it rounds positions to 1/32 pixel and results to whole grey levels. Its cost depends
on the size of the result, not of the frame. OpenCV does the work where it is installed, with the same result.
"""

import functools
import importlib
import logging
import math
import sys
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.regions import Floats, Region, bounds

log = logging.getLogger(__name__)

Border: TypeAlias = Literal["zero", "replicate"]
Crop: TypeAlias = NDArray[np.float32] | NDArray[np.uint8]
"""[3, height, width]: floats from 0 to 1, or grey levels."""
_Positions: TypeAlias = NDArray[np.float32]
"""[2, height, width]: the x and the y of each sample."""

_FRACTION_BITS = 5
PIXEL = 1 << _FRACTION_BITS
"""The steps that a position is rounded to, in one pixel."""
_GREY_LEVEL = np.float32(1 / 255)
_OPENCV_LONGEST_SIDE = 32_766  # its coordinates are int16


def crop(frame: Frame, region: Region, border: Border, out: Crop) -> None:
    """Fill `out` with the region's RGB. Its memory may be channel-last if it is uint8, and is contiguous otherwise."""
    _, height, width = out.shape
    cos = math.cos(region.angle)
    sin = math.sin(region.angle)
    across = np.array([[cos], [sin]]) * (_from_middle(width) * region.width)
    down = np.array([[-sin], [cos]]) * (_from_middle(height) * region.height)
    positions = _grid(across, down + region.centre[:, None])
    if _suits_opencv(frame) and opencv():
        _crop_with_opencv(frame, positions, border, out)
    else:
        _crop_with_numpy(frame, positions, border, out)


def paste(patch: NDArray[np.float32], region: Region, width: int, height: int) -> NDArray[np.float32]:
    """The way back: a frame that has a square, one-channel patch over the region, and zeros elsewhere."""
    size = len(patch)
    corners = region.to_frame(np.array([[-1, -1], [-1, size], [size, -1], [size, size]]) / size)
    (left, top), (right, bottom) = np.ceil(bounds(corners)).clip(0, (width, height)).astype(int)
    pasted = np.zeros((height, width), np.float32)
    if left == right or top == bottom:
        return pasted
    origin, next_column, next_row = size * region.from_frame(np.array([[left, top], [left + 1, top], [left, top + 1]]))
    across = np.outer(next_column - origin, np.arange(right - left))
    down = np.outer(next_row - origin, np.arange(bottom - top))
    x, y = _grid(across, down + origin[:, None])
    if max(width, height) <= _OPENCV_LONGEST_SIDE and opencv():
        pasted[top:bottom, left:right] = _remapped(patch, x, y, "zero")
        return pasted
    columns, *column_weights = _neighbours(x, size, "zero")
    rows, *row_weights = _neighbours(y, size, "zero")
    for row, column in np.ndindex(2, 2):
        weights = (row_weights[row] * column_weights[column]).astype(np.float32) / PIXEL**2
        pasted[top:bottom, left:right] += weights * patch.take((rows + row) * size + columns + column)
    return pasted


def resized(plane: NDArray[np.float32], width: int, height: int) -> NDArray[np.float32]:
    """Bilinear, with pixels' centres at the halves, as MediaPipe enlarges a mask."""
    if cv2 := opencv():
        return np.asarray(cv2.resize(plane, (width, height)))
    for count in (width, height):  # each turn stretches the columns, and transposes
        last = plane.shape[1] - 1
        positions = ((np.arange(count) + 0.5) * ((last + 1) / count) - 0.5).clip(0, last)
        first = positions.astype(np.intp)
        before, after = plane.T[first], plane.T[np.minimum(first + 1, last)]
        plane = before + (after - before) * (positions - first).astype(np.float32)[:, None]
    return plane


@functools.cache
def opencv() -> Any:
    """The `cv2` module, or None."""
    search_path = list(sys.path)
    try:
        cv2 = importlib.import_module("cv2")
    except ImportError as error:  # also from a desktop build on a machine without libGL
        log.info("crops are made in NumPy, since OpenCV cannot be imported: %s", error)
        sys.path[:] = search_path  # it leaves its folder there, whose `typing` would break every spawned worker
        return None
    return cv2 if hasattr(cv2, "remap") else None  # uninstalling it can leave an empty package


@functools.cache
def _from_middle(count: int) -> Floats:
    """Where each of `count` samples lies, as a fraction of the side."""
    return np.arange(count) / count - 0.5


def _grid(across: Floats, down: Floats) -> _Positions:
    """Each column's (x, y) plus each row's."""
    return across.astype(np.float32)[:, None, :] + down.astype(np.float32)[:, :, None]


def _suits_opencv(frame: Frame) -> bool:
    """OpenCV would copy a frame whose rows are not packed."""
    pixels = frame.stored
    channels = pixels.shape[2]
    row_step, column_step, channel_step = pixels.strides
    is_packed = column_step == channels and (channel_step == 1 or channels == 1)
    goes_down = row_step >= frame.width * channels
    return pixels.dtype == np.uint8 and is_packed and goes_down and max(frame.size) <= _OPENCV_LONGEST_SIDE


def _crop_with_opencv(frame: Frame, positions: _Positions, border: Border, out: Crop) -> None:
    cv2 = opencv()
    x, y = positions
    if frame.is_flipped:
        x = frame.width - 1 - np.rint(x * PIXEL) / PIXEL  # rounded first, so that the subtraction is exact
    pixels = _remapped(frame.stored, x, y, border)
    if out.dtype == np.uint8:
        _copy_channels(pixels, frame.channels, out)
        return
    planes = cv2.split(pixels)
    for plane, channel in zip(out, frame.channels, strict=True):
        # The one call in OpenCV's Python interface that converts and scales in a single pass.
        cv2.addWeighted(planes[channel], float(_GREY_LEVEL), planes[channel], 0, 0, dst=plane, dtype=cv2.CV_32F)


def _copy_channels(pixels: NDArray[np.uint8], channels: tuple[int, ...], out: Crop) -> None:
    channel_last = out.transpose(1, 2, 0)
    is_interleaved = channel_last.flags.c_contiguous
    if is_interleaved and channels == (0, 1, 2) and pixels.shape == channel_last.shape:
        channel_last[...] = pixels
        return
    sources_and_places = [number for place, channel in enumerate(channels) for number in (channel, place)]
    opencv().mixChannels([pixels], [channel_last] if is_interleaved else list(out), sources_and_places)


def _remapped(image: NDArray[Any], x: Floats, y: Floats, border: Border) -> Any:
    # Through fixed-point maps, because OpenCV 5's warps no longer round positions.
    cv2 = opencv()
    whole, fractions = cv2.convertMaps(x, y, cv2.CV_16SC2)
    mode = cv2.BORDER_CONSTANT if border == "zero" else cv2.BORDER_REPLICATE
    return cv2.remap(image, whole, fractions, cv2.INTER_LINEAR, borderMode=mode)


def _crop_with_numpy(frame: Frame, positions: _Positions, border: Border, out: Crop) -> None:
    x, y = positions.reshape(2, -1)
    columns, left, right = _neighbours(x, frame.width, border)
    rows, upper, lower = _neighbours(y, frame.height, border)
    blocks = frame.blocks(columns, rows)
    lines = blocks[:, 0] * left.astype(np.int16)
    lines += blocks[:, 1] * right.astype(np.int16)
    levels = lines[0] * upper
    levels += lines[1] * lower
    levels += PIXEL**2 // 2
    levels >>= 2 * _FRACTION_BITS
    if out.dtype == np.uint8:
        out[...] = levels.reshape(out.shape)
    else:
        np.multiply(levels.reshape(out.shape), _GREY_LEVEL, out=out, dtype=np.float32)


def _neighbours(positions: NDArray[np.float32], size: int, border: Border) -> tuple[NDArray[np.int32], ...]:
    """Along one axis: the first of two pixels inside the frame, and the weights of both in 32nds."""
    margin = 1 if border == "zero" else 0
    fixed = np.rint(positions.clip(-margin, size - 1 + margin) * PIXEL).astype(np.int32)
    first = (fixed >> _FRACTION_BITS).clip(np.int32(0), np.int32(size - 2))
    offset = fixed - (first << _FRACTION_BITS)
    if border == "replicate":
        return first, PIXEL - offset, offset
    first_weight = np.maximum(PIXEL - abs(offset), 0)
    second_weight = np.maximum(PIXEL - abs(offset - PIXEL), 0)
    return first, first_weight, second_weight
