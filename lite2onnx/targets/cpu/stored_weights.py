"""The integers of a quantized convolution's kernel and bias."""

from dataclasses import dataclass, replace

import numpy as np

from lite2onnx.model import Array, Op, Quantization, Tensor
from lite2onnx.model.editor import Editor


@dataclass(frozen=True)
class StoredWeights:
    tensor: Tensor
    data: Array
    quantization: Quantization

    @property
    def zero_point(self) -> int:
        return int(self.quantization.zero_point[0])

    @property
    def is_symmetric(self) -> bool:
        """Whether the zero point is 0 once the integers are signed."""
        return self.zero_point == (128 if self.data.dtype == np.uint8 else 0)

    @property
    def is_pointwise(self) -> bool:
        return self.data.shape[1:3] == (1, 1)

    def rearranged(self, data: Array, sources: Array) -> Tensor:
        """Other integers, whose filter k has the scale that filter `sources[k]` has here."""
        quantization = self.quantization
        if not quantization.per_tensor:
            axis = 0 if len(data) == len(sources) else data.ndim - 1  # a depthwise kernel has its filters last
            quantization = Quantization(quantization.scale[sources], quantization.zero_point[sources], axis)
        return replace(self.tensor, data=data, shape=data.shape, default_shape=data.shape, quantization=quantization)


def stored_weights(editor: Editor, op: Op) -> list[StoredWeights]:
    """The kernel and any bias. Empty unless each is a constant with one zero point, and at most a scale a filter."""
    found = []
    for index in op.operands[1:]:
        tensor = editor.tensors[index]
        quantization = tensor.quantization
        if tensor.data is None or quantization is None or quantization.block_size or np.ptp(quantization.zero_point):
            return []
        filter_axis = tensor.data.ndim - 1 if op.name == "DEPTHWISE_CONV_2D" else 0
        if not quantization.per_tensor and quantization.axis != filter_axis:
            return []
        found.append(StoredWeights(tensor, tensor.data, quantization))
    ranks = [weights.data.ndim for weights in found]
    return found if ranks in ([4], [4, 1]) else []
