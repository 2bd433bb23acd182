"""QuantizeLinear and DequantizeLinear, in the groups that ONNX Runtime fuses into integer kernels.

A quantized `Value` stays integer until a node computes with it. That node gets a DequantizeLinear of its own, and
the driver quantizes the operator's result.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lite2onnx.translate.builder import compact
from lite2onnx.translate.builder.encoding import Encoding, other_sign
from lite2onnx.translate.builder.layout import inverse
from lite2onnx.translate.builder.value import Value, each_present

if TYPE_CHECKING:
    from lite2onnx.translate.builder.emitter import Builder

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
    quantized = [x for x in operands if x is not None and x.encoding]
    if not quantized:
        return operands, None
    encoding = None if operands[0] is None else operands[0].encoding
    if encoding and _moves_integers(op_type, encoding):
        moved = each_present(lambda x: _in_encoding(x, encoding), operands)
        if all(x is None or x.dtype.kind != "f" for x in moved):
            return moved, encoding
    has_integer_kernel = any(x.stored_dtype.itemsize == 1 and not x.is_constant for x in quantized)
    if not has_integer_kernel:
        return each_present(lambda x: to_float(g, x), operands), None
    if op_type in _WEIGHTED:
        x, weights, *rest = operands
        if x is not None and weights is not None and _takes_signed(g, op_type, x, weights):
            operands = [x, with_dtype(g, weights, np.int8), *rest]
    return each_present(lambda x: dequantize(g, x), operands), None


def _takes_signed(g: Builder, op_type: str, x: Value, weights: Value) -> bool:
    if not weights.is_constant:
        return False
    is_depthwise = op_type == "Conv" and weights.shape[:2] == (x.shape[1], 1) and x.shape[1] != 1
    return g.target.signed_weights or (is_depthwise and g.target.signed_depthwise_weights)


def keep_grid(g: Builder, op_type: str, operands: list[Value | None], results: list[Value]) -> None:
    """Floats that are rounded to the same steps stay so when they are only moved."""
    grids = g.graph.cache.grids
    if op_type not in _MOVERS:
        return
    floats = [x for x in operands if x is not None and x.dtype.kind == "f"]
    if floats and (grid := grids.get(floats[0].name)) and all(grids.get(x.name) == grid for x in floats):
        grids.update((y.name, grid) for y in results if not y.is_constant)


def _moves_integers(op_type: str, encoding: Encoding) -> bool:
    if op_type == "MaxPool" and not encoding.is_8_bit:
        return False
    return encoding.per_tensor and op_type in _MOVERS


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
    if not g.holds_integers:
        return to_float(g, x)
    if x.encoding and (x.encoding.is_8_bit or (x.is_constant and x.stored_dtype == np.int32)):
        real = _linear(g, "DequantizeLinear", integers(x), x.encoding)
        if x.encoding.per_tensor:
            g.graph.cache.grids[real.name] = x.encoding
        return real
    return to_float(g, x)


def to_float(g: Builder, x: Value) -> Value:
    """Dequantize by arithmetic: for constants, for the float graph, and for int16, which opset 17 lacks."""
    if x.encoding is None:
        return x
    if x.is_constant and not compact.keeps(g, x):
        decoded = g.graph.cache.decoded
        key = g.name_of(x), x.encoding
        if key not in decoded:
            decoded[key] = x.array
        return g.const(decoded[key])
    scale, zero_point = x.encoding.parameters(x.rank)
    real = g.cast(integers(x), np.float32) if x.data is None else compact.unpacked(g, x.data)
    return (real - zero_point if zero_point.any() else real) * scale


def quantize(g: Builder, x: Value, encoding: Encoding) -> Value:
    if x.encoding == encoding:
        return x
    if x.is_constant:
        return encoded(g.const(encoding.encode(x.array)), encoding)
    if encoding.is_8_bit and g.holds_integers:
        real = dequantize(g, x)
        old = g.graph.cache.grids.get(real.name)
        if old and encoding.per_tensor and old.unsigned() != encoding.unsigned():
            # ONNX Runtime merges two roundings in a row into a third. It drops this Clip only after that step.
            real = clamp(g, real, encoding)
        return encoded(_linear(g, "QuantizeLinear", real, encoding), encoding)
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
