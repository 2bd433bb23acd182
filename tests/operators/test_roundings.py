"""Small numbers and repeated roundings survive a default ONNX Runtime session."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lite2onnx import convert
from tests.support.graphs import run_onnx
from tests.support.litert import run_litert
from tests.support.tflite_writer import Graph, Quantized, write

TAIL = np.array([[-19, -40, -18, -21, -20, -30]], np.float32)
COARSE, FINE = Quantized("int8", 0.5), Quantized("int8", 0.02, 3)

AFTER_LOGISTIC = {
    "log": lambda g, p: g.op("LOG", p),
    "log of a product": lambda g, p: g.op("LOG", g.op("MUL", g.op("RESHAPE", p, [-1]), [3.0])),
    "shares": lambda g, p: g.op("DIV", p, g.op("SUM", p, [1], keep_dims=True)),
    "ranking": lambda g, p: g.multi("TOPK_V2", p, 3, results=["float32", "int32"])[1],
    "best": lambda g, p: g.op("ARG_MAX", p, 1, dtype="int32", output_type="INT32"),
    "threshold": lambda g, p: g.op("GREATER", p, [1e-9], dtype="bool"),
    "root": lambda g, p: g.op("RSQRT", p),
}
BETWEEN_ROUNDINGS = {
    "nothing": lambda g, q: q,
    "dequantize": lambda g, q: g.op("DEQUANTIZE", q, dtype="float32"),
    "reshape": lambda g, q: g.op("RESHAPE", q, [4, -1]),
    "float reshape": lambda g, q: g.op("RESHAPE", g.op("DEQUANTIZE", q, dtype="float32"), [4, -1]),
    "float transpose": lambda g, q: g.op("TRANSPOSE", g.op("DEQUANTIZE", q, dtype="float32"), [1, 0]),
    "uint8": lambda g, q: g.op("QUANTIZE", q, dtype=Quantized("uint8", 0.3, 100)),
    "relu": lambda g, q: g.op("RELU", q, dtype=Quantized("int8", 0.013, -128)),
}


def assert_as_litert(data, x, **tolerance):
    for target in ("plain", "cpu"):
        assert_allclose(*run_onnx(convert(data, target=target), x), *run_litert(data, x), **tolerance)


@pytest.mark.parametrize("name", AFTER_LOGISTIC)
def test_the_lower_tail_of_logistic(name):
    g = Graph()
    y = AFTER_LOGISTIC[name](g, g.op("LOGISTIC", g.input(TAIL.shape)))
    assert_as_litert(write(g.output(y)), TAIL, rtol=1e-4)


@pytest.mark.parametrize(("inside", "outside"), [("LOGISTIC", "LOG"), ("LOG", "LOGISTIC")])
def test_the_tail_crosses_subgraphs(inside, outside):
    main, body = Graph(), Graph()
    body.output(body.op(inside, body.input(TAIL.shape), shape=TAIL.shape))
    x = main.input(TAIL.shape)
    if outside == "LOGISTIC":
        x = main.op(outside, x)
    y = main.op("STABLEHLO_COMPOSITE", x, name="test", decomposition_subgraph_index=1)
    if outside == "LOG":
        y = main.op(outside, y)
    assert_allclose(*run_onnx(convert(write(main.output(y), body)), TAIL), TAIL, rtol=1e-5)


def test_a_gate_keeps_the_fast_sigmoid():
    g = Graph()
    x = g.input(TAIL.shape)
    gated = g.op("FULLY_CONNECTED", g.op("MUL", x, g.op("LOGISTIC", x)), np.ones((2, 6), np.float32))
    assert "Sigmoid" in {node.op_type for node in convert(write(g.output(g.op("LOG", gated)))).graph.node}


@pytest.mark.parametrize("name", BETWEEN_ROUNDINGS)
def test_two_roundings_stay_two(name):
    g, x = Graph(), np.linspace(-2, 2, 64, dtype=np.float32).reshape(2, 32)
    between = BETWEEN_ROUNDINGS[name](g, g.op("QUANTIZE", g.input(x.shape), dtype=COARSE))
    y = g.op("DEQUANTIZE", g.op("QUANTIZE", between, dtype=FINE), dtype="float32")
    assert_as_litert(write(g.output(y)), x, atol=0.021)


def test_the_sign_bit_of_the_integer_zero():
    g = Graph()
    data = write(g.output(g.op("ADD", g.input((3,), "int32"), 1, fused_activation_function="SIGN_BIT")))
    assert run_onnx(convert(data), np.int32([-2, -1, 0]))[0].tolist() == [1, 0, 0]


@pytest.mark.parametrize("activation", ["RELU", "RELU6"])
def test_an_activation_on_large_int64(activation):
    g, x = Graph(), np.arange(-8, 8) * (2**30 + 1)
    y = g.op("ADD", g.input(x.shape, "int64"), np.array([1]), fused_activation_function=activation)
    assert_as_litert(write(g.output(y)), x, rtol=0)
