"""Operators on 8-bit tensors, in nodes that ONNX Runtime runs on the integers."""

from dataclasses import replace

import numpy as np

from lite2onnx.model.operators import ELEMENTWISE, declare
from lite2onnx.translate.builder import Builder, Value, qdq
from lite2onnx.translate.builder.encoding import Encoding
from lite2onnx.translate.registry import translates

declare("INTERNAL_INTEGER_HALF", ELEMENTWISE)
declare("INTERNAL_INTEGER_MAXIMUM", ELEMENTWISE)
declare("INTERNAL_INTEGER_SUB", ELEMENTWISE)


@translates("INTERNAL_INTEGER_HALF", internal=True)
def half(g: Builder, x: Value, *, is_negative: bool) -> Value:
    """min(x, 0) or max(x, 0)."""
    if x.encoding is None:
        return g.map("Min" if is_negative else "Max", x, 0)
    (zero,) = x.encoding.zero_point
    low, high = x.encoding.bounds
    bounds = (low, zero) if is_negative else (zero, high)
    return qdq.encoded(g.map("Clip", qdq.integers(x), *bounds), x.encoding)


@translates("INTERNAL_INTEGER_SUB", internal=True)
def subtract(g: Builder, a: Value, b: Value) -> Value:
    """Only Add has an integer kernel, but that takes a negative scale."""
    if b.encoding is None:
        return a - b
    (scale,) = b.encoding.scale
    return a + replace(b, encoding=replace(b.encoding, scale=(-scale,)))


@translates("INTERNAL_INTEGER_MAXIMUM", internal=True)
def maximum(g: Builder, a: Value, b: Value) -> Value:
    """a + max(b - a, 0), where `a` has the result's steps. The inner maximum is the saturation of uint8."""
    if a.encoding is None:
        return g.map("Max", a, b)
    (scale,) = a.encoding.scale
    excess = qdq.quantize(g, subtract(g, b, a), Encoding(np.dtype(np.uint8), (scale,), (0,)))
    return a + excess
