"""The class of each pixel of an 8-bit map of scores. ONNX Runtime's ArgMax takes them one element at a time."""

import math

import numpy as np

from lite2onnx.translate.builder import Builder, Value, qdq
from lite2onnx.translate.builder.layout import NCHW
from lite2onnx.translate.builder.qtype import QuantizedType

_FEWEST_PLACES = 1024
_TOP = 255


def arg_max(g: Builder, x: Value, *, axis: int = 0, keepdims: int = 1) -> Value | None:
    """Each score that equals the largest becomes 255 less its index, and the others 0. The largest of those wins."""
    shape = [size for size in x.shape if size]
    if x.dtype != np.uint8 or len(shape) != x.rank or keepdims:
        return None
    count = shape[axis]
    places = math.prod(shape[axis:][1:])
    if not 2 < count < _TOP or places < _FEWEST_PLACES:
        return None
    scores = g.reshape(x, [-1, count, 1, places])  # as channels, along which the pool is vectorised
    marks = _difference(g, scores, _largest(g, scores), gain=_TOP + 1, offset=_TOP)
    ranks = _difference(g, marks, g.const(np.arange(count).reshape(count, 1, 1), np.uint8))
    del shape[axis]
    return _TOP - g.cast(g.reshape(_largest(g, ranks), shape), np.int64)


def _largest(g: Builder, x: Value) -> Value:
    """The provider drops both transposes, and pools channel-last."""
    largest: Value = g.view(g.emit("MaxPool", x.transposed(NCHW), order=NCHW, kernel_shape=[x.fixed(1), 1]))
    return largest


def _difference(g: Builder, a: Value, b: Value, *, gain: int = 1, offset: int = 0) -> Value:
    """(a - b) * gain + offset, saturated to uint8, in the nodes that become one QLinearAdd."""
    total = qdq.encoded(a, _uint8(1)) + qdq.encoded(b, _uint8(-1))
    return qdq.integers(qdq.quantize(g, total, _uint8(1 / gain, offset)))


def _uint8(scale: float, zero_point: int = 0) -> QuantizedType:
    return QuantizedType(np.dtype(np.uint8), (scale,), (zero_point,))
