"""Small models whose plain graphs some runtime refuses or gets wrong: one for each rule of the portable target."""

import math

import numpy as np

from tests.support.networks import conv, noise, quantized_network
from tests.support.tflite_writer import Graph, write

PITFALLS = {"quantized": lambda: quantized_network(blocks=2, width=8)}


def pitfall(build):
    """`build` takes a graph and returns its outputs."""

    def model():
        g = Graph()
        outputs = build(g)
        return write(g.output(*outputs) if isinstance(outputs, tuple) else g.output(outputs))

    PITFALLS[build.__name__] = model
    return build


def integers(g, shape):
    """Of both signs, from a float input."""
    return g.op("CAST", g.op("MUL", g.input(shape), 20.0), dtype="int32")


def floats(g, x):
    return g.op("CAST", x, dtype="float32")


@pitfall
def truncation(g):
    return floats(g, integers(g, (4, 5)))


@pitfall
def logic(g):
    x = g.input((4, 5))
    low, high = (g.op("LESS", x, limit, dtype="bool") for limit in (0.3, 0.6))
    between = g.op("LOGICAL_AND", high, g.op("LOGICAL_NOT", low))
    return floats(g, g.op("EQUAL", g.op("LOGICAL_OR", between, low), between))


@pitfall
def vectors(g):
    row = g.op("RESHAPE", g.input((2, 3)), [6])
    row = g.op("LOGISTIC", g.op("RELU6", g.op("MUL", row, 3.0)))
    return g.op("POW", g.op("EXP", g.input((6, 6))), row)


@pitfall
def scalar_index(g):
    x = g.input((4, 3))
    return g.op("ADD", g.op("MUL", g.op("GATHER", x, 1, axis=1), 7.0), g.op("GATHER", x, 2, axis=1))


@pitfall
def spelled_out_gelu(g):
    x = g.op("FULLY_CONNECTED", g.input((3, 4)), noise(5, 4), None)
    cubic = g.op("ADD", x, g.op("MUL", g.op("MUL", g.op("MUL", x, x), x), 0.044715))
    gate = g.op("ADD", g.op("TANH", g.op("MUL", cubic, math.sqrt(2 / math.pi))), 1.0)
    return g.op("MUL", x, g.op("MUL", gate, 0.5))


@pitfall
def broadcast_after_convolution(g):
    return g.op("ADD", conv(g, g.input((2, 7, 8, 3)), 3, 3), conv(g, g.input((2, 1, 1, 3)), 3, 3))


@pitfall
def integer_division(g):
    x = integers(g, (4, 6))
    divisors = np.tile(np.int32([3, -3, 2, -2, 5, 7]), (4, 1))
    return floats(g, g.op("DIV", x, divisors)), floats(g, g.op("FLOOR_DIV", x, divisors))


@pitfall
def integer_clamp(g):
    return floats(g, g.op("ADD", integers(g, (4, 5)), -3, fused_activation_function="RELU6"))


@pitfall
def computed_bias(g):
    return g.op("FULLY_CONNECTED", g.input((2, 8)), g.input((5, 8)), g.input((5,)))


@pitfall
def local_response(g):
    return g.op("LOCAL_RESPONSE_NORMALIZATION", g.input((1, 3, 4, 6)), radius=2, bias=1.5, alpha=0.9, beta=0.5)


@pitfall
def many_axes(g):
    x = g.input((2, 3, 4, 5))
    return g.op("MEAN", x, [1, 2, 3], keep_dims=True), g.op("REDUCE_MAX", x, [0, 1, 3])


@pitfall
def all_axes(g):
    x = g.input((3, 4))
    return g.op("SUB", x, g.op("REDUCE_MAX", x, [0, 1]))


@pitfall
def bias_after_reduction(g):
    return g.op("ADD", g.op("SUM", g.op("MUL", g.input((2, 4, 3)), noise(4, 3)), [2]), noise(4))


@pitfall
def slope_for_each_element(g):
    return g.op("PRELU", conv(g, g.input((1, 4, 5, 3)), 3, 3), noise(4, 5, 3))


@pitfall
def backwards(g):
    return g.op("REVERSE_V2", g.input((2, 5, 3)), [1])


@pitfall
def mirrored_channels(g):
    return g.op("MIRROR_PAD", g.input((2, 5, 4)), [[0, 0], [2, 1], [1, 2]], mode="REFLECT")


@pitfall
def computed_fill(g):
    x = g.input((2, 3))
    return g.op("PADV2", x, [[1, 0], [0, 2]], g.op("REDUCE_MAX", x, [0, 1]))


@pitfall
def unlikely_classes(g):
    return g.op("LOG_SOFTMAX", g.op("MUL", g.input((3, 11)), 300.0))


@pitfall
def gather_by_pairs(g):
    pairs = g.op("CAST", g.op("MUL", g.op("LOGISTIC", g.input((4, 2))), 2.9), dtype="int32")
    return g.op("GATHER_ND", g.input((3, 5, 2)), pairs, dtype="float32")


@pitfall
def bilinear_sampling(g):
    matrix = g.op("ADD", g.op("MUL", g.input((1, 4, 4)), 0.2), np.eye(4, dtype=np.float32))
    image = g.input((1, 6, 7, 2))
    return g.op("TransformTensorBilinear", image, matrix, op_version=2, output_height=4, output_width=5)


@pitfall
def state(g):
    x = g.input((1, 3))
    return g.op("RNN", x, noise(4, 3), noise(4, 4), noise(4), g.variable((1, 4)), fused_activation_function="TANH")
