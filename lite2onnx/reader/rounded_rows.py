"""A FULLY_CONNECTED whose weights give their `block_shape` rounds each row of its float input to 8 bits.

LiteRT has one kernel for that form, so the rounding is part of its result. For other quantized weights its kernels
round differently from each other, and the input stays as it is.

before: FULLY_CONNECTED(x, weights)
after:  FULLY_CONNECTED(round(x / step) * step, weights), with a step for each row
"""

from dataclasses import replace
from typing import Any

import numpy as np

from lite2onnx.model import ACTIVATION, Op, Subgraph, Tensor
from lite2onnx.model.editor import Editor

_LEAST_RANGE = 1e-30
"""So that a row of zeros is not divided by zero."""


def with_rounded_rows(graph: Subgraph) -> Subgraph:
    if not any(tensor.quantization and tensor.quantization.block_shape for tensor in graph.tensors):
        return graph
    editor = _RowEditor(graph)
    for op in graph.ops:
        editor.position = op.position
        editor.ops.append(editor.with_rounded_input(op))
    return editor.result()


class _RowEditor(Editor):
    def with_rounded_input(self, op: Op) -> Op:
        x, weights = op.operand(0), op.operand(1)
        if op.name != "FULLY_CONNECTED" or op.is_custom or x is None or weights is None:
            return op
        quantization = self.tensors[weights].quantization
        if self.tensors[x].dtype != np.float32 or quantization is None or len(quantization.block_shape) != 2:
            return op
        depth = self.tensors[weights].default_shape[1]
        if not op.options["keep_num_dims"]:
            x = self._then("RESHAPE", x, self.integers([-1, depth]), new_shape=())
        rounded = self._asymmetric(x) if op.options["asymmetric_quantize_inputs"] else self._symmetric(x)
        return replace(op, inputs=(rounded, *op.inputs[1:]))

    def _symmetric(self, x: int) -> int:
        """The largest magnitude becomes 127."""
        largest = self._of_rows("REDUCE_MAX", self._then("ABS", x))
        step = self._step(largest, 127)
        return self._binary("MUL", self._nearest(self._binary("DIV", x, step)), step)

    def _asymmetric(self, x: int) -> int:
        """The row's range, with zero in it, becomes -128 to 127."""
        low = self._then("MINIMUM", self._of_rows("REDUCE_MIN", x), self._number(0))
        high = self._then("MAXIMUM", self._of_rows("REDUCE_MAX", x), self._number(0))
        step = self._step(self._binary("SUB", high, low), 255)
        zero_point = self._nearest(self._binary("SUB", self._number(-128), self._binary("DIV", low, step)))
        stored = self._nearest(self._binary("ADD", self._binary("DIV", x, step), zero_point))
        stored = self._then("MINIMUM", self._then("MAXIMUM", stored, self._number(-128)), self._number(127))
        return self._binary("MUL", self._binary("SUB", stored, zero_point), step)

    def _step(self, extent: int, steps: int) -> int:
        return self._binary("DIV", self._then("MAXIMUM", extent, self._number(_LEAST_RANGE)), self._number(steps))

    def _nearest(self, x: int) -> int:
        """A half goes away from zero, where ROUND takes it to the even number."""
        magnitude = self._then("FLOOR", self._binary("ADD", self._then("ABS", x), self._number(0.5)))
        return self._binary("MUL", magnitude, self._then("SIGN", x))

    def _of_rows(self, reduction: str, x: int) -> int:
        return self._then(reduction, x, self.integers([-1]), keep_dims=True)

    def _binary(self, name: str, a: int, b: int) -> int:
        return self._then(name, a, b, **{ACTIVATION: "NONE"})

    def _number(self, value: float) -> int:
        return self.constant(value, np.float32)

    def _then(self, name: str, *operands: int, **options: Any) -> int:
        return self.add(name, operands, self.new(Tensor("", np.dtype(np.float32), (), type_name="FLOAT32")), **options)
