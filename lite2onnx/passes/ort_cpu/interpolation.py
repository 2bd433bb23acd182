"""Enlarging an 8-bit image, which ONNX Runtime does one element at a time, as matrix products."""

import numpy as np

from lite2onnx.model import Array, Op, Shape, Subgraph
from lite2onnx.passes.editor import Editor

_LARGEST_INPUT = 96
_STRIP_ELEMENTS = 1 << 18
"""Floats that are quantized while they are still in the cache."""
_MOST_STRIPS = 64


def resize_as_products(graph: Subgraph) -> Subgraph:
    """
    before: RESIZE_BILINEAR(x[33, 33, c], [513, 513])
    after:  QUANTIZE(rows[513, 33] @ DEQUANTIZE(x) @ columns[33, 513]), for each channel and strip of rows
    """
    editor = Editor(graph)

    def real(name: str, *operands: int, shape: Shape) -> int:
        options = {"adj_x": False, "adj_y": False} if name == "BATCH_MATMUL" else {}
        return editor.add(name, operands, editor.computed(np.float32, shape), **options)

    def integers(*numbers: int) -> int:
        return editor.constant(numbers, np.int32)

    def rewrite(op: Op) -> bool:
        if op.name != "RESIZE_BILINEAR" or not editor.is_8_bit_image(x := op.operands[0]):
            return False
        y = op.outputs[0]
        (batch, height, width, channels), (_, rows, columns, _) = editor.shape(x), editor.shape(y)
        if not (height and width and channels and rows and columns) or not editor.same_meaning(x, y):
            return False
        if max(height, width) > _LARGEST_INPUT or rows < 2 * height or columns < 2 * width:
            return False
        planes = real("DEQUANTIZE", x, shape=editor.shape(x))
        planes = real("TRANSPOSE", planes, integers(0, 3, 1, 2), shape=(batch, channels, height, width))
        across = editor.constant(_weights(op, width, columns).T)
        planes = real("BATCH_MATMUL", planes, across, shape=(batch, channels, height, columns))
        strips, count = [], min(rows, _MOST_STRIPS, -(-rows * columns * channels // _STRIP_ELEMENTS))
        for down in np.array_split(_weights(op, height, rows), count):
            used = np.flatnonzero(down.any(0))
            first, length, shape = used[0], used[-1] + 1 - used[0], (batch, channels, len(down), columns)
            bounds = integers(0, 0, first, 0), integers(-1, -1, length, -1)
            source = real("SLICE", planes, *bounds, shape=(batch, channels, int(length), columns))
            strip = real("BATCH_MATMUL", editor.constant(down[:, first : first + length]), source, shape=shape)
            strips.append(editor.add("QUANTIZE", (strip,), editor.copy(y, shape)))
        joined = editor.add("CONCATENATION", strips, editor.copy(y, (batch, channels, rows, columns)), axis=2)
        editor.add("TRANSPOSE", (joined, integers(0, 2, 3, 1)), y)
        return True

    return editor.rewrite(rewrite)


def _weights(op: Op, old: int, new: int) -> Array:
    """[new, old]: each output's share of each input."""
    positions = np.arange(new) * ((old - 1) / (new - 1) if op.options["align_corners"] else old / new)
    if op.options["half_pixel_centers"]:
        positions += (old / new - 1) / 2
    return np.asarray(np.maximum(1 - np.abs(np.clip(positions, 0, old - 1)[:, None] - np.arange(old)), 0))
