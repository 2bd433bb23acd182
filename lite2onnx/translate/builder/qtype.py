"""A quantized type: the integers that hold a tensor in the ONNX graph, and their quantization parameters."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from lite2onnx.model import Array, DType, Quantization


@dataclass(frozen=True)
class QuantizedType:
    dtype: DType
    scale: tuple[float, ...]
    zero_point: tuple[int, ...]
    axis: int = 0

    @classmethod
    def of(cls, dtype: DType, quantization: Quantization) -> "QuantizedType":
        scale, zero_point = (tuple(part.ravel().tolist()) for part in (quantization.scale, quantization.zero_point))
        return cls(dtype, scale, zero_point, quantization.axis if len(scale) > 1 else 0)

    @property
    def per_tensor(self) -> bool:
        return len(self.scale) == 1

    @property
    def is_8_bit(self) -> bool:
        return self.dtype.itemsize == 1

    @cached_property
    def bounds(self) -> tuple[int, int]:
        return int(np.iinfo(self.dtype).min), int(np.iinfo(self.dtype).max)

    def unsigned(self) -> "QuantizedType":
        """ONNX Runtime leaves an int8 residual block in float on x64, so int8 is kept as uint8, 128 higher."""
        return self.shifted(np.dtype(np.uint8)) if self.dtype == np.int8 else self

    def shifted(self, dtype: DType) -> "QuantizedType":
        """The same real values in the other 8-bit type."""
        shift = int(np.iinfo(dtype).min) - self.bounds[0]
        return replace(self, dtype=dtype, zero_point=tuple(zero + shift for zero in self.zero_point))

    def moved(self, new_axis: Sequence[int]) -> "QuantizedType":
        return self if self.per_tensor else replace(self, axis=new_axis[self.axis])

    def parameters(self, rank: int) -> tuple[Array, Array]:
        """Scale and zero point as float32, shaped to broadcast against a tensor of `rank`."""
        if self.per_tensor:
            return self._scalars
        shape = (-1,) + (1,) * (rank - self.axis - 1)
        return np.array(self.scale, np.float32).reshape(shape), np.array(self.zero_point, np.float32).reshape(shape)

    @cached_property
    def _scalars(self) -> tuple[Array, Array]:
        return np.array(self.scale[0], np.float32), np.array(self.zero_point[0], np.float32)

    def real_bounds(self, rank: int) -> tuple[Array, Array]:
        scale, zero_point = self.parameters(rank)
        low, high = self.bounds
        return np.asarray((low - zero_point) * scale), np.asarray((high - zero_point) * scale)

    # A Runner on a GPU calls these two in every run, so they make few passes and few calls.

    def decode(self, stored: Array) -> Array:
        scale, zero_point = self.parameters(stored.ndim)
        real = stored.astype(np.float32)
        real -= zero_point
        real *= scale
        return real

    @np.errstate(all="ignore")
    def encode(self, real: Array) -> Array:
        scale, zero_point = self.parameters(real.ndim)
        low, high = self.bounds
        steps = real / scale
        rounded = np.trunc(steps + np.copysign(0.5, steps)) + zero_point
        return np.asarray(np.minimum(np.maximum(rounded, low), high), self.dtype)


def other_sign(stored: Array) -> Array:
    """int8 numbers as uint8 ones 128 higher, or the reverse."""
    return np.asarray(stored.view(np.uint8) ^ np.uint8(128)).view(np.int8 if stored.dtype == np.uint8 else np.uint8)
