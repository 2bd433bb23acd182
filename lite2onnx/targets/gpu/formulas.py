"""Formulas along the last axis that every GPU provider has one kernel for."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Op
from lite2onnx.model.editor import Editor
from lite2onnx.passes.patterns import ResultOf, Wildcard, match

_X = Wildcard(lambda tensor: tensor.dtype == np.float32 and bool(tensor.shape) and bool(tensor.shape[-1]))
_EXPONENTIALS = ResultOf("EXP", _X - ResultOf("REDUCE_MAX", _X, -1, keep_dims=True))
_SOFTMAX = _EXPONENTIALS / ResultOf("SUM", _EXPONENTIALS, -1, keep_dims=True)


@Editor.rewrites("DIV")
def fuse_softmax(editor: Editor, op: Op) -> bool:
    """
    before: e / SUM(e), where e is EXP(x - REDUCE_MAX(x)), along the last axis
    after:  SOFTMAX(x)

    Keras 2 spells it so for a tensor of more than two axes.
    """
    found = match(editor, _SOFTMAX, op.outputs[0])
    if found:
        editor.add("SOFTMAX", (found[_X],), op.outputs[0], beta=1.0)
    return bool(found)


@Editor.rewrites("INTERNAL_LAYER_NORM")
def centre_before_layer_norm(editor: Editor, op: Op) -> bool:
    """
    before: INTERNAL_LAYER_NORM(x)
    after:  INTERNAL_LAYER_NORM(x - MEAN(x))

    WebGPU takes the variance as mean(x * x) - mean(x)^2. That loses a row far from zero, and makes NaN of an even one.
    """
    x = op.operands[0]
    shape = editor.shape(x)
    mean = editor.add("MEAN", (x, editor.integers([-1])), editor.copy(x, (*shape[:-1], 1)), keep_dims=True)
    centred = editor.add("SUB", (x, mean), editor.copy(x, shape))
    editor.ops.append(replace(op, inputs=(centred, *op.inputs[1:])))
    return True
