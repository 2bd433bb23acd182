"""TFLite tensors to values and back: where quantization and fused activations are added, once for all operators."""

import math
from dataclasses import replace

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.model import Array, Tensor
from lite2onnx.model.constants import Weights
from lite2onnx.model.operands import channels_fault
from lite2onnx.translate.builder import Builder, Complex, Value, compact, qdq
from lite2onnx.translate.builder.arrays import clipped, maximum, sign_bit, where
from lite2onnx.translate.builder.qtype import QuantizedType
from lite2onnx.translate.site import Site

CLAMPS = {"RELU": (0.0, math.inf), "RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0)}


def qtype_of(tensor: Tensor) -> QuantizedType | None:
    return QuantizedType.of(tensor.dtype, tensor.quantization) if tensor.quantization else None


def constant(g: Builder, tensor: Tensor, data: Array) -> Value | Complex:
    if data.dtype.kind == "c":
        return Complex(g.const(data.real), g.const(data.imag))
    if tensor.data is not None and Weights(tensor).is_blockwise:
        blocks, scale, zero_point = Weights(tensor).parts()
        steps = compact.unpacked(g, blocks) if g.compact else g.const(blocks, np.float32)
        if zero_point.any():
            steps = steps - zero_point.astype(np.float32)
        return g.reshape(steps * scale, data.shape)
    return from_file_form(g, g.const(data), tensor)


def reset_state(tensor: Tensor) -> Array:
    """A variable's first real values. LiteRT stores the zero point in int8 ones, and 0 in all others."""
    qtype, stored = qtype_of(tensor), np.zeros(tensor.default_shape, tensor.dtype)
    if qtype is None:
        return stored
    return stored.astype(np.float32) if tensor.dtype == np.int8 else qtype.decode(stored)


def from_file_form(g: Builder, x: Value, tensor: Tensor) -> Value:
    """A value as operators read it, from `x` in the dtype and numbers that LiteRT would hold."""
    qtype = qtype_of(tensor)
    if qtype is None:
        return x
    x = qdq.encoded(x, qtype)
    if g.holds_integers:
        return qdq.with_dtype(g, x, np.uint8)
    if x.is_constant and compact.keeps(g, x):
        return x  # decoded last, once its axes are in the order that a node reads
    real = qdq.to_float(g, x)
    if g.rounding and qtype.per_tensor and not real.is_constant:
        g.graph.memo.rounded[real.name] = qtype
    return real


def to_file_form(g: Builder, x: Value, tensor: Tensor) -> Value:
    qtype = qtype_of(tensor)
    return qdq.integers(qdq.quantize(g, x, qtype)) if qtype else x


def relabelled(x: Value, source: Tensor, destination: Tensor) -> Value:
    """Operators that copy elements copy the integers, even between tensors that give them different meanings."""
    return x if qtype_of(source) == qtype_of(destination) else through_integers(x, source, destination)


def through_integers(x: Value, source: Tensor, destination: Tensor) -> Value:
    """`x` rounded to the integers of `source`, and those read as `destination` reads them."""
    new = qtype_of(destination)
    if source.dtype != destination.dtype or (new and not new.per_tensor):
        return x
    return from_file_form(x.g, to_file_form(x.g, x, source), destination)


def truly_float16(g: Builder, x: Value) -> Value:
    """ONNX Runtime's CPU provider computes in float32, and drops every Cast between its nodes. Arithmetic stays."""
    if x.is_constant:
        return x
    return g.cast(_upper_bits(g, g.cast(x, np.float32), 11, least=2**-14, below=2**16), np.float16)


def as_bfloat16(g: Builder, x: Value) -> Value:
    """float32 that holds the nearest bfloat16. Few providers have that type."""
    x = g.cast(x, np.float32)
    splittable = 2.0**111
    shrink = where(g.map("Abs", x) < splittable, g.const(1, np.float32), 2**-32)
    return _upper_bits(g, x * shrink, 8, least=2**-126, below=splittable) / shrink


def _upper_bits(g: Builder, x: Value, bits: int, *, least: float, below: float) -> Value:
    """Veltkamp's split of a float32's 24 bits, which rounds to the nearest, and a tie to even. It may overflow."""
    spread = x * (2 ** (24 - bits) + 1)
    rounded = spread - (spread - x)
    steps = 2 ** (bits - 1)  # under the `least` normal number, they are evenly spaced
    subnormal = g.map("Round", x / least * steps) / steps * least
    size = g.map("Abs", x)
    return where(size < least, subnormal, where(size < below, rounded, x))


def activate(g: Builder, x: Value, activation: str) -> Value:
    match activation:
        case "NONE":
            return x
        case "RELU" if x.dtype.kind == "f":
            return g.map("Relu", x)
        case "RELU":
            return maximum(x, g.const(0, x.dtype))
        case "RELU6" | "RELU_N1_TO_1":
            low, high = CLAMPS[activation]
            return clipped(x, max(low, 0) if x.dtype.kind == "u" else low, high)
        case "TANH":
            return g.map("Tanh", x)
        case "SIGMOID":
            return g.map("Sigmoid", x)
        case "SIGN_BIT":
            return g.cast(sign_bit(x), x.dtype)
    raise UnsupportedError(f"the activation {activation}")


def finished(g: Builder, x: Value, tensor: Tensor, activation: str, site: Site) -> Value:
    """An operator's result after its fused activation, in the form that `tensor` declares."""
    qtype = qtype_of(tensor)
    if qtype is None:
        if x.is_constant and x.qtype and compact.keeps(g, x) and activation == "NONE" and x.dtype == tensor.dtype:
            return x
        x = activate(g, qdq.to_float(g, x) if x.is_constant else qdq.dequantize(g, x), activation)
        if x.dtype != tensor.dtype and not x.dtype.kind == tensor.dtype.kind == "f":
            raise Malformed(f"its result is {x.dtype}, and the file declares {tensor.dtype}")
        return g.cast(x, tensor.dtype)
    if fault := channels_fault(tensor, x.shape):
        raise Malformed(fault)
    if x.dtype.kind != "f":
        return from_file_form(g, g.cast(activate(g, x, activation), tensor.dtype), tensor)
    x = g.cast(x, np.float32)
    if not g.rounding:
        low, high = qtype.real_bounds(x.rank)
        implied = activation in CLAMPS and CLAMPS[activation][0] <= low.min() and high.max() <= CLAMPS[activation][1]
        return qdq.clamp(g, x if implied else activate(g, x, activation), qtype)
    if not g.holds_integers:
        x = qdq.to_float(g, x)
        if activation in CLAMPS:
            return qdq.rounded_floats(g, x, qtype, CLAMPS[activation])
        return qdq.rounded_floats(g, activate(g, x, activation), qtype)
    qtype = qtype.unsigned()
    if x.qtype != qtype and _overflows_int32(site, qtype):
        return qdq.rounded(g, activate(g, x, activation), qtype)
    if activation not in CLAMPS or not qtype.per_tensor:
        return qdq.quantize(g, activate(g, x, activation), qtype)
    # A Clip before the QuantizeLinear would keep the group from fusing. The range usually implies it anyway.
    x = qdq.quantize(g, x, qtype)
    bounds = tuple(qtype.encode(np.array(CLAMPS[activation])).tolist())
    return x if bounds == qtype.bounds else qdq.encoded(g.map("Clip", qdq.integers(x), *bounds), qtype)


def _overflows_int32(site: Site, result: QuantizedType) -> bool:
    """Fused kernels count a result's steps in 32 bits before they saturate, so on a tiny scale they wrap around."""
    operands = (qtype_of(tensor) for tensor in site.inputs if tensor)
    ranges = [255 * max(qtype.scale) for qtype in operands if qtype and qtype.is_8_bit][:2]
    return len(ranges) == 2 and max(sum(ranges), math.prod(ranges)) >= min(result.scale) * 2**31


def with_declared_dims(x: Value, tensor: Tensor) -> Value:
    """Fill in sizes that the converter knew and that ONNX cannot infer."""
    if len(tensor.shape) != x.rank:
        return x
    return replace(x, shape=tuple(b if a is None else a for a, b in zip(x.shape, tensor.shape, strict=True)))
