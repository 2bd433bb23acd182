"""Computed tensors of bfloat16, or of 4 or 2 bits. They are held in wider types, and operators keep them narrow.

before: op -> bfloat16 y                  op -> int4 y
after:  op -> float32 -> CAST -> y        op -> int8 -> MAXIMUM(-8) -> MINIMUM(7) -> y

The translator and the reference both start from the result, so tests hold it to LiteRT.
"""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Op, Subgraph, Tensor
from lite2onnx.model.editor import Editor

_RANGES = {"INT2": (-2, 1), "INT4": (-8, 7), "UINT4": (0, 15)}


def with_narrowing(graph: Subgraph) -> Subgraph:
    narrow = {index for index, tensor in enumerate(graph.tensors) if _is_narrow(tensor)}
    if not narrow:
        return graph
    editor = _NarrowingEditor(graph)
    for index in narrow:
        if problem := _problem(graph.tensors[index]):
            editor.change(index, unsupported=problem)
    narrow = {index for index in narrow if not editor.tensors[index].unsupported}

    # Signatures name an input by its index, so it is the readers that get a new tensor.
    narrowed = {index: editor.narrow_input(index) for index in graph.inputs if index in narrow}
    for op in graph.ops:
        inputs = tuple(index if index is None else narrowed.get(index, index) for index in op.inputs)
        editor.add_narrowing(replace(op, inputs=inputs), narrow)
    return editor.result()


def _is_narrow(tensor: Tensor) -> bool:
    return tensor.data is None and (tensor.type_name == "BFLOAT16" or tensor.type_name in _RANGES)


def _problem(tensor: Tensor) -> str:
    if tensor.is_variable:
        return f"a variable of type {tensor.type_name}"
    if tensor.type_name in _RANGES and not (tensor.quantization and tensor.quantization.per_tensor):
        return f"a computed tensor of type {tensor.type_name} that does not have one scale"
    return ""


class _NarrowingEditor(Editor):
    def narrow_input(self, index: int) -> int:
        narrowed = self.new(self.tensors[index])
        self._narrow(index, narrowed)
        return narrowed

    def add_narrowing(self, op: Op, narrow: set[int]) -> None:
        self.position = op.position
        if op.name == "CAST" and all(self.tensors[index].type_name == "BFLOAT16" for index in op.outputs):
            self.ops.append(op)
            return
        wide = {index: self._widened(index) for index in op.outputs if index in narrow}
        self.ops.append(replace(op, outputs=tuple(wide.get(index, index) for index in op.outputs)))
        for index, wide_index in wide.items():
            self._narrow(wide_index, index)

    def _widened(self, index: int) -> int:
        tensor = self.tensors[index]
        return self.new(replace(tensor, type_name=tensor.dtype.name.upper()))

    def _narrow(self, wide: int, result: int) -> None:
        tensor = self.tensors[result]
        if tensor.type_name == "BFLOAT16":
            self.cast(wide, result)
            return
        low, high = (self._bound(value, tensor) for value in _RANGES[tensor.type_name])
        self.add("MINIMUM", [self.add("MAXIMUM", [wide, low], self._widened(result)), high], result)

    def _bound(self, value: int, like: Tensor) -> int:
        constant = Tensor.constant(np.array(value, like.dtype), like.quantization)
        return self.new(replace(constant, type_name=like.dtype.name.upper()))
