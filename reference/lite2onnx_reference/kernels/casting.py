"""Changes of type and of quantization."""

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.quantization import round_half_away
from lite2onnx_reference.registry import kernel


@kernel("QUANTIZE", "DEQUANTIZE", broadcasts=True)
def same_real_value(x: Array) -> Array:
    return x


@kernel("DENSIFY", values="stored")
def densify(x: Array) -> Array:
    """The reader has done it."""
    return x


# LiteRT goes by the tensors' types, and most converters leave the options empty.
@kernel("CAST", values="stored", ignores=("in_data_type", "out_data_type"))
def cast(x: Array, *, call: Call) -> Array:
    dtype = call.result().dtype
    if call.result().type_name == "BFLOAT16":
        return _nearest_bfloat16(x.real.astype(np.float32))
    if call.operand(0).dtype == dtype:
        return x
    call.check_size(x.shape, dtype)
    if x.dtype.kind == "c" and dtype.kind != "c":
        x = x.real
    if x.dtype.kind != "f" or dtype.kind not in "iu":
        return x.astype(dtype)
    # LiteRT saturates, and takes NaN to the top.
    bounds = np.iinfo(dtype)
    wide = x.astype(np.float64)
    truncated = np.maximum(wide, bounds.min).astype(dtype)
    return np.where(wide < bounds.max, truncated, dtype.type(bounds.max))


def _nearest_bfloat16(x: Array) -> Array:
    """The upper half of each float32's bits, with a tie going to the even one."""
    bits = x.view(np.uint32)
    is_odd = bits >> 16 & 1
    rounded = (bits + 0x7FFF + is_odd) & 0xFFFF0000
    return np.where(np.isnan(x), x, np.asarray(rounded).view(np.float32))


@kernel("BITCAST", values="bits")
def bitcast(x: Array, *, call: Call) -> Array:
    """A narrower type adds a last axis, and a wider one consumes it."""
    dtype = call.result().dtype
    x = np.array(x, order="C")
    if dtype.itemsize < x.itemsize:
        return x[..., None].view(dtype)
    return x.view(dtype) if dtype.itemsize == x.itemsize else x.view(dtype).squeeze(-1)


@kernel("FAKE_QUANT")
def fake_quant(x: Array, *, min: float, max: float, num_bits: int, narrow_range: bool) -> Array:
    require(2 <= num_bits <= 16 and min < max, f"{num_bits} bits from {min} to {max} are not a valid range")
    first = np.float32(narrow_range)
    last = np.float32(2**num_bits - 1)
    scale = (np.float32(max) - np.float32(min)) / (last - first)
    # The range is nudged so that it holds 0 exactly.
    zero_point = round_half_away(np.array(first - np.float32(min) / scale).clip(first, last))
    low = (first - zero_point) * scale
    high = (last - zero_point) * scale
    return round_half_away((np.clip(x, low, high) - low) * (1 / scale)) * scale + low
