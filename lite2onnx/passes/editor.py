"""A subgraph being rewritten."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from lite2onnx.interface import without_dead_ops
from lite2onnx.model import Array, Op, Shape, Subgraph, Tensor

ACTIVATION = "fused_activation_function"
_ENTER_BLOCKS = frozenset({"AVERAGE_POOL_2D", "CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "MEAN"})
_KEEP_BLOCKS = frozenset(
    {"ADD", "CONCATENATION", "MUL", "PAD", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "SLICE"}
    | {"HARD_SWISH", "LEAKY_RELU", "LOGISTIC", "PRELU", "RELU", "RELU6", "TANH"}
)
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

    def is_8_bit_image(self, index: int) -> bool:
        tensor = self.tensors[index]
        is_8_bit = tensor.quantization is not None and tensor.quantization.per_tensor and tensor.dtype.itemsize == 1
        return tensor.data is None and is_8_bit and len(tensor.shape) == 4 and bool(tensor.shape[3])

    def is_blocked(self, index: int) -> bool:
        """An image that comes from a convolution, through operators that keep the CPU's blocked layout."""
        return index in self._blocked

    @cached_property
    def _blocked(self) -> set[int]:
        blocked: set[int] = set()
        for op in self.graph.ops:
            images = [index for index in op.operands if self.is_image(index)]
            enters = op.name in _ENTER_BLOCKS or (op.name == "ADD" and not blocked.isdisjoint(images))
            if enters or (op.name in _KEEP_BLOCKS and images and blocked.issuperset(images)):
                blocked.update(index for index in op.outputs if self.is_image(index) and self.channels(index) % 4 == 0)
        return blocked

    def is_pointwise(self, op: Op) -> bool:
        """A float 1x1 CONV_2D of constant weights that keeps each pixel in its place."""
        kernel = self.real_values(operand(op, 1)) if op.name == "CONV_2D" and self.is_image(op.operands[0]) else None
        if kernel is None or kernel.shape[1:] != (1, 1, self.channels(op.operands[0])) or "leading_pad" in op.options:
            return False
        has_fixed_bias = operand(op, 2) is None or self.real_values(operand(op, 2)) is not None
        return has_fixed_bias and op.options["stride_h"] == op.options["stride_w"] == 1

    def pixels(self, index: int) -> int:
        """0 if not known."""
        return math.prod(size or 0 for size in self.shape(index)[1:3])

    def real_values(self, index: int | None) -> Array | None:
        """A constant as floats, if it is that or has one scale for each index of an axis at most."""
        data, steps = (None, None) if index is None else (self.tensors[index].data, self.tensors[index].quantization)
        if data is None or steps is None:
            return data if data is not None and data.dtype == np.float32 else None
        shape = (-1,) + (1,) * (data.ndim - steps.axis - 1)
        scale, zero_point = steps.scale.reshape(shape), steps.zero_point.reshape(shape).astype(np.float32)
        return None if steps.block_size else np.asarray((data - zero_point) * scale, np.float32)

    def values(self, index: int | None) -> Array | None:
        """A constant that is not quantized."""
        return None if index is None or self.tensors[index].quantization else self.tensors[index].data

    def same_meaning(self, a: int, b: int) -> bool:
        """Whether equal stored numbers are equal real ones in both tensors."""
        first, second = (
            (tensor.dtype, (steps := tensor.quantization) and (steps.scale.tolist(), steps.zero_point.tolist()))
            for tensor in (self.tensors[a], self.tensors[b])
        )
        return first == second

    def only_reader(self, index: int) -> Op | None:
        readers = self.readers[index]
        return readers[0] if len(readers) == 1 and index not in self._outputs else None

    def constant(self, data: Any, dtype: type = np.float32) -> int:
        array: Array = np.asarray(data, dtype)
        self.tensors.append(Tensor("", array.dtype, array.shape, array, default_shape=array.shape, has_rank=True))
        return len(self.tensors) - 1

    def rearranged(self, index: int, data: Array, channels: Array) -> int:
        """Other stored numbers for a quantized constant. `channels` lists which old scale each new channel has."""
        old = self.tensors[index]
        steps = old.quantization
        if steps and not steps.per_tensor:
            axis = 0 if len(data) == len(channels) else data.ndim - 1  # a depthwise kernel has its channels last
            steps = replace(steps, scale=steps.scale[channels], zero_point=steps.zero_point[channels], axis=axis)
        self.tensors.append(replace(old, data=data, shape=data.shape, default_shape=data.shape, quantization=steps))
        return len(self.tensors) - 1

    def integer_weights(self, op: Op) -> list[tuple[int, Array, int]] | None:
        """The index, numbers and zero point of a quantized convolution's kernel, and of its bias if it has one."""
        found = []
        for index in op.operands[1:]:
            data, steps = self.tensors[index].data, self.tensors[index].quantization
            if data is None or steps is None or steps.block_size or np.ptp(steps.zero_point):
                return None
            if not steps.per_tensor and steps.axis != (data.ndim - 1 if op.name == "DEPTHWISE_CONV_2D" else 0):
                return None
            found.append((index, data, int(steps.zero_point[0])))
        return found if [data.ndim for _, data, _ in found] in ([4], [4, 1]) else None

    def reshape(self, x: int, shape: Sequence[int | None], result: int | None = None) -> int:
        """Only the batch may be open."""
        target = self.constant([size or -1 for size in shape], np.int32)
        return self.add("RESHAPE", (x, target), self.copy(x, tuple(shape)) if result is None else result, new_shape=())

    def crop(self, x: int, result: int) -> int:
        """The leading part of an image that has the shape of `result`."""
        sizes = [-1 if new == old else new for new, old in zip(self.shape(result), self.shape(x), strict=True)]
        return self.add("SLICE", (x, self.constant([0] * 4, np.int32), self.constant(sizes, np.int32)), result)

    def like(self, index: int, *, channels: int | None = None, size: Sequence[int | None] = ()) -> int:
        """A new image with the shape of another, but for what is given."""
        old = self.shape(index)
        return self.copy(index, (old[0], *(size or old[1:3]), channels or old[3]))

    def copy(self, index: int, shape: Shape) -> int:
        """A new computed tensor with the type and quantization of another."""
        self.tensors.append(replace(self.tensors[index], name="", shape=shape, data=None, stands_for=None))
        return len(self.tensors) - 1

    def stand_in(self, new: int, old: int) -> int:
        """Record that `new` holds the elements of `old`, so that verification can still find them."""
        original = self.tensors[old].stands_for
        self.tensors[new] = replace(self.tensors[new], stands_for=old if original is None else original)
        return new

    def computed(self, dtype: type, shape: Shape) -> int:
        self.tensors.append(Tensor("", np.dtype(dtype), shape, has_rank=True))
        return len(self.tensors) - 1

    def add(self, name: str, inputs: Iterable[int | None], result: int, **options: Any) -> int:
        self.ops.append(Op(name, tuple(inputs), (result,), options, position=self._position))
        return result

    def scale(self, x: int, factors: Any, result: int | None = None, *, activation: str = "NONE") -> int:
        """x * factors for each channel, as a 1x1 depthwise convolution, which stays in the blocked layout."""
        kernel = self.constant(np.broadcast_to(factors, self.channels(x)).reshape(1, 1, 1, -1))
        options = _POINTWISE | {"depth_multiplier": 1, ACTIVATION: activation}
        return self.add("DEPTHWISE_CONV_2D", (x, kernel), self.like(x) if result is None else result, **options)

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
