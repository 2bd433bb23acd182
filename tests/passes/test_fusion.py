"""Norms and activations, in each way that converters spell them, become one node in ONNX Runtime's own graph."""

import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lite2onnx import convert, verify
from tests.support.graphs import node_counts, optimized, run_onnx
from tests.support.litert import run_litert
from tests.support.networks import conv, noise
from tests.support.tflite_writer import Graph, write

SHAPE = (2, 6, 6)
"""Square, so that a statistic along the wrong axis would still broadcast."""
GAMMA = noise(6)
BETA = noise(6, seed=1)


def mean(g, x, axis=-1):
    return g.op("MEAN", x, [axis], keep_dims=True)


def summed_mean(g, x, factor=1 / 6):
    return g.op("MUL", g.op("SUM", x, [2]), factor)


def column(g, x):
    return g.op("RESHAPE", x, [2, 6, 1])


def inverse_root(g, x):
    return g.op("RSQRT", g.op("ADD", x, 1e-2))


def keras_layer_norm(g, x, axis=-1, gamma=GAMMA):
    centre = mean(g, x, axis)
    factor = g.op("MUL", inverse_root(g, mean(g, g.op("SQUARED_DIFFERENCE", x, centre), axis)), gamma)
    return g.op("ADD", g.op("MUL", x, factor), g.op("SUB", BETA, g.op("MUL", centre, factor)))


def torch_layer_norm(g, x):
    centred = g.op("SUB", x, column(g, summed_mean(g, x)))
    inverse = column(g, inverse_root(g, summed_mean(g, g.op("MUL", centred, centred))))
    return g.op("ADD", g.op("MUL", g.op("MUL", centred, inverse), GAMMA), BETA)


def flax_layer_norm(g, x):
    centre = mean(g, x)
    variance = g.op("MAXIMUM", 0.0, g.op("SUB", mean(g, g.op("SQUARE", x)), g.op("SQUARE", centre)))
    return g.op("MUL", g.op("SUB", x, centre), g.op("MUL", inverse_root(g, variance), GAMMA))


def rms_norm(g, x, gamma=GAMMA, factor=1 / 6, shape=(2, 6, 1)):
    inverse = g.op("RESHAPE", inverse_root(g, summed_mean(g, g.op("MUL", x, x), factor)), list(shape))
    return g.op("MUL", gamma, g.op("MUL", x, inverse))


def divided_rms_norm(g, x):
    return g.op("DIV", x, g.op("SQRT", g.op("ADD", mean(g, g.op("POW", x, 2.0)), 1e-2)))


def gelu(g, x, cubic=0.044715):
    inner = g.op("ADD", x, g.op("MUL", g.op("MUL", g.op("MUL", x, x), x), cubic))
    gate = g.op("ADD", g.op("TANH", g.op("MUL", inner, math.sqrt(2 / math.pi))), 1.0)
    return g.op("MUL", x, g.op("MUL", gate, 0.5))


FUSED = {
    "keras": (keras_layer_norm, "LayerNormalization"),
    "torch": (torch_layer_norm, "LayerNormalization"),
    "flax": (flax_layer_norm, "LayerNormalization"),
    "rms": (rms_norm, "SimplifiedLayerNormalization"),
    "rms by division": (divided_rms_norm, "SimplifiedLayerNormalization"),
    "gelu spelled out": (gelu, "FastGelu"),
    "gelu": (lambda g, x: g.op("GELU", x, approximate=True), "FastGelu"),
}
LOOKALIKES = {
    "another axis": lambda g, x: keras_layer_norm(g, x, axis=1),
    "gamma along the rows": lambda g, x: keras_layer_norm(g, x, gamma=GAMMA[:, None]),
    "not a mean": lambda g, x: rms_norm(g, x, factor=1 / 5),
    "spread along the columns": lambda g, x: rms_norm(g, x, shape=(2, 1, 6)),
    "another cubic": lambda g, x: gelu(g, x, cubic=0.05),
}


