"""Quantized models: integer kernels, the rule in steps, and the float graph."""

import numpy as np
import pytest
from onnx import numpy_helper

from lite2onnx import Reference, Runner, convert, verify
from lite2onnx.reader import read_model
from tests.support.environment import shared
from tests.support.graphs import (
    as_another_tools,
    change_constant,
    node_counts,
    nodes,
    optimized,
    producer,
    run_onnx,
    set_attribute,
)
from tests.support.networks import quantized_network
from tests.support.tflite_writer import Graph, Quantized, write

MOBILENETS = ["coral/mobilenet_v1_0.25_128_quant", "coral/tf2_mobilenet_v2_1.0_224_ptq", "mlperf_tiny/vww_96_int8"]


def load(name):
    return quantized_network() if name == "synthetic" else shared(f"corpus/{name}.tflite").read_bytes()


def square_conv(model):
    """A 1x1 convolution, deep in the network, on which a wrong axis of scales is not a wrong shape."""
    shapes = {tensor.name: tuple(tensor.dims) for tensor in model.graph.initializer}
    kernels = ((node, shapes[producer(model, node.input[1]).input[0]]) for node in nodes(model, "Conv"))
    square = [node for node, shape in kernels if shape[0] == shape[1]]
    return square[len(square) // 2]


def wrong_input_zero_point(model, conv):
    change_constant(model, producer(model, conv.input[0]), 2, lambda zero: zero + 1)


def wrong_output_zero_point(model, conv):
    (quantize,) = (node for node in model.graph.node if conv.output[0] in node.input)
    change_constant(model, quantize, 2, lambda zero: zero + 1)


def wrong_axis(model, conv):
    set_attribute(producer(model, conv.input[1]), "axis", 1)


def dropped_bias(model, conv):
    conv.input.pop()


@pytest.mark.parametrize("fault", [wrong_input_zero_point, wrong_output_zero_point, wrong_axis, dropped_bias])
@pytest.mark.parametrize("name", ["synthetic", "mlperf_tiny/vww_96_int8"])
def test_a_planted_fault_is_rejected_however_deep_the_model(pretend, name, fault):
    data = load(name)
    fault(model := convert(data), conv := square_conv(model))
    assert conv.name.startswith(f"conv_2d_{verify(data, model).divergence.index}/")
    pretend(cuda=lambda graph: fault(graph, square_conv(graph)))
    assert [attempt.adopted for attempt in Runner(data).attempts] == [False, True]


@pytest.mark.parametrize("fault", [wrong_input_zero_point, wrong_output_zero_point, dropped_bias])
def test_a_fault_smaller_than_mobilenet_v2s_own_drift_is_rejected(fault):
    data = load(MOBILENETS[1])
    model = convert(data)
    assert verify(data, model).ok
    fault(model, conv := nodes(model, "Conv")[30])
    assert f"conv_2d_{verify(data, model).divergence.index}/" in conv.name


def test_another_tools_quantized_graph_gets_the_drift_that_the_model_itself_shows():
    data = load(MOBILENETS[1])
    report = verify(data, as_another_tools(convert(data)))
    assert (report.ok, report.stepwise) == (True, False)
    assert 1 < report.max_diff <= max(report.drift.values())
    model = as_another_tools(convert(quantized_network()))
    assert verify(quantized_network(), model).ok
    change_constant(model, producer(model, nodes(model, "Conv")[0].input[1]), 1, lambda scale: scale * 2)
    assert not verify(quantized_network(), model).ok


@pytest.mark.parametrize("target", ["plain", "cpu"])
@pytest.mark.parametrize("name", ["synthetic", *MOBILENETS])
def test_every_convolution_and_sum_runs_as_an_integer_kernel(name, target):
    data = load(name)
    counts, ops = node_counts(optimized(convert(data, target=target))), read_model(data).subgraphs[0].ops
    assert counts["QLinearConv"] == sum(op.name.endswith("CONV_2D") for op in ops)
    assert counts["QLinearAdd"] == sum(op.name == "ADD" for op in ops)
    assert not counts.keys() & {"Conv", "FusedConv", "Add"}


@pytest.mark.parametrize("target", ["plain", "cpu"])
def test_files_have_uint8_weights_which_saturate_on_no_cpu(target):
    arrays = map(numpy_helper.to_array, convert(quantized_network(1), target=target).graph.initializer)
    kernels = [array for array in arrays if array.ndim == 4]
    if target == "cpu":  # a depthwise kernel widens to 16 bits before it adds
        kernels = [kernel for kernel in kernels if kernel.shape[1] > 1]
    assert {kernel.dtype for kernel in kernels} == {np.dtype(np.uint8)}


@pytest.mark.parametrize("name", ["synthetic", "coral/movenet_single_pose_lightning_ptq", "micro/trained_lstm_int8"])
def test_dequantize_gives_a_float_graph_and_its_distance_from_the_quantized_model(name):
    data = load(name)
    model = convert(data, dequantize=True)
    assert not node_counts(model).keys() & {"QuantizeLinear", "DequantizeLinear"}
    report = verify(data, model)
    assert report.ok, report
    assert report.quantization_errors.keys() == report.errors.keys()
    assert Runner(data, device="cpu", dequantize=True).inputs == Reference(data).inputs


def test_dequantize_keeps_the_clamps_and_drops_the_rounding():
    g = Graph()
    q = g.op("QUANTIZE", g.input((3,)), dtype=Quantized("uint8", 0.1, 10))
    data = write(g.output(g.op("DEQUANTIZE", q, dtype="float32")))
    (y,) = run_onnx(convert(data, dequantize=True), np.array([-5, 0.123, 99], np.float32))
    np.testing.assert_allclose(y, [-1, 0.123, 24.5], rtol=1e-6)
    assert 0.01 < verify(data, dequantize=True).quantization_errors["t2"] <= 0.05
