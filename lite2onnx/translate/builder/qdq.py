"""QuantizeLinear and DequantizeLinear, in the groups that ONNX Runtime fuses into integer kernels.

A quantized `Value` stays integer until a node computes with it. That node gets a DequantizeLinear of its own, and
the driver quantizes the operator's result.
"""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from lite2onnx.translate.builder import compact
from lite2onnx.translate.builder.layout import inverse
from lite2onnx.translate.builder.qtype import QuantizedType, other_sign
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
    return replace(x, dtype=x.stored_dtype, qtype=None)


def encoded(stored: Value, qtype: QuantizedType) -> Value:
    return replace(stored, dtype=np.dtype(np.float32), qtype=qtype)


def prepare(g: Builder, op_type: str, operands: list[Value | None]) -> tuple[list[Value | None], QuantizedType | None]:
    """A node's operands as plain values, and the quantized type of its results if they are still integers."""
    quantized = [x for x in operands if x is not None and x.qtype]
    if not quantized:
        return operands, None
    qtype = None if operands[0] is None else operands[0].qtype
    if qtype and _moves_integers(op_type, qtype):
        moved = each_present(lambda x: _stored_as(x, qtype), operands)
        if all(x is None or x.dtype.kind != "f" for x in moved):
            return moved, qtype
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
    if g.target.signed_weights or (is_depthwise and g.target.signed_depthwise_weights):
        return True
    return op_type == "Conv" and g.target.signed_small_weights and (is_depthwise or _cannot_saturate(weights))


def _cannot_saturate(kernel: Value) -> bool:
    """Without VNNI, x64 adds two products of a uint8 and an int8 weight in 16 bits."""
    assert kernel.data is not None
    signed = other_sign(kernel.data) if kernel.data.dtype == np.uint8 else kernel.data
    filters = np.sort(signed.reshape(len(signed), -1), axis=1).astype(np.int32)
    largest_pair = max(-filters[:, :2].sum(axis=1).min(initial=0), filters[:, -2:].sum(axis=1).max(initial=0))
    return bool(255 * largest_pair <= np.iinfo(np.int16).max)


def keep_rounding(g: Builder, op_type: str, operands: list[Value | None], results: list[Value]) -> None:
    """Floats that are rounded to one quantized type stay so when they are only moved."""
    rounded_to = g.graph.memo.rounded
    if op_type not in _MOVERS:
        return
    floats = [x for x in operands if x is not None and x.dtype.kind == "f"]
    if floats and (qtype := rounded_to.get(floats[0].name)) and all(rounded_to.get(x.name) == qtype for x in floats):
        rounded_to.update((y.name, qtype) for y in results if not y.is_constant)


def _moves_integers(op_type: str, qtype: QuantizedType) -> bool:
    if op_type == "MaxPool" and not qtype.is_8_bit:
        return False
    return qtype.per_tensor and op_type in _MOVERS


def _stored_as(x: Value, qtype: QuantizedType) -> Value:
    """`x` as integers of `qtype`, if it is that already or is a padding value; else `x` itself."""
    if x.qtype == qtype:
        return integers(x)
    if x.is_constant and not x.rank and x.dtype.kind == "f":
        return x.g.const(qtype.encode(x.array))
    return x


def _linear(g: Builder, op_type: str, x: Value, qtype: QuantizedType) -> Value:
    qtype = qtype.moved(inverse(x.order))
    shape = () if qtype.per_tensor else (-1,)
    scale = g.const(np.array(qtype.scale, np.float32).reshape(shape))
    zero_point = g.const(np.array(qtype.zero_point, qtype.dtype).reshape(shape))
    attributes = {} if qtype.per_tensor else {"axis": qtype.axis}
    (result,) = g.node(op_type, [x.as_stored, scale, zero_point], [None], attributes)
    return result.transposed(inverse(x.order))


