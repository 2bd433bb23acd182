"""The class of each pixel of an 8-bit map of scores. ONNX Runtime's ArgMax takes them one element at a time."""

import math

import numpy as np

from lite2onnx.translate.builder import Builder
from lite2onnx.translate.value import Value

_FEWEST_PLACES = 1024
_TOP = 255


def arg_max(g: Builder, x: Value, *, axis: int, keepdims: int) -> Value | None:
    """Each score that equals the largest becomes 255 less its index, and the others 0. The largest of those wins."""
    shape = [size for size in x.shape if size]
    if x.dtype != np.uint8 or len(shape) != x.rank or keepdims:
        return None
    count = shape[axis]
    places = math.prod(shape[axis:][1:])
    if not 2 < count < _TOP or places < _FEWEST_PLACES:
        return None
    scores = g.reshape(x, [-1, count, 1, places])  # the pool is vectorised along the last axis
    marks = _difference(g, scores, _largest(g, scores), gain=_TOP + 1, offset=_TOP)
    ranks = _difference(g, marks, g.const(np.arange(count).reshape(count, 1, 1), np.uint8))
    indices = _difference(g, g.const(_TOP, np.uint8), _largest(g, ranks))
    del shape[axis]
    return g.cast(g.reshape(indices, shape), np.int64)


def _largest(g: Builder, x: Value) -> Value:
    batch, count, _, places = x.shape
    return g.contrib("NhwcMaxPool", x, dtype=x.dtype, shape=(batch, 1, 1, places), kernel_shape=[count, 1])


def _difference(g: Builder, a: Value, b: Value, *, gain: int = 1, offset: int = 0) -> Value:
    """(a - b) * gain + offset, saturated to uint8."""

    def steps(scale: float, zero_point: int = 0) -> tuple[Value, Value]:
        return g.const(scale, np.float32), g.const(zero_point, np.uint8)

    operands = a, *steps(1), b, *steps(-1), *steps(1 / gain, offset)
    return g.contrib("QLinearAdd", *operands, dtype=a.dtype, shape=a.shape or b.shape)
