"""Faults that a comparison of outputs on noise would let through, and sound graphs that look like faulty ones."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

from lite2onnx import Runner, convert, verify
from tests.support.environment import shared
from tests.support.graphs import as_another_tools, change_constant, copy, nodes, producer, spoil_result
from tests.support.networks import conv, detector, noise, quantized_network, unary
from tests.support.tflite_writer import Graph, Quantized, write

pytestmark = pytest.mark.filterwarnings("error::lite2onnx.VerificationWarning")
SAME = {"padding": "SAME", "stride_h": 1, "stride_w": 1}


def flipped(position):
    def change(array):
        array = array.copy()
        array.flat[position] = 255 - array.flat[position] if array.dtype == np.uint8 else -array.flat[position]
        return array

    return change


def spoil_all(graph, op_type, factor):
    for name in [node.output[0] for node in nodes(graph, op_type)]:
        spoil_result(graph, name, operand=factor)


def network_with_a_silent_channel(bias, size=12):
    """The second channel is zero until the input passes -bias."""
    g = Graph()
    first = np.ones((2, 1, 1, 3), np.float32) / 3
    x = g.op("CONV_2D", g.input((1, size, size, 3)), first, np.float32([0, bias]), **SAME)
    return write(g.output(conv(g, g.op("RELU", x), 2, 4, size=1, fused_activation_function="RELU6")))


@pytest.mark.parametrize("size", [1, 12])
@pytest.mark.parametrize("position", [1, 3, 5, 7])
def test_a_weight_that_no_probe_reaches_is_met_by_seeded_values(position, size):
    data = network_with_a_silent_channel(-1e4, size)
    model = convert(data)
    assert verify(data, model).ok
    change_constant(model, nodes(model, "Conv")[1], 1, flipped(position))
    report = verify(data, model)
    assert (report.divergence.index, report.max_diff < 1e-5) == (2, True)


def test_pixels_from_0_to_255_are_tried_on_any_graph_and_any_device(pretend):
    g = Graph()
    data = write(g.output(g.op("RELU", g.input((1, 12, 12, 3)))))

    def clipped(graph):
        spoil_result(graph, graph.graph.output[0].name, op_type="Min", operand=100)
        return graph

    assert not verify(data, as_another_tools(clipped(convert(data)))).ok
    pretend(cuda=clipped)
    assert Runner(data).device == "cpu"


def test_a_guessed_scale_at_which_the_model_is_chaotic_refuses_nothing():
    g = Graph()
    x = g.op("SQUARE", g.op("SQUARE", g.input((1, 12, 12, 3))))
    data = write(g.output(g.op("SIN", g.op("MUL", x, 0.001))))
    model = convert(data)
    spoil_result(model, nodes(model, "Sin")[0].input[0], operand=1 + 2e-7)
    assert verify(data, model).ok
    assert verify(data, as_another_tools(model)).ok


def test_a_mask_that_hardly_moves_is_checked_operator_by_operator():
    g = Graph()
    offsets = np.full((1, 100), -40, np.float32)
    offsets[0, 0] = 0
    data = write(g.output(g.op("LOGISTIC", g.op("ADD", g.input((1, 100)), offsets))))
    assert "operator by operator" in Runner(data, device="cpu").attempts[0].detail


@pytest.mark.parametrize("first", ["float32", Quantized("int8", 1 / 64)], ids=["float", "quantized"])
def test_errors_that_each_operator_may_have_on_a_gpu_must_not_add_up(pretend, first):
    g = Graph()
    x = g.input((4, 8), first)
    if first != "float32":
        x = g.op("DEQUANTIZE", x, dtype="float32")
    for _ in range(30):
        x = g.op("MUL", x, 1.01)
    data = write(g.output(x))
    pretend(cuda=lambda graph: spoil_all(graph, "Mul", 1.0018), directml=lambda graph: spoil_all(graph, "Mul", 1.00003))
    assert [attempt.adopted for attempt in Runner(data).attempts] == [False, True]


def test_a_quantized_weight_that_is_one_step_off_is_found():
    data = quantized_network(blocks=2)
    model = convert(data)

    def one_step_up(weights):
        weights = weights.copy()
        weights.flat[5] += 1
        return weights

    change_constant(model, producer(model, nodes(model, "Conv")[2].input[1]), 0, one_step_up)
    assert "from the exact sum" in verify(data, model).reason


def test_a_file_must_be_right_in_a_default_session():
    g = Graph()
    coarse = g.op("QUANTIZE", g.input((1, 256)), dtype=Quantized("int8", 0.5))
    data = write(g.output(g.op("DEQUANTIZE", g.op("QUANTIZE", coarse, dtype=Quantized("int8", 0.02)), dtype="float32")))
    model = convert(data)
    assert verify(data, model).ok

    # Two plain pairs, which ONNX Runtime merges into one rounding unless it is told not to.
    names = [model.graph.input[0].name, "coarse", "real", "fine", model.graph.output[0].name]
    del model.graph.node[:], model.graph.initializer[:]
    constants = {"zero": np.uint8(128), "half": np.float32(0.5), "fiftieth": np.float32(0.02)}
    model.graph.initializer.extend(numpy_helper.from_array(np.array(x), name) for name, x in constants.items())
    for k, scale in enumerate(["half", "half", "fiftieth", "fiftieth"]):
        op_type = "DequantizeLinear" if k % 2 else "QuantizeLinear"
        model.graph.node.append(helper.make_node(op_type, [names[k], scale, "zero"], [names[k + 1]]))
    tensors = next(entry for entry in model.metadata_props if entry.key == "lite2onnx.tensors")
    tensors.value = '{"1": ["coarse", [0, 1], 0], "2": ["fine", [0, 1], 0]}'
    assert "once optimized as a whole" in verify(data, model).reason


@pytest.mark.parametrize("tolerance", [0.01, 0.05, 0.5])
def test_a_float16_copy_passes_at_every_tolerance_above_its_error(tolerance):
    model = convert(detector(), precision="float16")
    next(entry for entry in model.metadata_props if entry.key == "lite2onnx.options").value = "{}"
    assert verify(detector(), model, tolerance=tolerance).ok
    assert not verify(detector(), model).ok


def test_float16_is_held_to_its_own_bounds_and_reports_its_distance():
    model = convert(detector(), precision="float16")
    report = verify(detector(), model)
    assert (report.ok, report.stepwise) == (True, True)
    assert all(1e-5 < error < 0.05 for error in report.errors.values())
    change_constant(model, nodes(model, "Conv")[1], 1, lambda weights: weights * 1.1)
    assert verify(detector(), model).divergence.operator == "DEPTHWISE_CONV_2D"


def test_float16_is_not_refused_for_overflowing_at_a_guessed_scale():
    g = Graph()
    data = write(g.output(conv(g, g.op("MUL", conv(g, g.input((1, 12, 12, 3)), 3, 4), 1000.0), 4, 4)))
    assert verify(data, precision="float16").ok


def test_int8_is_held_to_what_rounding_the_activations_explains():
    g = Graph()
    weights = g.constant(np.rint(noise(32, 256) * 30).clip(-127, 127), Quantized("int8", [0.01] * 32, axis=0))
    data = write(g.output(g.op("FULLY_CONNECTED", g.input((3, 256)), weights, dtype="float32")))
    model = convert(data, target="cpu", precision="int8")
    assert verify(data, model).ok
    assert not verify(data, spoil_result(model, model.graph.output[0].name, operand=1.1)).ok


@pytest.mark.parametrize(
    ("dtype", "narrow"),
    [("int64", TensorProto.INT32), ("int64", TensorProto.DOUBLE), ("int32", TensorProto.FLOAT)],
    ids=["int64 in int32", "int64 in float64", "int32 in float32"],
)
def test_integers_that_pass_through_a_narrower_type_are_caught(pretend, dtype, narrow):
    def narrowed(graph):
        (x,) = graph.graph.input
        for node in graph.graph.node:
            node.input[:] = ["widened" if name == x.name else name for name in node.input]
        graph.graph.node.insert(0, helper.make_node("Cast", ["narrow"], ["widened"], to=x.type.tensor_type.elem_type))
        graph.graph.node.insert(0, helper.make_node("Cast", [x.name], ["narrow"], to=narrow))

    pretend(webgpu=narrowed)
    assert [attempt.adopted for attempt in Runner(unary("NEG", dtype=dtype)).attempts] == [False, True]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["pretrainedResnet", "pretrainedResnet_quant"])
def test_one_flipped_weight_in_any_layer_of_a_resnet_is_found(name):
    path = shared(f"corpus/mlperf_tiny/{name}.tflite")
    model = convert(path)
    kernels = [position for position, tensor in enumerate(model.graph.initializer) if len(tensor.dims) > 1]
    assert len(kernels) == 10
    for position in kernels:
        faulty = copy(model)
        tensor = faulty.graph.initializer[position]
        weights = numpy_helper.to_array(tensor)
        sizes = np.abs(weights - (127.5 if weights.dtype == np.uint8 else 0))
        median = np.argsort(sizes, axis=None)[weights.size // 2]
        tensor.CopyFrom(onnx.numpy_helper.from_array(flipped(median)(weights), tensor.name))
        assert not verify(path, faulty).ok, tensor.name


@pytest.mark.parametrize("size", [100, 70_000])
def test_ties_may_all_fall_the_other_way(size):
    g = Graph()
    halves = g.op("ADD", g.op("MUL", g.input((size,)), 0.0), 0.5)
    data = write(g.output(g.op("QUANTIZE", halves, dtype=Quantized("int8", 1.0))))
    report = verify(data)
    assert (report.ok, report.max_diff) == (True, 1)
