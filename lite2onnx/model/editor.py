"""A subgraph being rewritten."""

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any, Self, TypeAlias

import numpy as np

from lite2onnx.model import ACTIVATION, Array, Op, Shape, Subgraph, Tensor
from lite2onnx.model.constants import Weights
from lite2onnx.model.interface import without_dead_ops
from lite2onnx.model.operators import facts

SubgraphPass: TypeAlias = Callable[[Subgraph], Subgraph]

_EMPTY = Subgraph("", (), (), (), ())


class Editor:
    """`producers` and `readers` describe the graph as it was; what is added goes to `ops`."""

    def __init__(self, graph: Subgraph = _EMPTY) -> None:
        self.graph = graph
        self.tensors = list(graph.tensors)
        self.ops: list[Op] = []
        self.producers = {index: op for op in graph.ops for index in op.outputs}
        self.readers: dict[int, list[Op]] = defaultdict(list)
        for op in graph.ops:
            for index in op.operands:
                self.readers[index].append(op)
        self._outputs = frozenset(graph.outputs)
        self.position = 0
        """The place in the file that added operators report as theirs."""

    def rewrite(self, replace_op: Callable[[Op], bool]) -> Subgraph:
        """`replace_op` returns True if it has added operators that compute the given one's results."""
        self._offer_each(replace_op)
        return without_dead_ops(self.result())

    def _offer_each(self, replace_op: Callable[[Op], bool]) -> bool:
        """Whether any operator was replaced."""
        changed = False
        for op in self.graph.ops:
            self.position = op.position
            if replace_op(op):
                changed = True
            else:
                self.ops.append(op)
        return changed

    def result(self, **changes: Any) -> Subgraph:
        """The graph with the tensors and operators as they are now, and these other fields."""
        return replace(self.graph, tensors=tuple(self.tensors), ops=tuple(self.ops), **changes)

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
                return without_dead_ops(editor.result()) if changed else graph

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
        """A constant's real numbers as float32, if it `has_real_values`."""
        if index is None or not self.has_real_values(index):
            return None
        return Weights(self.tensors[index]).real(np.float32)

    def weights(self, index: int | None) -> Weights | None:
        """The constant that a tensor is, or is unpacked from. None if it is computed from anything else."""
        unpacked_by: tuple[Op, ...] = ()
        while index is not None:
            tensor = self.tensors[index]
            if tensor.data is not None:
                return None if tensor.is_variable else Weights(tensor, unpacked_by)
            op = self.producers.get(index)
            if op is None or not facts(op.name).unpacks or len(op.inputs) != 1:
                return None
            unpacked_by = (op, *unpacked_by)
            index = op.inputs[0]
        return None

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
        return self.new(Tensor.constant(np.asarray(data, dtype)))

    def add_weights(self, weights: Weights) -> int:
        """The constant and what unpacks it, so that it stays in the form that the file gave it."""
        index = self.new(weights.tensor)
        for op in weights.unpacked_by:
            unpacked = self.copy(op.outputs[0], weights.shape)
            if self.tensors[unpacked].quantization:  # DENSIFY gives integers with the same scales
                self.change(unpacked, quantization=weights.tensor.quantization)
            self.ops.append(replace(op, inputs=(index,), outputs=(unpacked,)))
            index = unpacked
        return index

    def integers(self, numbers: Any) -> int:
        """A constant list of sizes, axes or indices."""
        wide = np.asarray(numbers, np.int64)
        return self.constant(wide, np.int32 if np.array_equal(wide, wide.astype(np.int32)) else np.int64)

    def computed(self, dtype: type, shape: Shape) -> int:
        return self.new(Tensor("", np.dtype(dtype), shape, has_rank=True))

    def copy(self, index: int, shape: Shape) -> int:
        """A computed tensor with the type and quantization of another."""
        tensor = self.tensors[index]
        no_origin: dict[str, Any] = {"stands_for": None, "channels_of": None, "steps_of": None}
        return self.new(replace(tensor, name="", shape=shape, data=None, **no_origin))

    def change(self, index: int, **fields: Any) -> int:
        self.tensors[index] = replace(self.tensors[index], **fields)
        return index

    def retyped(self, index: int, dtype: type) -> int:
        """A computed tensor with the name and shape of another, and no quantization."""
        old = self.tensors[index]
        new = Tensor(old.name, np.dtype(dtype), old.shape, has_rank=old.has_rank, default_shape=old.default_shape)
        return self.new(replace(new, type_name=new.dtype.name.upper()))

    def record_origin(self, new: int, old: int) -> int:
        """Note that `new` holds the elements of `old`, so that verification can still find them."""
        earlier = self.tensors[old].stands_for
        return self.change(new, stands_for=old if earlier is None else earlier)

    # Adding operators. Each method returns the index of the result.

    def add(self, name: str, inputs: Iterable[int | None], result: int, **options: Any) -> int:
        self.ops.append(Op(name, tuple(inputs), (result,), options, position=self.position))
        return result

    def cast(self, x: int, result: int) -> int:
        given, wanted = self.tensors[x].type_name, self.tensors[result].type_name
        return self.add("CAST", (x,), result, in_data_type=given, out_data_type=wanted)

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


def without_activation(op: Op) -> Op:
    return replace(op, options={**op.options, ACTIVATION: "NONE"})


def _meaning(tensor: Tensor) -> tuple[object, ...]:
    if tensor.quantization is None:
        return (tensor.dtype,)
    return tensor.dtype, tensor.quantization.scale.tolist(), tensor.quantization.zero_point.tolist()
