"""Constants as the file stores them, which may be behind a DEQUANTIZE or a DENSIFY."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from lite2onnx.model import Array, Op, Tensor
from lite2onnx.model.editor import Editor, as_floats
from lite2onnx.model.operators import facts


@dataclass(frozen=True)
class Weights:
    tensor: Tensor
    data: Array
    unpacked_by: tuple[Op, ...] = ()

    @classmethod
    def behind(cls, editor: Editor, index: int | None) -> "Weights | None":
        """None if the tensor is computed from anything but one constant."""
        unpacked_by: tuple[Op, ...] = ()
        while index is not None:
            tensor = editor.tensors[index]
            if tensor.data is not None:
                return None if tensor.is_variable else cls(tensor, tensor.data, unpacked_by)
            op = editor.producers.get(index)
            if op is None or not facts(op.name).unpacks or len(op.inputs) != 1:
                return None
            unpacked_by = (op, *unpacked_by)
            index = op.inputs[0]
        return None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.data.shape

    @property
    def is_blockwise(self) -> bool:
        return self.tensor.quantization is not None and self.tensor.quantization.block_size > 0

    def nonzero(self) -> Array:
        """Where the real value is not zero. Not for blockwise weights."""
        if self.data.dtype == np.float16:  # which NumPy compares slowly; the shift drops the sign
            return np.asarray(self.data.view(np.uint16) << 1 != 0)
        if (steps := self.tensor.quantization) is None:
            return np.asarray(self.data != 0)
        along_axis = () if steps.per_tensor else (-1,) + (1,) * (self.data.ndim - steps.axis - 1)
        return np.asarray(self.data != steps.zero_point.reshape(along_axis).astype(self.data.dtype))

    def real(self) -> Array:
        return as_floats(self.tensor, np.float64)

    def take(self, positions: Sequence[int] | Array, axis: int) -> "Weights":
        """Only those positions of an axis, with their scales. Not for blockwise weights."""
        data = self.data.take(positions, axis)
        quantization = self.tensor.quantization
        if quantization and not quantization.per_tensor and quantization.axis == axis % data.ndim:
            scale = quantization.scale.take(positions)
            quantization = replace(quantization, scale=scale, zero_point=quantization.zero_point.take(positions))
        tensor = replace(self.tensor, data=data, shape=data.shape, default_shape=data.shape, quantization=quantization)
        return replace(self, tensor=tensor, data=data)

    def add_to(self, editor: Editor) -> int:
        """Add the constant and what unpacks it, so that it stays in the form that the file gave it."""
        index = editor.new(self.tensor)
        for op in self.unpacked_by:
            unpacked = editor.copy(op.outputs[0], self.shape)
            if editor.tensors[unpacked].quantization:  # DENSIFY gives integers with the same scales
                editor.tensors[unpacked] = replace(editor.tensors[unpacked], quantization=self.tensor.quantization)
            editor.ops.append(replace(op, inputs=(index,), outputs=(unpacked,)))
            index = unpacked
        return index
