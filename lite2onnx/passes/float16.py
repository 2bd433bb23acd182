"""`precision="float16"`: half the memory traffic, for the operators that can bear it."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Array, Op, Subgraph
from lite2onnx.model.constants import Weights
from lite2onnx.model.editor import Editor
from lite2onnx.model.interface import without_dead_ops
from lite2onnx.model.operators import facts

_HALF = np.dtype(np.float16)


def in_float16(graph: Subgraph) -> Subgraph:
    """
    before: SOFTMAX(RELU(CONV_2D(x, weights)))
    after:  SOFTMAX(CAST(RELU(CONV_2D(CAST(x, float16), float16 weights)), float32))

    Operators on constants must have been folded.
    """
    editor = _HalvingEditor(graph)
    for op in graph.ops:
        editor.position = op.position
        if editor.suits(op):
            editor.add_in_half(op)
        else:
            editor.ops.append(replace(op, inputs=tuple(editor.singles.get(index, index) for index in op.inputs)))
    return without_dead_ops(editor.result(outputs=tuple(editor.singles.get(index, index) for index in graph.outputs)))


class _HalvingEditor(Editor):
    def __init__(self, graph: Subgraph) -> None:
        super().__init__(graph)
        self._halves: dict[int, int] = {}
        """The float16 form of each float32 tensor that has one. A computed result keeps its index."""
        self.singles: dict[int | None, int] = {}
        """The float32 copy of each result that is computed in float16."""

    def suits(self, op: Op) -> bool:
        declared = self.graph.tensors
        real = [index for index in op.operands if declared[index].is_real]
        computed = [index for index in real if declared[index].data is None]
        if any(declared[index].dtype != np.float32 for index in (*computed, *op.outputs)):
            return False
        if not all(_fits(Weights(declared[index]).real(np.float32)) for index in real if index not in computed):
            return False
        is_square = op.name == "MUL" and len(set(op.operands)) == 1
        if facts(op.name).float16 == "follows" and not is_square:
            return all(index in self.singles for index in computed)
        return facts(op.name).float16 == "always"

    def add_in_half(self, op: Op) -> None:
        self.ops.append(replace(op, inputs=tuple(None if index is None else self._half(index) for index in op.inputs)))
        for index in op.outputs:
            self._halves[index] = self.change(index, dtype=_HALF, type_name="FLOAT16")
            self.singles[index] = self.cast(index, self.retyped(index, np.float32))

    def _half(self, index: int) -> int:
        tensor = self.graph.tensors[index]
        if not tensor.is_real:
            return index
        if tensor.is_variable or index not in self._halves:  # a variable may have changed since
            half = self._halves[index] = self.retyped(index, np.float16)
            if tensor.data is None:
                self.cast(index, half)
            else:
                self.change(half, data=Weights(tensor).real(np.float32).astype(_HALF))
        return self._halves[index]


def _fits(values: Array) -> bool:
    """A constant is too large for float16, or so small as a whole that it would lose its digits."""
    largest = np.abs(values[np.isfinite(values)]).max(initial=0)
    return bool(largest == 0 or np.finfo(_HALF).smallest_normal <= largest <= np.finfo(_HALF).max)
