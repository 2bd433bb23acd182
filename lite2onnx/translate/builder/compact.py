"""`compact=True`: weights as small as the source has them, behind nodes that runtimes fold when they load.

Those nodes are plain arithmetic. A DequantizeLinear would stay in the graph, and be computed on every run.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from lite2onnx.model import Array
from lite2onnx.translate.builder.value import Value

if TYPE_CHECKING:
    from lite2onnx.translate.builder.emitter import Builder

SMALLEST = 256
"""Fewer elements than this save less than their nodes cost."""


def keeps(g: Builder, constant: Value) -> bool:
    """Whether a quantized constant goes into the file as it is stored."""
    return g.compact and constant.stored_dtype.itemsize < 4 and (constant.size or 0) >= SMALLEST


def fits_float16(data: Array) -> bool:
    if data.dtype != np.float32 or data.size < SMALLEST:
        return False
    return np.array_equal(data.astype(np.float16), data)


def unpacked(g: Builder, stored: Array) -> Value:
    """Integer weights as float32. Those of 4 bits or 2 lie in the file two or four to a byte."""
    lowest = int(stored.min())
    levels = next((count for count in (4, 16) if int(stored.max()) - lowest < count), None)
    if levels is None:
        return _as_float(g, stored)
    per_byte = 2 if levels == 16 else 4
    if stored.size % per_byte:
        return _as_float(g, stored)

    digits = (stored.astype(np.int32) - lowest).reshape(per_byte, -1)
    rest = _as_float(g, (levels ** np.arange(per_byte) @ digits).astype(np.uint8))
    parts = []
    for _ in range(per_byte - 1):
        higher = g.map("Floor", rest * (1 / levels))
        parts.append(rest - higher * levels)
        rest = higher
    return g.reshape(g.emit("Concat", *parts, rest, axis=0), stored.shape) + lowest


def _as_float(g: Builder, stored: Array) -> Value:
    """A Cast that the builder does not fold."""
    return g.cast(g.placeholder(g.graph.initializer(stored), stored.dtype, stored.shape), np.float32)
