"""The types that cases use."""

from dataclasses import replace

import numpy as np

from tests.support.tflite_writer import Quantized, type_name

F16, F32, F64, C64, BOOL = "float16", "float32", "float64", "complex64", "bool"
C128, STRING = "complex128", "string"
I8, I16, I32, I64, U8, U16, U32 = "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32"
QI8, QU8, QI16 = Quantized(I8, 0.031, -9), Quantized(U8, 0.027, 117), Quantized(I16, 0.00012)
QUANTIZED = (QI8, QU8, QI16)


def rescaled(dtype, factor, shift=0):
    """A quantized type of a wider or narrower range. Plain types stay as they are, and int16 stays symmetric."""
    if not isinstance(dtype, Quantized):
        return dtype
    return replace(dtype, scale=dtype.scale * factor, zero_point=dtype.zero_point + shift * (dtype.dtype != I16))


def weighted(x, weights, channels, axis=0, spread=1.0):
    """The types of weights and bias for an input of type `x`. `weights` is a dtype, per channel if `axis` is given."""
    scale = spread / (7 if weights == "int4" else 127) * (1 if axis is None else np.linspace(0.3, 1, channels))
    kind = Quantized(weights, np.float32(scale), 131 if weights == U8 else 0, axis or 0)
    if not isinstance(x, Quantized):
        return kind, F32
    return kind, Quantized(I64 if type_name(x) == "INT16" else I32, np.float32(x.scale) * kind.scale)
