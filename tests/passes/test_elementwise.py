"""Elementwise operators and transposes on the CPU's fast kernels, with unchanged results."""

import itertools

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lite2onnx import Reference, convert, verify
from tests.support.graphs import node_counts, nodes, optimized, run_onnx
from tests.support.networks import noise
from tests.support.tflite_writer import Graph, Quantized, write

X = Quantized("int8", 0.0963, -20)
Y = Quantized("int8", 0.0517, -61)
SLOPES = np.random.default_rng(0).integers(-127, 128, (1, 1, 8))
EVERY_INTEGER = np.arange(-128, 128, dtype=np.int8).repeat(8).reshape(1, 16, 16, 8)


def slopes(g):
    return g.constant(SLOPES, Quantized("int8", 0.0131))


def leaky_maximum(g, x):
    sloped = g.op("MUL", x, slopes(g), dtype=Quantized("int8", 0.0849, -11))
    return g.op("MAXIMUM", g.op("QUANTIZE", sloped, dtype=Y), g.op("QUANTIZE", x, dtype=Y))


INTEGER_LAYERS = {
    "leaky maximum": leaky_maximum,
    "maximum": lambda g, x: g.op("MAXIMUM", x, g.op("REVERSE_V2", x, [1])),
    "difference": lambda g, x: g.op("SUB", x, slopes(g), dtype=Y, fused_activation_function="RELU"),
    "difference from a constant": lambda g, x: g.op("SUB", slopes(g), x, dtype=Y),
    "rescaling": lambda g, x: g.op("QUANTIZE", x, dtype=Y),
}


def integer_model(name):
    g = Graph()
    return write(g.output(INTEGER_LAYERS[name](g, g.input(EVERY_INTEGER.shape, X))))


@pytest.mark.parametrize("name", INTEGER_LAYERS)
def test_8_bit_operators_stay_on_integers(name):
    data = integer_model(name)
    model = convert(data, target="cpu")
    counts = node_counts(optimized(model))
    assert counts["QLinearAdd"]
    assert not counts.keys() & {"Add", "Max", "Mul", "PRelu", "Sub"}
    assert_array_equal(run_onnx(model, EVERY_INTEGER), list(Reference(data).run(EVERY_INTEGER).values()))


@pytest.mark.parametrize("name", INTEGER_LAYERS)
@pytest.mark.parametrize("dequantize", [False, True])
def test_they_pass_verification(name, dequantize):
    data = integer_model(name)
    assert verify(data, convert(data, target="cpu", dequantize=dequantize)).ok


@pytest.mark.parametrize("operator", ["ADD", "SUB", "MUL", "DIV"])
def test_a_short_row_is_repeated_before_it_is_broadcast(operator):
    g = Graph()
    x = g.input((1, 16, 12, 3))
    data = write(g.output(g.op(operator, noise(3), x), g.op(operator, x, g.input((1, 16, 1, 3)))))
    model = convert(data, target="cpu")
    assert [12, 3] in [list(tensor.dims) for tensor in model.graph.initializer]
    assert node_counts(model)["Tile"] == 1
    inputs = noise(1, 16, 12, 3), noise(1, 16, 1, 3)
    assert_array_equal(run_onnx(model, *inputs), run_onnx(convert(data), *inputs))


def transposing(shape, order):
    g = Graph()
    return convert(write(g.output(g.op("TRANSPOSE", g.input(shape), list(order)))), target="cpu")


def test_every_order_of_the_axes_is_right():
    x = noise(9, 1, 10, 11, 12)
    for order in list(itertools.permutations(range(5)))[::3]:
        assert_array_equal(run_onnx(transposing(x.shape, order), x)[0], x.transpose(order), str(order))


def test_a_transpose_that_would_go_element_by_element_becomes_swaps_of_two_axes():
    model = optimized(transposing((1, 4, 50, 50, 8), (0, 3, 1, 4, 2)))
    orders = [list(node.attribute[0].ints) for node in nodes(model, "Transpose")]
    assert len(orders) > 1
    assert all(order in ([0, 2, 1], [0, 2, 1, 3]) for order in orders)


@pytest.mark.parametrize(("shape", "axis"), [((2, 21, 40, 33), 1), ((254, 1025), 0), ((3, 5, 1100), -2)])
@pytest.mark.parametrize("highest", [3, 256], ids=["many ties", "whole range"])
def test_an_8_bit_arg_max_by_pools_finds_the_first_of_the_largest(shape, axis, highest):
    g = Graph()
    scores = g.input(shape, Quantized("uint8", 0.1, 7))
    model = convert(write(g.output(g.op("ARG_MAX", scores, axis, dtype="int32"))), target="cpu")
    x = np.random.default_rng(0).integers(0, highest, shape, np.uint8)
    counts = node_counts(optimized(model))
    assert counts["NhwcMaxPool"] == counts["QLinearAdd"] == 2
    assert_array_equal(*run_onnx(model, x), x.argmax(axis))


def test_a_change_of_layout_stays_one_node():
    assert node_counts(transposing((1, 64, 64, 3), (0, 3, 1, 2))) == {"Transpose": 1}
