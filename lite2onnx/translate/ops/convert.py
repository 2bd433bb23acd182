"""Changes of type. The driver quantizes and dequantizes for every operator, so most have nothing left to do."""

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.model import DType
from lite2onnx.translate.builder import Builder, Complex, Value
from lite2onnx.translate.builder.arrays import at_least_float32, where
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site
from lite2onnx.translate.tensors import as_bfloat16


@translates("QUANTIZE", "DEQUANTIZE")
def same_real_values(g: Builder, x: Value) -> Value:
    return x


@translates("DENSIFY", kind="copies")
def densify(g: Builder, x: Value) -> Value:
    """The reader has done it."""
    return x


@translates("CAST", kind="bits")
def cast(g: Builder, x: Value | Complex, *, in_data_type: str, out_data_type: str, site: Site) -> Value | Complex:
    del in_data_type, out_data_type  # they repeat the tensors' types, or are left at FLOAT32
    dtype = site.outputs[0].dtype
    if dtype.kind == "c":
        part = np.finfo(dtype).dtype
        if isinstance(x, Complex):
            return Complex(g.cast(x.real, part), g.cast(x.imag, part))
        return Complex(g.cast(x, part), g.emit("Expand", g.const(0, part), x.dims(), shape=x.shape))
    if dtype.kind == "O":
        raise Malformed(f"it casts to {site.outputs[0].type_name}")
    if isinstance(x, Complex):
        x = x.real
    if site.outputs[0].type_name == "BFLOAT16":
        return as_bfloat16(g, x)
    if x.dtype.kind == "f" and dtype.kind in "iu":
        return _saturated(g, x, dtype)
    return g.cast(x, dtype)


def _saturated(g: Builder, x: Value, dtype: DType) -> Value:
    """ONNX leaves a float out of range undefined. LiteRT clamps it, and takes NaN for the largest."""
    limits = np.iinfo(dtype)
    if x.dtype != np.float64:
        x = g.cast(x, np.float32)
    fits = x < float(limits.max)
    truncated = g.cast(g.map("Max", x, float(limits.min)), dtype)
    return where(fits, truncated, limits.max)


@translates("FAKE_QUANT")
def fake_quant(g: Builder, x: Value, *, min: float, max: float, num_bits: int, narrow_range: bool) -> Value:
    if not (min < max and 1 < num_bits <= 16):
        raise Malformed(f"it rounds the range {min} to {max} to {num_bits} bits")
    first = np.float32(narrow_range)
    last = np.float32((1 << num_bits) - 1)
    scale = (np.float32(max) - np.float32(min)) / (last - first)
    zero_point = np.floor(np.clip(first - np.float32(min) / scale, first, last) + np.float32(0.5))
    low = float((first - zero_point) * scale)
    high = float((last - zero_point) * scale)
    x = at_least_float32(g, x)
    steps = g.map("Floor", (g.map("Clip", x, low, high) - low) * float(1 / scale) + 0.5)
    return steps * float(scale) + low
