"""MediaPipe's crop: bilinear on four taps, with no antialiasing and no half-pixel term.

Like the OpenCV inside MediaPipe, it rounds positions to 1/32 pixel and results to whole grey levels. Its cost depends
on the size of the result, not of the frame.
"""

import math
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from lite2onnx.vision.frame import Frame
from lite2onnx.vision.regions import Region

Border: TypeAlias = Literal["zero", "replicate"]

_FRACTION_BITS = 5
_PIXEL = 1 << _FRACTION_BITS


def crop(frame: Frame, region: Region, border: Border, out: NDArray[np.float32]) -> None:
    """Fill `out`, which is [3, height, width], with the region's RGB from 0 to 1."""
    x, y = _positions(region, *out.shape[1:])
    columns, left, right = _neighbours(x, frame.width, border)
    rows, upper, lower = _neighbours(y, frame.height, border)
    blocks = frame.blocks(columns, rows)
    lines = blocks[:, 0] * left.astype(np.int16)
    lines += blocks[:, 1] * right.astype(np.int16)
    levels = lines[0] * upper
    levels += lines[1] * lower
    levels += _PIXEL**2 // 2
    levels >>= 2 * _FRACTION_BITS
    np.multiply(levels.reshape(out.shape), 1 / 255, out=out, dtype=np.float32)


def _positions(region: Region, height: int, width: int) -> NDArray[np.float32]:
    """The x and the y of each sample, row by row, in 32nds of a pixel."""
    cos, sin = math.cos(region.angle), math.sin(region.angle)
    across = np.outer([cos, sin], (np.arange(width) / width - 0.5) * region.width)
    down = np.outer([-sin, cos], (np.arange(height) / height - 0.5) * region.height) + np.c_[[region.x, region.y]]
    across, down = (across * _PIXEL).astype(np.float32), (down * _PIXEL).astype(np.float32)
    return np.reshape(across[:, None, :] + down[:, :, None], (2, -1))


def _neighbours(positions: NDArray[np.float32], size: int, border: Border) -> tuple[NDArray[np.int32], ...]:
    """Along one axis: the first of two pixels inside the frame, and the weights of both in 32nds."""
    margin = _PIXEL if border == "zero" else 0
    fixed = np.rint(positions.clip(-margin, (size - 1) * _PIXEL + margin)).astype(np.int32)
    first = (fixed >> _FRACTION_BITS).clip(np.int32(0), np.int32(size - 2))
    offset = fixed - (first << _FRACTION_BITS)
    if border == "replicate":
        return first, _PIXEL - offset, offset
    return first, np.maximum(_PIXEL - abs(offset), 0), np.maximum(_PIXEL - abs(offset - _PIXEL), 0)
