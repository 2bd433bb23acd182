"""The portable graph's interface: real numbers, no idle input, and state that starts from zeros."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lite2onnx import Reference, VerificationWarning, convert, verify
from tests.support.graphs import run_onnx
from tests.support.networks import accumulator, detector, noise, quantized_network, unary
from tests.support.tflite_writer import Graph, write


def counter(first):
    """It adds its input to the variable "total", which starts from `first`."""
    init = Graph("init")
    handle = init.op("VAR_HANDLE", dtype="resource", shape=(), container="", shared_name="total")
    init.multi("ASSIGN_VARIABLE", handle, first, results=[])
    g = Graph()
    x = g.input(first.shape, first.dtype, "x")
    g.multi("CALL_ONCE", results=[], init_subgraph_index=1)
    handle = g.op("VAR_HANDLE", dtype="resource", shape=(), container="", shared_name="total")
    total = g.op("ADD", g.op("READ_VARIABLE", handle, dtype=first.dtype, shape=first.shape), x)
    g.multi("ASSIGN_VARIABLE", handle, total, results=[])
    return write(g.output(total), init)


def state_pairs(model):
    pairs = json.loads(next(entry.value for entry in model.metadata_props if entry.key == "lite2onnx.state"))
    return [{"input": pair["input"], "output": pair["output"]} for pair in pairs]


@pytest.mark.parametrize(
    "first", [np.float32([0, 0]), np.float32([1e8, -2]), np.float32([-np.inf, 1]), np.int32([7, 0])]
)
def test_zeros_start_the_state_whatever_its_first_values(first):
    data = counter(first)
    model = convert(data, target="portable")
    names = [value.name for value in model.graph.input]
    assert names == ["x", "total"] + ["state_started"] * bool(first.any())
    assert state_pairs(model) == [{"input": name, "output": f"{name}_next"} for name in names[1:]]

    reference = Reference(data)
    state = [np.zeros_like(first), np.zeros(1, np.float32)][: len(names) - 1]
    for x in (np.nan_to_num(-first, posinf=1), np.ones_like(first), np.ones_like(first)):
        y, *state = run_onnx(model, x, *state)
        np.testing.assert_array_equal(y, *reference.run(x).values())
    assert verify(data, model).ok


def test_a_plain_file_pairs_its_state_too():
    model = convert(accumulator())
    assert state_pairs(model) == [{"input": model.graph.input[1].name, "output": model.graph.output[1].name}]


def test_an_input_that_nothing_reads_is_left_out():
    g = Graph()
    g.input((3,), name="idle")
    data = write(g.output(g.op("NEG", g.input((2,), name="x"))))
    model = convert(data, target="portable")
    assert [value.name for value in model.graph.input] == ["x"]
    assert verify(data, model).ok


def test_a_quantized_model_is_float_throughout():
    data = quantized_network(blocks=2)
    model = convert(data, target="portable")
    x = noise(1, 24, 32, 3)
    assert_allclose(run_onnx(model, x), list(Reference(data, dequantize=True, io="float").run(x).values()), atol=1e-5)
    assert verify(data, model).ok


def test_the_opset_is_13_unless_the_model_needs_more():
    g = Graph()
    scatter = g.op("SCATTER_ND", g.input((2, 1), "int32"), g.input((2,)), [4], dtype="float32")
    assert convert(detector(), target="portable").opset_import[0].version == 13
    assert convert(write(g.output(scatter)), target="portable").opset_import[0].version == 16


def test_what_is_not_portable_is_converted_with_a_warning():
    g = Graph()
    data = write(g.output(g.op("WHERE", g.input((5,), "bool"), dtype="int64", shape=(None, 1))))
    with pytest.warns(VerificationWarning, match="not wholly portable: some runtimes lack NonZero"):
        model = convert(data, target="portable")
    assert verify(data, model).ok


def test_what_a_runtime_gets_wrong_is_named_too():
    g = Graph()
    data = write(g.output(g.op("BITWISE_XOR", g.input((2,), "int32"), g.input((2,), "int32"))))
    with pytest.warns(VerificationWarning, match="some runtimes get BITWISE_XOR wrong"):
        convert(data, target="portable")


@pytest.mark.filterwarnings("error")
def test_what_is_portable_gives_no_warning():
    assert convert(unary("HARD_SWISH"), target="portable").graph.node
