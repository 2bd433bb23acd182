"""A tensor as a sum of products with constant matrices, however the file splits, slices and orders that sum."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from lite2onnx.model import Array, Op
from lite2onnx.model.editor import Editor


@dataclass(frozen=True)
class Affine:
    """sum(x @ matrix.T for x, matrix in matrices.items()) + bias, for tensors x of [batch, features]."""

    matrices: dict[int, Array]
    bias: Array

    @property
    def width(self) -> int:
        return len(self.bias)

    def columns(self, chosen: slice) -> Affine:
        return Affine({x: matrix[chosen] for x, matrix in self.matrices.items()}, self.bias[chosen])

    def shifted(self, offset: Array | float) -> Affine:
        return Affine(self.matrices, self.bias + offset)

    def __add__(self, other: Affine) -> Affine:
        sums = {x: self.matrices.get(x, 0) + matrix for x, matrix in other.matrices.items()}
        return Affine(self.matrices | sums, self.bias + other.bias)


def affine_tensors(editor: Editor) -> dict[int, Affine]:
    """Each tensor that is affine in the operands of FULLY_CONNECTED operators."""
    known: dict[int, Affine] = {}
    for op in editor.graph.ops:
        if not op.is_custom and op.activation == "NONE":
            known.update(zip(op.outputs, _results(editor, op, known), strict=False))
    return known


def _results(editor: Editor, op: Op, known: dict[int, Affine]) -> list[Affine]:
    match op.name, op.operands:
        case "FULLY_CONNECTED", (x, weights, *_):
            return _product(editor, op, x, weights)
        case "ADD", (a, b) if a in known and b in known:
            return [known[a] + known[b]] if known[a].width == known[b].width else []
        case "ADD", (a, b) if a in known:
            return _with_bias(editor, known[a], b)
        case "ADD", (a, b) if b in known:
            return _with_bias(editor, known[b], a)
        case "SPLIT", (axis, x) if x in known and _ints(editor, axis) in ([1], [-1]):
            return _equal_parts(known[x], len(op.outputs))
        case "STRIDED_SLICE", (x, begin, end, strides) if x in known and _ints(editor, strides) == [1, 1]:
            chosen = _sliced_columns(op, _ints(editor, begin), _ints(editor, end), editor.shape(x)[:1])
            return [known[x].columns(chosen)] if chosen else []
    return []


def _product(editor: Editor, op: Op, x: int, weights: int) -> list[Affine]:
    matrix = editor.real_values(weights)
    if matrix is None or matrix.ndim != 2 or editor.shape(x)[1:] not in (matrix.shape[1:], (None,)):
        return []
    if op.options["weights_format"] != "DEFAULT" or editor.tensors[x].dtype != np.float32:
        return []
    product = Affine({x: matrix}, np.zeros(len(matrix), np.float32))
    bias = op.operand(2)
    return [product] if bias is None else _with_bias(editor, product, bias)


def _with_bias(editor: Editor, x: Affine, index: int) -> list[Affine]:
    bias = editor.real_values(index)
    if bias is None or bias.shape not in ((), (1,), (x.width,), (1, x.width)):
        return []
    return [x.shifted(bias.ravel())]


def _equal_parts(x: Affine, count: int) -> list[Affine]:
    if not count or not x.width or x.width % count:
        return []
    size = x.width // count
    return [x.columns(slice(start, start + size)) for start in range(0, x.width, size)]


def _sliced_columns(op: Op, begin: list[int], end: list[int], batch: tuple[int | None, ...]) -> slice | None:
    """The `a:b` of x[:, a:b]."""
    if len(begin) != 2 or len(end) != 2 or not op.explicit <= {"begin_mask", "end_mask"}:
        return None
    rows, columns = (
        slice(
            None if op.options["begin_mask"] >> axis & 1 else begin[axis],
            None if op.options["end_mask"] >> axis & 1 else end[axis],
        )
        for axis in (0, 1)
    )
    return columns if not rows.start and rows.stop in (None, *batch) else None


def _ints(editor: Editor, index: int) -> list[int]:
    values = editor.values(index)
    return [] if values is None or values.dtype.kind != "i" else list(values.ravel().tolist())
