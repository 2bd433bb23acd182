"""Models with state, and the names that it gets.

Except in a portable graph, a name ends in the count of the values that were named before it. So the toy models put the
usual layers in front of their variables, where any change to a pass, a rule or a translator of those layers shows.
"""

import json
import warnings

import numpy as np

import lite2onnx
from tests.support.networks import POOL, conv, depthwise, noise, quantized_conv
from tests.support.tflite_writer import Graph, Quantized, write

CONVERSIONS = {
    "plain": {},
    "cpu": {"target": "cpu"},
    "gpu": {"target": "gpu"},
    "portable": {"target": "portable"},
    "dequantized": {"dequantize": True, "io": "float"},
    "float16": {"precision": "float16", "target": "gpu"},
    "compact": {"compact": True, "opset": 13},
}
_WIDTH = 16


def names_of(model):
    return {name: state_names(model, **options) for name, options in CONVERSIONS.items()}


def state_names(model, **options):
    """The state's inputs, in order. Each one's output has "_next" added."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lite2onnx.VerificationWarning)
        converted = lite2onnx.convert(model, **options)
    (listed,) = (entry.value for entry in converted.metadata_props if entry.key == "lite2onnx.state")
    pairs = json.loads(listed)
    inputs = [pair["input"] for pair in pairs]
    assert [x.name for x in converted.graph.input[-len(pairs) :]] == inputs
    assert [y.name for y in converted.graph.output[-len(pairs) :]] == [pair["output"] for pair in pairs]
    assert [pair["output"] for pair in pairs] == [f"{name}_next" for name in inputs]
    return inputs


def toys():
    return {each.__name__: each() for each in (stacked, after_dense_layers, after_convolutions, after_quantized_layers)}


def stacked():
    g = Graph()
    x = _lstm(g, _lstm(g, g.input((1, 3, _WIDTH))))
    x = g.op("RESHAPE", x, [3, _WIDTH])
    x = g.op("SVDF", x, noise(_WIDTH, _WIDTH), noise(_WIDTH, 4), noise(_WIDTH), g.variable((3, 4 * _WIDTH)), rank=1)
    return write(g.output(_rnn(g, x, 3)))


def after_dense_layers():
    g = Graph()
    x = g.op("GATHER", noise(9, _WIDTH), g.input((2,), "int32"), dtype="float32")
    x = g.op("FULLY_CONNECTED", x, noise(_WIDTH, _WIDTH), noise(_WIDTH), fused_activation_function="RELU")
    x = g.op("ADD", g.op("MUL", x, noise(_WIDTH)), noise(_WIDTH, seed=1))
    x = g.op("SUB", x, g.op("MEAN", x, [1], keep_dims=True))
    x = g.op("MUL", g.op("TANH", x), g.op("LOGISTIC", x))
    return write(g.output(_rnn(g, g.op("SOFTMAX", x, beta=1.0), 2)))


def after_convolutions():
    g = Graph()
    x = conv(g, g.input((1, 8, 8, 3)), 3, _WIDTH, stride=2, fused_activation_function="RELU6")
    y = conv(g, g.op("HARD_SWISH", depthwise(g, x, _WIDTH)), _WIDTH, _WIDTH, size=1)
    x = g.op("MAX_POOL_2D", g.op("ADD", x, y), **POOL)
    return write(g.output(_rnn(g, g.op("MEAN", x, [1, 2]), 1)))


def after_quantized_layers():
    g = Graph()
    x = quantized_conv(g, g.input((1, 4, 4, 3), Quantized("int8", 1 / 64, 5)), 3, _WIDTH, size=3, stride=2)
    x = g.op("AVERAGE_POOL_2D", quantized_conv(g, x, _WIDTH, _WIDTH, size=3, is_depthwise=True), **POOL)
    x = g.op("DEQUANTIZE", g.op("RESHAPE", x, [1, _WIDTH]), dtype="float32")
    return write(g.output(_rnn(g, x, 1)))


def _rnn(g, x, rows):
    weights = noise(_WIDTH, _WIDTH, seed=2), noise(_WIDTH, _WIDTH, seed=3), np.zeros(_WIDTH, np.float32)
    return g.op("RNN", x, *weights, g.variable((rows, _WIDTH)), fused_activation_function="TANH")


def _lstm(g, x):
    weights = [noise(_WIDTH, _WIDTH, seed=len(g.tensors) + gate) for gate in range(8)]
    biases = [noise(_WIDTH, seed=len(g.tensors) + gate) for gate in range(4)]
    state = g.variable((1, _WIDTH)), g.variable((1, _WIDTH))
    operands = *weights, None, None, None, *biases, None, None, *state
    return g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", x, *operands, fused_activation_function="TANH")
