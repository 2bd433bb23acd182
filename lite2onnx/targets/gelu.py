"""The tanh form of GELU, however a model spells it, in the one form that has a fast kernel."""

import math

import numpy as np

from lite2onnx.model import Op
from lite2onnx.model.editor import Editor
from lite2onnx.model.operators import ELEMENTWISE, declare
from lite2onnx.passes.patterns import Pattern, ResultOf, Wildcard, match
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.registry import translates

_X = Wildcard(lambda tensor: tensor.dtype == np.float32)
_GELU_CUBIC = 0.044715
_GELU_SLOPE = math.sqrt(2 / math.pi)


def _tanh_gelu() -> Pattern:
    square = _X * _X | ResultOf("SQUARE", _X) | ResultOf("POW", _X, 2)
    cubic = (square * _X | ResultOf("POW", _X, 3)) * _GELU_CUBIC | _X * _GELU_CUBIC * _X * _X
    quadratic = square * _GELU_CUBIC | _X * _GELU_CUBIC * _X
    argument = (_X + cubic) * _GELU_SLOPE | _X * _GELU_SLOPE * (quadratic + 1)
    gate = ResultOf("TANH", argument) + 1
    return ResultOf("GELU", _X, approximate=True) | _X * (gate * 0.5) | _X * 0.5 * gate | _X * gate * 0.5


_TANH_GELU = _tanh_gelu()


@Editor.rewrites("GELU", "MUL")
def fuse_gelu(editor: Editor, op: Op) -> bool:
    """
    before: x * 0.5 * (1 + TANH(0.798 * (x + 0.044715 * x * x * x))), or GELU(x, approximate)
    after:  INTERNAL_TANH_GELU(x)
    """
    y = op.outputs[0]
    found = match(editor, _TANH_GELU, y)
    if not found or editor.shape(found[_X]) != editor.shape(y):
        return False
    editor.add("INTERNAL_TANH_GELU", (found[_X],), y)
    return True


declare("INTERNAL_TANH_GELU", ELEMENTWISE)


@translates("INTERNAL_TANH_GELU", internal=True)
def tanh_gelu(g: Builder, x: Value) -> Value:
    """Opset 17 has no Gelu, so it is spelled in just the way that ONNX Runtime's optimizer recognises."""
    argument = (x + g.map("Pow", x, 3) * _GELU_CUBIC) * _GELU_SLOPE
    return x * 0.5 * (g.map("Tanh", argument) + 1)
