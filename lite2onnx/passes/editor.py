"""A subgraph being rewritten."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from lite2onnx.interface import without_dead_ops
from lite2onnx.model import Array, Op, Shape, Subgraph, Tensor

ACTIVATION = "fused_activation_function"
_POINTWISE = {"padding": "VALID", "stride_h": 1, "stride_w": 1, "dilation_h_factor": 1, "dilation_w_factor": 1}


class Editor:
    """`producers` and `readers` describe the graph as it was; what is added goes to `ops`."""

    def __init__(self, graph: Subgraph) -> None:
        self.graph = graph
        self.tensors = list(graph.tensors)
        self.ops: list[Op] = []
        self.producers = {index: op for op in graph.ops for index in op.outputs}
        self.readers: dict[int, list[Op]] = defaultdict(list)
        for op in graph.ops:
            for index in op.operands:
                self.readers[index].append(op)
        self._outputs = frozenset(graph.outputs)
        self._position = 0

    def rewrite(self, replace_op: Callable[[Op], bool]) -> Subgraph:
        """`replace_op` returns True if it has added operators that compute the given one's results."""
        for op in self.graph.ops:
            self._position = op.position
            if not replace_op(op):
                self.ops.append(op)
        return without_dead_ops(replace(self.graph, tensors=tuple(self.tensors), ops=tuple(self.ops)))

    def shape(self, index: int) -> Shape:
        return self.tensors[index].shape

    def channels(self, index: int) -> int:
        return self.shape(index)[-1] or 0

    def is_image(self, index: int) -> bool:
        """Computed, float32, of rank 4, and with a known number of channels."""
        tensor = self.tensors[index]
        return tensor.data is None and tensor.dtype == np.float32 and len(tensor.shape) == 4 and bool(tensor.shape[3])

    def values(self, index: int | None) -> Array | None:
        """A constant that is not quantized."""
        return None if index is None or self.tensors[index].quantization else self.tensors[index].data

    def only_reader(self, index: int) -> Op | None:
        readers = self.readers[index]
        return readers[0] if len(readers) == 1 and index not in self._outputs else None

    def constant(self, data: Any, dtype: type = np.float32) -> int:
        array = np.asarray(data, dtype)
        self.tensors.append(Tensor("", array.dtype, array.shape, array, default_shape=array.shape, has_rank=True))
        return len(self.tensors) - 1

    def like(self, index: int, *, channels: int | None = None, size: Sequence[int | None] = ()) -> int:
        """A new image with the shape of another, but for what is given."""
        old = self.shape(index)
        return self.copy(index, (old[0], *(size or old[1:3]), channels or old[3]))

    def copy(self, index: int, shape: Shape) -> int:
        """A new computed tensor with the type and quantization of another."""
        self.tensors.append(replace(self.tensors[index], name="", shape=shape, data=None))
        return len(self.tensors) - 1

    def integers(self, length: int) -> int:
        self.tensors.append(Tensor("", np.dtype(np.int32), (length,), has_rank=True))
        return len(self.tensors) - 1

    def add(self, name: str, inputs: Iterable[int | None], result: int, **options: Any) -> int:
        self.ops.append(Op(name, tuple(inputs), (result,), options, position=self._position))
        return result

    def scale(
        self, x: int, factors: Any, result: int | None = None, *, bias: Any = None, activation: str = "NONE"
    ) -> int:
        """x * factors + bias for each channel, as a 1x1 depthwise convolution, which stays in the blocked layout."""
        per_channel = (self.channels(x),)
        kernel = self.constant(np.broadcast_to(factors, per_channel).reshape(1, 1, 1, -1))
        offsets = None if bias is None else self.constant(np.broadcast_to(bias, per_channel))
        options = _POINTWISE | {"depth_multiplier": 1, ACTIVATION: activation}
        return self.add(
            "DEPTHWISE_CONV_2D", (x, kernel, offsets), self.like(x) if result is None else result, **options
        )

    def mix(
        self, x: int, matrix: Array, result: int | None = None, *, bias: Array | None = None, **options: Any
    ) -> int:
        """A 1x1 convolution by a matrix of [out, in]."""
        kernel, offsets = self.constant(matrix[:, None, None]), None if bias is None else self.constant(bias)
        result = self.like(x, channels=len(matrix)) if result is None else result
        return self.add("CONV_2D", (x, kernel, offsets), result, **(_POINTWISE | options))

    def upsample(self, x: int, size: Sequence[int | None]) -> int:
        """Repeat each pixel."""
        inputs, result = (x, self.constant(size, np.int32)), self.like(x, size=size)
        return self.add("RESIZE_NEAREST_NEIGHBOR", inputs, result, align_corners=False, half_pixel_centers=False)


def activation_of(op: Op) -> str:
    return str(op.options.get(ACTIVATION, "NONE"))


def operand(op: Op, position: int) -> int | None:
    return op.inputs[position] if position < len(op.inputs) else None


def zero_margins(editor: Editor, op: Op) -> list[tuple[int, int]] | None:
    """The margins of each axis, if `op` pads a tensor of rank 4 with zeros."""
    paddings = editor.values(operand(op, 1))
    if op.name != "PAD" or paddings is None or paddings.shape != (4, 2) or paddings.min() < 0 or len(op.operands) != 2:
        return None
    return [(int(before), int(after)) for before, after in paddings]
