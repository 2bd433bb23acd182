"""A graph's float outputs as one array. Each output that is read back alone is another wait for the GPU."""

import math
from collections.abc import Mapping
from copy import deepcopy

import numpy as np
import onnx
from onnx import helper, numpy_helper

from lite2onnx.verification.graphs import dtype_of, shape_of
from lite2onnx.verification.sessions import Arrays

VIEWS = frozenset({"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
"""Operators that leave every element where it is."""
_JOINED = "lite2onnx/joined"
_FLAT = "lite2onnx/flat"


class JoinedOutputs:
    """
    before: a -> Reshape -> y;  b, c -> Concat -> z
    after:  a, b, c -> Concat -> joined, from which the host cuts y and z
    """

    def __init__(self, graph: onnx.ModelProto) -> None:
        producers = {name: node for node in graph.graph.node for name in node.output}
        floats = [value for value in graph.graph.output if dtype_of(value) == np.float32 and all(shape_of(value))]
        self._shapes = {value.name: tuple(filter(None, shape_of(value))) for value in floats}
        # WebGPU records shaders but not copies, so an output that a view writes would never change again.
        if len(floats) == 1 and _pieces(floats[0].name, None, producers) == [floats[0].name]:
            self._shapes = {}
        self._spans: dict[str, slice] = {}
        self._size = 0
        for name, shape in self._shapes.items():
            self._spans[name] = slice(self._size, self._size + math.prod(shape))
            self._size = self._spans[name].stop
        self._pieces = [piece for name, shape in self._shapes.items() for piece in _pieces(name, shape, producers)]

    def split(self, outputs: Arrays) -> Arrays:
        """The original graph's outputs, from those of the joined one."""
        for name, span in self._spans.items():
            outputs[name] = outputs[_JOINED][span].reshape(self._shapes[name])
        return outputs

    def join(self, original: onnx.ModelProto) -> onnx.ModelProto:
        if not self._spans:
            return original
        model = deepcopy(original)
        graph = model.graph
        flat = [f"{_FLAT}_{number}" for number in range(len(self._pieces))]
        graph.initializer.append(numpy_helper.from_array(np.array([-1], np.int64), _FLAT))
        for piece, name in zip(self._pieces, flat, strict=True):
            graph.node.append(helper.make_node("Reshape", [piece, _FLAT], [name], name))
        graph.node.append(helper.make_node("Concat", flat, [_JOINED], _JOINED, axis=0))
        others = [value for value in original.graph.output if value.name not in self._spans]
        del graph.output[:]
        graph.output.extend([*others, helper.make_tensor_value_info(_JOINED, onnx.TensorProto.FLOAT, [self._size])])
        _drop_unread_nodes(graph)
        return model


def _pieces(name: str, shape: tuple[int, ...] | None, producers: Mapping[str, onnx.NodeProto]) -> list[str]:
    """The values whose elements, one after another, are those of `name`. `shape` is its own, if that is known."""
    node = producers.get(name)
    if node and node.op_type in VIEWS:
        return _pieces(node.input[0], None, producers)
    if node and node.op_type == "Concat" and shape and math.prod(shape[: node.attribute[0].i]) == 1:
        return [piece for operand in node.input for piece in _pieces(operand, None, producers)]
    return [name]


def _drop_unread_nodes(graph: onnx.GraphProto) -> None:
    """ONNX Runtime would run them."""
    read = {value.name for value in graph.output}
    for position in reversed(range(len(graph.node))):
        if read.isdisjoint(graph.node[position].output):
            del graph.node[position]
        else:
            read.update(graph.node[position].input)
