"""Activations and normalisations."""

import math

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import at_least_float32, clipped, reduce
from lite2onnx.translate.registry import translates
from lite2onnx.translate.tensors import activate


@translates("RELU")
def relu(g: Builder, x: Value) -> Value:
    return activate(g, x, "RELU")


@translates("RELU6")
def relu6(g: Builder, x: Value) -> Value:
    return activate(g, x, "RELU6")


@translates("RELU_N1_TO_1")
def relu_n1_to_1(g: Builder, x: Value) -> Value:
    return activate(g, x, "RELU_N1_TO_1")


@translates("RELU_0_TO_1")
def relu_0_to_1(g: Builder, x: Value) -> Value:
    return clipped(x, 0, 1)


@translates("HARD_SWISH")
def hard_swish(g: Builder, x: Value) -> Value:
    if x.dtype == np.float64:  # HardSwish has no kernel for it
        return x * clipped(x + 3, 0, 6) / 6
    return g.map("HardSwish", x)


@translates("LOGISTIC")
def logistic(g: Builder, x: Value, *, exact_tail: bool = False) -> Value:
    """Sigmoid is right only to about 1e-7, which is all of its value below -16. A pass says where that matters."""
    if exact_tail:
        return g.map("Reciprocal", g.map("Exp", -x) + 1)
    return g.map("Sigmoid", x)


@translates("LEAKY_RELU")
def leaky_relu(g: Builder, x: Value, *, alpha: float) -> Value:
    return g.map("LeakyRelu", x, alpha=float(alpha))


@translates("PRELU")
def prelu(g: Builder, x: Value, slope: Value) -> Value:
    sizes = zip(x.shape[::-1], slope.shape[::-1], strict=False)
    if slope.rank > x.rank or any(size == 1 != other for size, other in sizes):
        # ONNX's PRelu broadcasts the slope only.
        return g.map("Relu", x) + g.map("Min", x, 0) * slope
    return g.map("PRelu", x, slope)


@translates("GELU")
def gelu(g: Builder, x: Value, *, approximate: bool) -> Value:
    if approximate:
        return x * 0.5 * (g.map("Tanh", (x + x * x * x * 0.044715) * math.sqrt(2 / math.pi)) + 1)
    return x * 0.5 * (g.map("Erf", x / math.sqrt(2)) + 1)


@translates("SOFTMAX")
def softmax(g: Builder, x: Value, *, beta: float) -> Value:
    x = x if beta == 1 else x * beta
    return g.emit("Softmax", x.as_stored, axis=x.axis(-1), order=x.order)


@translates("LOG_SOFTMAX")
def log_softmax(g: Builder, x: Value) -> Value:
    return g.emit("LogSoftmax", x.as_stored, axis=x.axis(-1), order=x.order)


@translates("L2_NORMALIZATION")
def l2_normalization(g: Builder, x: Value) -> Value:
    x = at_least_float32(g, x)
    return x / g.map("Max", reduce(g, "ReduceL2", x, [-1], keep_dims=True), 1e-6)


@translates("LOCAL_RESPONSE_NORMALIZATION")
def local_response_normalization(g: Builder, x: Value, *, radius: int, bias: float, alpha: float, beta: float) -> Value:
    # Not ONNX's LRN, whose kernel refuses an alpha or beta of zero or less.
    if radius < 0:
        raise Malformed(f"its radius is {radius}")
    size = 2 * radius + 1
    x = at_least_float32(g, x)
    squares = g.reshape(x * x, [-1, 1, x.dim(-1)])
    mean = g.emit("AveragePool", squares, kernel_shape=[size], pads=[radius, radius], count_include_pad=1)
    return x * g.map("Pow", g.reshape(mean, x.dims()) * (alpha * size) + bias, -beta)
