"""QuantizeLinear and DequantizeLinear, in the groups that ONNX Runtime fuses into integer kernels.

A quantized `Value` stays integer until a node computes with it. That node gets a DequantizeLinear of its own, and
the driver quantizes the operator's result.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lite2onnx.translate.encoding import Encoding, other_sign
from lite2onnx.translate.layout import inverse
from lite2onnx.translate.value import Value

if TYPE_CHECKING:
    from lite2onnx.translate.builder import Builder

# These only pick or move elements, so they run on the integers.
_MOVERS = frozenset(
    {"Concat", "DepthToSpace", "Expand", "Gather", "GatherND", "Identity", "MaxPool", "Pad", "Reshape", "Slice"}
    | {"Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"}
)
_WEIGHTED = frozenset({"Conv", "Gemm", "MatMul"})


def integers(x: Value) -> Value:
    """The stored integers of a quantized value."""
    return replace(x, dtype=x.stored_dtype, encoding=None)


def encoded(stored: Value, encoding: Encoding) -> Value:
    return replace(stored, dtype=np.dtype(np.float32), encoding=encoding)


def prepare(g: Builder, op_type: str, operands: list[Value | None]) -> tuple[list[Value | None], Encoding | None]:
    """A node's operands as plain values, and the encoding of its results if they are still integers."""
    if not any(x.encoding for x in operands if x):
        return operands, None
    encoding = operands[0].encoding if operands[0] else None
    if encoding and encoding.per_tensor and op_type in _MOVERS and (op_type != "MaxPool" or encoding.is_8_bit):
        moved = [x and _in_encoding(x, encoding) for x in operands]
        if all(x.dtype.kind != "f" for x in moved if x):
            return moved, encoding
    fusable = any(x.encoding.is_8_bit and not x.is_constant for x in operands if x and x.encoding)
    if fusable and g.target.signed_weights and op_type in _WEIGHTED and (kernel := operands[1]) and kernel.is_constant:
        operands = [operands[0], with_dtype(g, kernel, np.int8), *operands[2:]]
    return [x and (dequantize(g, x) if fusable else to_float(g, x)) for x in operands], None


def _in_encoding(x: Value, encoding: Encoding) -> Value:
    """`x` as integers of `encoding`, if it is that already or is a padding value; else `x` itself."""
    if x.encoding == encoding:
        return integers(x)
    if x.is_constant and not x.rank and x.dtype.kind == "f":
        return x.g.const(encoding.encode(x.array))
    return x


def _linear(g: Builder, op_type: str, x: Value, encoding: Encoding) -> Value:
    encoding = encoding.moved(inverse(x.order))
    shape = () if encoding.per_tensor else (-1,)
    scale = g.const(np.array(encoding.scale, np.float32).reshape(shape))
    zero_point = g.const(np.array(encoding.zero_point, encoding.dtype).reshape(shape))
    attributes = {} if encoding.per_tensor else {"axis": encoding.axis}
    (result,) = g.node(op_type, [x.as_stored, scale, zero_point], [None], attributes)
    return result.transposed(inverse(x.order))


def dequantize(g: Builder, x: Value) -> Value:
    if x.encoding and (x.encoding.is_8_bit or (x.is_constant and x.stored_dtype == np.int32)):
        return _linear(g, "DequantizeLinear", integers(x), x.encoding)
    return to_float(g, x)


def to_float(g: Builder, x: Value) -> Value:
    """Dequantize by arithmetic: for constants, for the float graph, and for int16, which opset 17 lacks."""
    if x.encoding is None:
        return x
    if x.is_constant:
        key = "decoded", g.name_of(x), x.encoding
        if key not in g.graph.memo:
            g.graph.memo[key] = g.const(x.array)
        decoded: Value = g.graph.memo[key]
        return decoded
    scale, zero_point = x.encoding.parameters(x.rank)
    real = g.cast(integers(x), np.float32)
    return (real - zero_point if zero_point.any() else real) * scale


def quantize(g: Builder, x: Value, encoding: Encoding) -> Value:
    if x.encoding == encoding:
        return x
    if x.is_constant:
        return encoded(g.const(encoding.encode(x.array)), encoding)
    if encoding.is_8_bit and g.rounding:
        return encoded(_linear(g, "QuantizeLinear", dequantize(g, x), encoding), encoding)
    return rounded(g, x, encoding)


def rounded(g: Builder, x: Value, encoding: Encoding) -> Value:
    """Quantize by arithmetic, which fuses with nothing."""
    scale, zero_point = encoding.parameters(x.rank)
    steps = g.map("Round", x / scale)
    steps = g.map("Clip", steps + zero_point if zero_point.any() else steps, *encoding.bounds)
    return encoded(g.cast(steps, encoding.dtype), encoding)


def clamp(g: Builder, x: Value, encoding: Encoding) -> Value:
    """What is left of quantization in the float graph."""
    low, high = encoding.real_bounds(x.rank)
    return g.map("Clip", x, low, high) if encoding.per_tensor else g.map("Min", g.map("Max", x, low), high)


def with_dtype(g: Builder, x: Value, dtype: type[np.int8] | type[np.uint8]) -> Value:
    """An 8-bit value in the 8-bit type `dtype`, exactly."""
    if x.encoding is None or not x.encoding.is_8_bit or x.stored_dtype == dtype:
        return x
    encoding = x.encoding.shifted(np.dtype(dtype))
    return quantize(g, x, encoding) if x.data is None else encoded(g.const(other_sign(x.data)), encoding)
