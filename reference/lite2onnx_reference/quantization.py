"""Between stored integers and real numbers.

A quantized tensor's array is in one form or the other, and its dtype says which.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from lite2onnx.model import Array, Quantization, Tensor
from lite2onnx_reference.blocks import in_blocks
from lite2onnx_reference.registry import Operands


def round_half_away(x: Array) -> Array:
    """Exact for finite x, and twice as fast as adding a half with x's sign."""
    return np.asarray(np.trunc(x + x) - np.trunc(x))


@dataclass(frozen=True, eq=False)
class QuantizedType:
    """The real numbers that a quantized tensor can hold. `low` and `high` count steps from the zero point."""

    scale: Array
    zero_point: Array
    low: Array
    high: Array

    @classmethod
    def of(cls, tensor: Tensor) -> "QuantizedType":
        quantization = tensor.quantization
        assert quantization is not None
        scale = _spread(quantization.scale, quantization, len(tensor.shape))
        zero_point = _spread(quantization.zero_point, quantization, len(tensor.shape))
        # float32 cannot count to the ends of the wider types.
        precise = zero_point if tensor.dtype.itemsize <= 2 else zero_point.astype(np.float64)
        bounds = np.iinfo(tensor.dtype)
        return cls(scale, zero_point, bounds.min - precise, bounds.max - precise)

    @classmethod
    def fixed_point(cls, fraction_bits: int) -> "QuantizedType":
        """An int16 with that many bits after the point."""
        return cls(*(np.array(value, np.float32) for value in (2.0**-fraction_bits, 0, -32768, 32767)))

    def exact_steps(self, real: Array) -> Array:
        """Within the range, but not yet rounded. An integer cannot hold NaN, which becomes the lowest value."""
        steps = np.asarray(np.clip(real / self.scale, self.low, self.high))
        if np.isnan(steps.max(initial=0)):
            return np.asarray(np.fmax(steps, self.low))
        return steps

    def steps(self, real: Array) -> Array:
        return round_half_away(self.exact_steps(real))

    def clamp(self, real: Array) -> Array:
        return np.asarray(np.fmin(np.fmax(real, self.low * self.scale), self.high * self.scale), real.dtype)


def _spread(values: Array, quantization: Quantization, rank: int) -> Array:
    """Scales or zero points, shaped to broadcast against their tensor."""
    values = values.astype(np.float32, copy=False)
    if quantization.per_tensor:
        return values.reshape(())
    if quantization.block_size:
        return values.repeat(quantization.block_size, axis=-1)
    return values.reshape((-1,) + (1,) * (rank - 1 - quantization.axis))


def to_real(value: Array, tensor: Tensor) -> Array:
    if value.dtype == np.float16:
        return value.astype(np.float32)
    quantization = tensor.quantization
    if quantization is None or value.dtype.kind not in "iu":
        return value
    if quantization.block_size and not quantization.per_tensor:
        blocks = value.reshape(*quantization.scale.shape, quantization.block_size)
        zero_point = quantization.zero_point.astype(np.float32)
        return _decode(blocks, quantization.scale[..., None], zero_point[..., None]).reshape(value.shape)
    scale = _spread(quantization.scale, quantization, len(tensor.shape))
    zero_point = _spread(quantization.zero_point, quantization, len(tensor.shape))
    return _decode(value, scale, zero_point)


def _decode(stored: Array, scale: Array, zero_point: Array) -> Array:
    real = stored.astype(np.float32)
    if zero_point.any():
        real -= zero_point
    real *= scale
    return real


def to_stored(value: Array, tensor: Tensor) -> Array:
    if value.dtype == np.float32 and tensor.dtype == np.float16:
        return value.astype(np.float16)
    if tensor.quantization is None or value.dtype.kind != "f":
        return value
    qtype = QuantizedType.of(tensor)

    def encode(real: Array) -> Array:
        return np.asarray(qtype.steps(real) + qtype.zero_point).astype(tensor.dtype)

    return in_blocks(encode, value) if tensor.quantization.per_tensor else encode(value)


def to_unrounded(value: Array, tensor: Tensor) -> Array:
    """Like `to_stored`, but a quantized tensor stays real, within its range."""
    if tensor.quantization is None:
        return to_stored(value, tensor)
    real = to_real(value, tensor)
    return QuantizedType.of(tensor).clamp(real).astype(np.float32, copy=False) if real.dtype.kind == "f" else real


def same_qtype(a: Tensor, b: Tensor) -> bool:
    p = a.quantization
    q = b.quantization
    if p is None or q is None or a.dtype != b.dtype:
        return False
    return np.array_equal(p.scale, q.scale) and np.array_equal(p.zero_point, q.zero_point)


def signed_weights(operands: Operands) -> Operands:
    """Beside float inputs, old converters label symmetric int8 weights as uint8."""
    if not any(tensor is not None and tensor.dtype == np.float32 and tensor.data is None for tensor in operands):
        return operands
    return [tensor and as_signed(tensor) for tensor in operands]


def as_signed(tensor: Tensor) -> Tensor:
    if tensor.type_name != "UINT8" or tensor.data is None or tensor.quantization is None:
        return tensor
    symmetric = replace(tensor.quantization, zero_point=np.zeros_like(tensor.quantization.zero_point))
    return replace(tensor, dtype=np.dtype(np.int8), data=tensor.data.view(np.int8), quantization=symmetric)


def weighted(x: int, weights: int, bias: int) -> Callable[[Operands], Operands]:
    """For operators that add an integer bias to the sum of products, whatever scale the file gives it."""

    def read(operands: Operands) -> Operands:
        operands = list(signed_weights(operands))
        if len(operands) <= bias:
            return operands
        factor, other, offset = operands[x], operands[weights], operands[bias]
        if factor and other and offset and factor.quantization and other.quantization and offset.dtype.kind == "i":
            scale = (factor.quantization.scale * other.quantization.scale).ravel()
            operands[bias] = replace(offset, quantization=Quantization(scale, np.zeros(scale.shape, np.int64)))
        return operands

    return read
