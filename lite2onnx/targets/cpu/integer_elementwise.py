"""8-bit operators that ONNX Runtime would compute in float, as sums and products, which it has integer kernels for."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Op, Tensor
from lite2onnx.model.editor import Editor
from lite2onnx.model.operators import ELEMENTWISE, declare
from lite2onnx.translate.builder import Builder, Value, qdq
from lite2onnx.translate.builder.qtype import QuantizedType
from lite2onnx.translate.registry import translates


@Editor.rewrites("MAXIMUM")
def maximum_on_integers(editor: Editor, op: Op) -> bool:
    """
    before: MAXIMUM(a, QUANTIZE(b))
    after:  INTERNAL_INTEGER_MAXIMUM(a, b)

    An 8-bit PRELU that was written as MAXIMUM(x, a x) has such a QUANTIZE on each side.
    """
    y = op.outputs[0]
    if not all(_is_8_bit(editor, index) and editor.same_meaning(index, y) for index in (*op.operands, y)):
        return False
    a, b = sorted(op.operands, key=lambda index: _is_rescaled(editor, index))
    if _is_rescaled(editor, b):
        b = editor.producers[b].operands[0]
    editor.add("INTERNAL_INTEGER_MAXIMUM", (a, b), y)
    return True


@Editor.rewrites("QUANTIZE")
def rescale_by_adding_zero(editor: Editor, op: Op) -> bool:
    """
    before: QUANTIZE(8-bit x)
    after:  ADD(x, 0)
    """
    x = op.operands[0]
    y = op.outputs[0]
    if not _is_rescaled(editor, y):
        return False
    tensor = editor.tensors[x]
    assert tensor.quantization is not None
    zero = np.array(tensor.quantization.zero_point.item(), tensor.dtype)
    constant = editor.copy(x, ())
    editor.tensors[constant] = replace(editor.tensors[constant], data=zero, default_shape=())
    editor.add("ADD", (x, constant), y)
    return True


@Editor.rewrites("SUB")
def subtract_on_integers(editor: Editor, op: Op) -> bool:
    """
    before: SUB(a, b)
    after:  INTERNAL_INTEGER_SUB(a, b)
    """
    if not all(_is_8_bit_with_one_scale(editor.tensors[index]) for index in (*op.operands, *op.outputs)):
        return False
    editor.ops.append(replace(op, name="INTERNAL_INTEGER_SUB"))
    return True


def _is_8_bit_with_one_scale(tensor: Tensor) -> bool:
    return tensor.dtype.itemsize == 1 and tensor.quantization is not None and tensor.quantization.per_tensor


def _is_8_bit(editor: Editor, index: int) -> bool:
    tensor = editor.tensors[index]
    return tensor.data is None and _is_8_bit_with_one_scale(tensor)


def _is_rescaled(editor: Editor, index: int) -> bool:
    """Whether a QUANTIZE computes it from 8 bits of the same type, and another scale or zero point."""
    op = editor.producers.get(index)
    if op is None or op.name != "QUANTIZE" or not _is_8_bit(editor, index):
        return False
    x = op.operands[0]
    has_same_type = editor.tensors[x].dtype == editor.tensors[index].dtype
    return _is_8_bit(editor, x) and has_same_type and not editor.same_meaning(x, index)


declare("INTERNAL_INTEGER_SUB", ELEMENTWISE)
declare("INTERNAL_INTEGER_MAXIMUM", ELEMENTWISE)


@translates("INTERNAL_INTEGER_SUB", internal=True)
def subtract(g: Builder, a: Value, b: Value) -> Value:
    """Only Add has an integer kernel, but that takes a negative scale."""
    if b.qtype is None:
        return a - b
    (scale,) = b.qtype.scale
    return a + replace(b, qtype=replace(b.qtype, scale=(-scale,)))


@translates("INTERNAL_INTEGER_MAXIMUM", internal=True)
def maximum(g: Builder, a: Value, b: Value) -> Value:
    """a + max(b - a, 0), where `a` has the result's scale. The inner maximum is the saturation of uint8."""
    if a.qtype is None:
        return g.map("Max", a, b)
    (scale,) = a.qtype.scale
    excess = qdq.quantize(g, subtract(g, b, a), QuantizedType(np.dtype(np.uint8), (scale,), (0,)))
    return a + excess
