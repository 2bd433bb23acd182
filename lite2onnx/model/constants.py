"""The one view of a constant: its stored numbers, and the real ones that they stand for."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lite2onnx.model import Array, Op, Quantization, Tensor


@dataclass(frozen=True)
class Weights:
    tensor: Tensor
    unpacked_by: tuple[Op, ...] = ()
    """The DEQUANTIZE or DENSIFY operators that stand between the file's constant and its readers."""

    @property
    def data(self) -> Array:
        assert self.tensor.data is not None
        return self.tensor.data

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def is_blockwise(self) -> bool:
        return self.tensor.quantization is not None and self.tensor.quantization.block_size > 0

    @property
    def zero_point(self) -> int:
        """Of weights that have only one."""
        return int(self.parts()[2].flat[0])

    def parts(self) -> tuple[Array, Array, Array]:
        """The data, scales and zero points, shaped to broadcast together. Blocks get an axis of their own."""
        quantization = self.tensor.quantization
        if quantization is None:
            return self.data, np.ones((), np.float32), np.zeros((), np.int64)
        scale, zero_point = quantization.scale, quantization.zero_point
        if quantization.block_size:
            return self.data.reshape(*scale.shape, quantization.block_size), scale[..., None], zero_point[..., None]
        shape = () if quantization.per_tensor else (-1,) + (1,) * (self.data.ndim - quantization.axis - 1)
        return self.data, scale.reshape(shape), zero_point.reshape(shape)

    def real(self, dtype: type = np.float64) -> Array:
        if self.tensor.quantization is None:
            return np.asarray(self.data, dtype)
        stored, scale, zero_point = self.parts()
        return np.asarray((stored.astype(dtype) - zero_point.astype(dtype)) * scale, dtype).reshape(self.shape)

    def nonzero(self) -> Array:
        """Where the real value is not zero."""
        if self.data.dtype == np.float16:  # which NumPy compares slowly; the shift drops the sign
            return np.asarray(self.data.view(np.uint16) << 1 != 0)
        stored, _, zero_point = self.parts()
        return np.asarray(stored != zero_point.astype(stored.dtype)).reshape(self.shape)

    def take(self, positions: Sequence[int] | Array, axis: int) -> "Weights":
        """Only those positions of an axis, with their scales. Not for blockwise weights."""
        axis %= self.data.ndim
        has_scales = self.tensor.quantization and self.tensor.quantization.axis == axis
        return self.rearranged(self.data.take(positions, axis), positions if has_scales else None, axis)

    def rearranged(self, data: Array, sources: Sequence[int] | Array | None, axis: int) -> "Weights":
        """Other numbers. With `sources`, filter k along `axis` takes the scale of the old filter `sources[k]`."""
        quantization = self.tensor.quantization
        if sources is not None and quantization and not quantization.per_tensor:
            quantization = Quantization(quantization.scale.take(sources), quantization.zero_point.take(sources), axis)
        tensor = replace(self.tensor, data=data, shape=data.shape, default_shape=data.shape, quantization=quantization)
        return replace(self, tensor=tensor)
