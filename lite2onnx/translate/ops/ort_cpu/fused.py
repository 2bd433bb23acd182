"""Formulas that ONNX Runtime has one kernel for.

Where opset 17 has no such operator, they are spelled in just the way that its optimizer recognises, so that the file
stays standard ONNX.
"""

import math

from lite2onnx.model.operators import ELEMENTWISE, Facts, declare
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import reduce
from lite2onnx.translate.registry import translates

declare("INTERNAL_LAYER_NORM", Facts("rows", least_rank=2, work="results"))
declare("INTERNAL_RMS_NORM", Facts("rows", least_rank=2, work="results"))
declare("INTERNAL_TANH_GELU", ELEMENTWISE)
declare("INTERNAL_HARD_SIGMOID", ELEMENTWISE)


@translates("INTERNAL_LAYER_NORM", internal=True)
def layer_norm(g: Builder, x: Value, gamma: Value, beta: Value | None = None, *, epsilon: float) -> Value:
    beta = None if beta is None else g.reshape(beta, [-1])
    if g.target.opset >= 17:
        return g.emit("LayerNormalization", x, g.reshape(gamma, [-1]), beta, axis=-1, epsilon=epsilon)
    x = g.view(x)
    y = rms_norm(g, x - reduce(g, "ReduceMean", x, [-1], keep_dims=True), gamma, epsilon=epsilon)
    return y if beta is None else y + beta


@translates("INTERNAL_RMS_NORM", internal=True)
def rms_norm(g: Builder, x: Value, gamma: Value, *, epsilon: float) -> Value:
    x = g.view(x)
    mean_square = g.emit("ReduceMean", g.map("Pow", x, 2), axes=[-1])
    normal = g.map("Div", x, g.map("Sqrt", mean_square + epsilon))
    return normal * g.reshape(gamma, [-1])


@translates("INTERNAL_TANH_GELU", internal=True)
def tanh_gelu(g: Builder, x: Value) -> Value:
    argument = (x + g.map("Pow", x, 3) * 0.044715) * math.sqrt(2 / math.pi)
    return x * 0.5 * (g.map("Tanh", argument) + 1)


@translates("INTERNAL_HARD_SIGMOID", internal=True)
def hard_sigmoid(g: Builder, x: Value, *, slope: float) -> Value:
    """x times the slope, clamped to [0, 1]."""
    return g.map("HardSigmoid", x, alpha=slope, beta=0.0)
