"""A subgraph being rewritten."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np

from lite2onnx.model import Array, Op, Shape, Subgraph, Tensor
from lite2onnx.model.interface import without_dead_ops

SubgraphPass: TypeAlias = Callable[[Subgraph], Subgraph]

ACTIVATION = "fused_activation_function"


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
        self._offer_each(replace_op)
        return self._result()

    def _offer_each(self, replace_op: Callable[[Op], bool]) -> bool:
        """Whether any operator was replaced."""
        changed = False
        for op in self.graph.ops:
            self._position = op.position
            if replace_op(op):
                changed = True
            else:
                self.ops.append(op)
        return changed

    def _result(self) -> Subgraph:
        return without_dead_ops(replace(self.graph, tensors=tuple(self.tensors), ops=tuple(self.ops)))

    @classmethod
    def rewrites(cls, *names: str) -> Callable[[Callable[[Self, Op], bool]], SubgraphPass]:
        """Make a pass of `rule(editor, op)`, which is offered each operator of these names, and returns as above."""

        def decorate(rule: Callable[[Self, Op], bool]) -> SubgraphPass:
            @functools.wraps(rule)
            def apply(graph: Subgraph) -> Subgraph:
                if not any(op.name in names for op in graph.ops):
                    return graph
                editor = cls(graph)
                changed = editor._offer_each(lambda op: op.name in names and rule(editor, op))
                return editor._result() if changed else graph

            return apply

        return decorate

    # Looking at tensors.

    def shape(self, index: int) -> Shape:
        return self.tensors[index].shape

    def channels(self, index: int) -> int:
        """The size of the last axis, or 0 if that is open."""
        return self.shape(index)[-1] or 0

    def values(self, index: int | None) -> Array | None:
        """A constant that is not quantized."""
        if index is None or self.tensors[index].quantization:
            return None
        return self.tensors[index].data

    def has_real_values(self, index: int) -> bool:
        """Whether it is a constant of floats, or one that has a scale for each index of an axis at most."""
        tensor = self.tensors[index]
        if tensor.data is None:
            return False
        return not tensor.quantization.block_size if tensor.quantization else tensor.dtype == np.float32

    def real_values(self, index: int | None) -> Array | None:
        """Such a constant as floats."""
        return as_floats(self.tensors[index]) if index is not None and self.has_real_values(index) else None

    def same_meaning(self, a: int, b: int) -> bool:
        """Whether equal stored numbers are equal real ones in both tensors."""
        return _meaning(self.tensors[a]) == _meaning(self.tensors[b])

    def only_reader(self, index: int) -> Op | None:
        readers = self.readers[index]
        return readers[0] if len(readers) == 1 and index not in self._outputs else None

    # Adding tensors. Each method returns the new index.

    def new(self, tensor: Tensor) -> int:
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def constant(self, data: Any, dtype: type = np.float32) -> int:
        array: Array = np.asarray(data, dtype)
        return self.new(Tensor("", array.dtype, array.shape, array, default_shape=array.shape, has_rank=True))

    def integers(self, numbers: Any) -> int:
        """A constant list of sizes, axes or indices."""
        wide = np.asarray(numbers, np.int64)
        return self.constant(wide, np.int32 if np.array_equal(wide, wide.astype(np.int32)) else np.int64)

    def computed(self, dtype: type, shape: Shape) -> int:
        return self.new(Tensor("", np.dtype(dtype), shape, has_rank=True))

    def copy(self, index: int, shape: Shape) -> int:
        """A computed tensor with the type and quantization of another."""
        tensor = self.tensors[index]
        return self.new(replace(tensor, name="", shape=shape, data=None, stands_for=None, channels_of=None))

    def record_origin(self, new: int, old: int) -> int:
        """Note that `new` holds the elements of `old`, so that verification can still find them."""
        earlier = self.tensors[old].stands_for
        self.tensors[new] = replace(self.tensors[new], stands_for=old if earlier is None else earlier)
        return new

    # Adding operators. Each method returns the index of the result.

    def add(self, name: str, inputs: Iterable[int | None], result: int, **options: Any) -> int:
        self.ops.append(Op(name, tuple(inputs), (result,), options, position=self._position))
        return result

    def reshape(self, x: int, shape: Sequence[int | None], result: int | None = None) -> int:
        """At most one size may be open."""
        target = self.integers([size or -1 for size in shape])
        if result is None:
            result = self.copy(x, tuple(shape))
        return self.add("RESHAPE", (x, target), result, new_shape=())

    def transpose(self, x: int, permutation: Sequence[int], result: int | None = None) -> int:
        if result is None:
            result = self.copy(x, tuple(self.shape(x)[axis] for axis in permutation))
        return self.add("TRANSPOSE", (x, self.integers(permutation)), result)


def as_floats(constant: Tensor, dtype: type = np.float32) -> Array:
    """The real numbers that a constant stands for."""
    data: Array = np.asarray(constant.data, dtype)
    steps = constant.quantization
    if steps is None:
        return data
    if steps.block_size:
        grouped = data.reshape(*steps.scale.shape, steps.block_size)
        shape = (*steps.scale.shape, 1)
    else:
        grouped = data
        shape = () if steps.per_tensor else (-1,) + (1,) * (data.ndim - steps.axis - 1)
    real = (grouped - steps.zero_point.reshape(shape).astype(dtype)) * steps.scale.reshape(shape)
    return np.asarray(real, dtype).reshape(data.shape)


def activation_of(op: Op) -> str:
    return str(op.options.get(ACTIVATION, "NONE"))


def without_activation(op: Op) -> Op:
    return replace(op, options={**op.options, ACTIVATION: "NONE"})


def operand(op: Op, position: int | None) -> int | None:
    if position is None or position >= len(op.inputs):
        return None
    return op.inputs[position]


def _meaning(tensor: Tensor) -> tuple[object, ...]:
    if tensor.quantization is None:
        return (tensor.dtype,)
    return tensor.dtype, tensor.quantization.scale.tolist(), tensor.quantization.zero_point.tolist()