def dequantize(g: Builder, x: Value) -> Value:
    if not g.holds_integers:
        return to_float(g, x)
    if x.qtype and (x.qtype.is_8_bit or (x.is_constant and x.stored_dtype == np.int32)):
        real = _linear(g, "DequantizeLinear", integers(x), x.qtype)
        if x.qtype.per_tensor:
            g.graph.memo.rounded[real.name] = x.qtype
        return real
    return to_float(g, x)


def to_float(g: Builder, x: Value) -> Value:
    """Dequantize by arithmetic: for constants, for the float graph, and for int16, which opset 17 lacks."""
    if x.qtype is None:
        return x
    if x.is_constant and not compact.keeps(g, x):
        decoded = g.graph.memo.decoded
        key = g.name_of(x), x.qtype
        if key not in decoded:
            decoded[key] = x.array
        return g.const(decoded[key])
    scale, zero_point = x.qtype.parameters(x.rank)
    real = g.cast(integers(x), np.float32) if x.data is None else compact.unpacked(g, x.data)
    return (real - zero_point if zero_point.any() else real) * scale


def quantize(g: Builder, x: Value, qtype: QuantizedType) -> Value:
    if x.qtype == qtype:
        return x
    if x.is_constant:
        return encoded(g.const(qtype.encode(x.array)), qtype)
    if qtype.is_8_bit and g.holds_integers:
        real = dequantize(g, x)
        old = g.graph.memo.rounded.get(real.name)
        if old and qtype.per_tensor and old.unsigned() != qtype.unsigned():
            # ONNX Runtime merges two roundings in a row into a third. It drops this Clip only after that step.
            real = clamp(g, real, qtype)
        return encoded(_linear(g, "QuantizeLinear", real, qtype), qtype)
    return rounded(g, x, qtype)


def rounded(g: Builder, x: Value, qtype: QuantizedType) -> Value:
    """Quantize by arithmetic, which fuses with nothing."""
    scale, zero_point = qtype.parameters(x.rank)
    steps = g.map("Round", x / scale)
    steps = g.map("Clip", steps + zero_point if zero_point.any() else steps, *qtype.bounds)
    return encoded(g.cast(steps, qtype.dtype), qtype)


def rounded_floats(
    g: Builder, x: Value, qtype: QuantizedType, limits: tuple[float, float] = (-np.inf, np.inf)
) -> Value:
    """The nearest numbers that `qtype` holds within `limits`. For targets without integer kernels."""
    if x.is_constant:
        return g.const(qtype.decode(qtype.encode(np.clip(x.array, *limits))))
    low, high = qtype.real_bounds(x.rank)
    if g.graph.memo.rounded.get(x.name) == qtype and limits[0] <= low.min() and high.max() <= limits[1]:
        return x
    if qtype.per_tensor:
        x = g.map("Clip", x, *(np.asarray(end) for end in qtype.decode(qtype.encode(np.array(limits)))))
    else:
        x = g.map("Min", g.map("Max", x, np.maximum(low, np.float32(limits[0]))), np.minimum(high, limits[1]))
    scale, _ = qtype.parameters(x.rank)
    # floor(x / scale + 0.5) * scale, in operators that every GPU has.
    x = g.map("Ceil", x / np.asarray(-scale) - 0.5) * np.asarray(-scale)
    if qtype.per_tensor:
        g.graph.memo.rounded[x.name] = qtype
    return x


def clamp(g: Builder, x: Value, qtype: QuantizedType) -> Value:
    """What is left of quantization in the float graph."""
    low, high = qtype.real_bounds(x.rank)
    return g.map("Clip", x, low, high) if qtype.per_tensor else g.map("Min", g.map("Max", x, low), high)


def with_dtype(g: Builder, x: Value, dtype: type[np.int8] | type[np.uint8]) -> Value:
    """An 8-bit value in the 8-bit type `dtype`, exactly."""
    if x.qtype is None or not x.qtype.is_8_bit or x.stored_dtype == dtype:
        return x
    qtype = x.qtype.shifted(np.dtype(dtype))
    return quantize(g, x, qtype) if x.data is None else encoded(g.const(other_sign(x.data)), qtype)