def model_of(layers, shape=SHAPE):
    g = Graph()
    return write(g.output(layers(g, g.input(shape))))


def assert_like_litert(data, model, shape=SHAPE):
    x = noise(*shape) + 0.5
    assert_allclose(run_onnx(model, x), run_litert(data, x), atol=2e-5)


@pytest.mark.parametrize("name", FUSED)
def test_a_formula_becomes_one_kernel(name):
    layers, kernel = FUSED[name]
    data = model_of(lambda g, x: g.op("NEG", layers(g, g.op("NEG", x))))  # not all are fused at the graph's edges
    model = convert(data, target="cpu")
    assert node_counts(optimized(model)) == {kernel: 1, "Neg": 2}
    assert_like_litert(data, model)


@pytest.mark.parametrize("name", LOOKALIKES)
def test_what_only_looks_like_one_keeps_its_results(name):
    data = model_of(LOOKALIKES[name])
    assert_like_litert(data, convert(data, target="cpu"))


def test_before_opset_17_layer_norm_is_spelled_out():
    data = model_of(keras_layer_norm)
    model = convert(data, target="cpu", opset=13)
    assert "LayerNormalization" not in node_counts(model)
    assert_like_litert(data, model)


def called_with(*shapes):
    """One decomposition, which a composite calls for an input of each shape."""
    body = Graph("rms_norm")
    x, gamma = body.input(shapes[0]), body.input((6,))
    body.output(body.op("MUL", body.op("MUL", x, inverse_root(body, mean(body, body.op("SQUARE", x)))), gamma))
    g = Graph()
    options = {"name": "odml.rms_norm", "decomposition_subgraph_index": 1}
    results = [g.op("STABLEHLO_COMPOSITE", g.input(shape), GAMMA * shape[0], **options) for shape in shapes]
    return write(g.output(*results), body)


@pytest.mark.parametrize(("shapes", "fused"), [([SHAPE, (3, 4, 6)], 2), ([SHAPE, (4, 6)], 0)])
def test_a_decomposition_is_fused_where_all_its_calls_have_one_rank(shapes, fused):
    data = called_with(*shapes)
    model = convert(data, target="cpu")
    assert node_counts(optimized(model))["SimplifiedLayerNormalization"] == fused
    assert verify(data, model).ok


def test_a_loop_body_is_fused_and_its_counter_is_not_taken_for_a_constant():
    condition, body, g = Graph("condition"), Graph("body"), Graph()
    count, limit = condition.input((), "int32"), condition.input((), "int32")
    condition.input(SHAPE)
    condition.output(condition.op("LESS", count, limit, dtype="bool"))
    count, limit, x = body.input((), "int32"), body.input((), "int32"), body.input(SHAPE)
    body.output(body.op("ADD", count, 1), limit, torch_layer_norm(body, x))
    operands = 0, g.input((), "int32"), g.input(SHAPE)
    subgraphs = {"cond_subgraph_index": 1, "body_subgraph_index": 2}
    results = g.multi("WHILE", *operands, results=["int32", "int32", "float32"], **subgraphs)
    data = write(g.output(results[2]), condition, body)
    model = convert(data, target="cpu")
    (loop,) = (node for node in model.graph.node if node.op_type == "Loop")
    assert "LayerNormalization" in {node.op_type for node in loop.attribute[0].g.node}
    inputs = np.array(3, np.int32), noise(*SHAPE)
    assert_allclose(run_onnx(model, *inputs), run_litert(data, *inputs), atol=2e-5)


def test_a_mixer_of_1x1_convolutions_runs_as_matrix_products():
    def layers(g, x):
        x = conv(g, x, 6, 8, size=1, fused_activation_function="RELU")
        return conv(g, g.op("TRANSPOSE", x, [0, 1, 3, 2]), 5, 4, size=1)

    data = model_of(layers, (2, 1, 5, 6))
    model = convert(data, target="cpu")
    assert node_counts(model).keys() == {"Gemm", "Relu", "Reshape", "Transpose"}
    assert_like_litert(data, model, (2, 1, 5, 6))
