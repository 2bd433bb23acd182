"""Enlarging an 8-bit image, which ONNX Runtime does one element at a time, as matrix products."""

import math

import numpy as np

from lite2onnx.model import Array, Op, Shape
from lite2onnx.passes.images import ImageEditor

_LARGEST_INPUT = 96
_STRIP_ELEMENTS = 1 << 18
"""Floats that are quantized while they are still in the cache."""
_MOST_STRIPS = 64


@ImageEditor.rewrites("RESIZE_BILINEAR")
def resize_as_products(editor: ImageEditor, op: Op) -> bool:
    """
    before: RESIZE_BILINEAR(x[33, 33, c], [513, 513])
    after:  QUANTIZE(rows[513, 33] @ DEQUANTIZE(x) @ columns[33, 513]), for each channel and strip of rows
    """
    x = op.operands[0]
    y = op.outputs[0]
    if not editor.is_8_bit_image(x) or not editor.same_meaning(x, y) or not editor.pixels(x):
        return False
    height, width = editor.size(x)
    rows, columns = editor.size(y)
    if max(height, width) > _LARGEST_INPUT or rows < 2 * height or columns < 2 * width:
        return False

    batch = editor.shape(x)[0]
    channels = editor.channels(x)
    real = editor.add("DEQUANTIZE", (x,), editor.computed(np.float32, editor.shape(x)))
    planes = editor.transpose(real, (0, 3, 1, 2))
    across = editor.constant(_shares(op, width, columns).T)
    widened = _product(editor, planes, across, (batch, channels, height, columns))

    count = min(rows, _MOST_STRIPS, math.ceil(rows * columns * channels / _STRIP_ELEMENTS))
    strips = []
    for down in np.array_split(_shares(op, height, rows), count):
        strip = _strip(editor, widened, down)
        strips.append(editor.add("QUANTIZE", (strip,), editor.copy(y, editor.shape(strip))))
    joined = editor.add("CONCATENATION", strips, editor.copy(y, (batch, channels, rows, columns)), axis=2)
    editor.transpose(joined, (0, 2, 3, 1), y)
    return True


def _strip(editor: ImageEditor, planes: int, down: Array) -> int:
    """down @ planes, reading only the rows that have a share."""
    batch, channels, _, columns = editor.shape(planes)
    used = np.flatnonzero(down.any(axis=0))
    first = int(used[0])
    length = int(used[-1]) + 1 - first
    inputs = planes, editor.integers([0, 0, first, 0]), editor.integers([-1, -1, length, -1])
    source = editor.add("SLICE", inputs, editor.copy(planes, (batch, channels, length, columns)))
    shares = editor.constant(down[:, first : first + length])
    return _product(editor, shares, source, (batch, channels, len(down), columns))


def _product(editor: ImageEditor, a: int, b: int, shape: Shape) -> int:
    return editor.add("BATCH_MATMUL", (a, b), editor.computed(np.float32, shape), adj_x=False, adj_y=False)


def _shares(op: Op, old: int, new: int) -> Array:
    """[new, old]: each output's share of each input."""
    step = (old - 1) / (new - 1) if op.options["align_corners"] else old / new
    positions = np.arange(new) * step
    if op.options["half_pixel_centers"]:
        positions += (old / new - 1) / 2
    distances = np.abs(np.clip(positions, 0, old - 1)[:, None] - np.arange(old))
    return np.asarray(np.maximum(1 - distances, 0))
