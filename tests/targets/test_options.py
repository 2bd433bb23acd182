"""`io`, `opset`, `compact` and `precision`, and the names that nodes carry."""

from dataclasses import fields

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lite2onnx import InputError, Reference, Runner, UnsupportedError, VerificationWarning, convert, verify
from lite2onnx.options import InterfaceOptions, Options
from tests.support.environment import shared
from tests.support.graphs import node_counts, nodes, optimized, run_onnx
from tests.support.litert import run_litert
from tests.support.networks import conv, detector, noise, quantized_network, unary
from tests.support.tflite_writer import Graph, Quantized, write

TARGETS = ["plain", "cpu", "gpu", "portable"]


def pixels(*shape):
    return np.random.default_rng(0).integers(0, 256, shape, np.uint8)


def test_the_typed_keywords_are_the_options():
    assert list(InterfaceOptions.__annotations__) == [field.name for field in fields(Options)]


@pytest.mark.parametrize("target", TARGETS[:3])
def test_float_edges_are_the_real_numbers_of_the_stored_ones(target):
    data = quantized_network(blocks=1)
    (before,), (after,) = Reference(data).inputs, Reference(data).outputs
    stored = pixels(*before.shape).view(np.int8)
    model = convert(data, target=target, io="float")
    (y,) = run_onnx(model, (stored.astype(np.float32) - before.zero_point) * before.scale)
    assert_allclose(y / after.scale + after.zero_point, run_litert(data, stored)[0], atol=1.001)
    assert verify(data, model).ok


def test_a_runner_with_float_edges_says_so():
    runner = Runner(quantized_network(blocks=1), device="cpu", io="float")
    assert [(info.dtype, info.scale) for info in runner.inputs + runner.outputs] == [(np.float32, None)] * 2


@pytest.mark.parametrize("target", TARGETS)
def test_pixels_are_normalised_in_the_graph(target):
    image = pixels(1, 12, 10, 3)
    mean, std = np.float32([120, 110, 100]), 64
    model = convert(detector(), target=target, io="pixels", mean=mean, std=std, layout="nchw")
    expected = run_litert(detector(), (image - mean) / std)
    assert_allclose(run_onnx(model, image.transpose(0, 3, 1, 2)), expected, atol=1e-4)
    assert verify(detector(), model).ok


def test_pixels_take_the_published_normalisation_and_no_longer_ask_for_it():
    path = shared("corpus/mediapipe/selfie_segmentation.tflite")
    image = pixels(1, 256, 256, 3)
    model = convert(path, io="pixels")
    assert_allclose(run_onnx(model, image), run_onnx(convert(path), image / np.float32(255)), atol=1e-5)
    assert "lite2onnx.normalization" not in [entry.key for entry in model.metadata_props]


def test_a_uint8_image_needs_no_normalisation():
    g = Graph()
    data = write(g.output(g.op("DEQUANTIZE", g.input((1, 4, 4, 3), Quantized("uint8", 0.03, 9)), dtype="float32")))
    image = pixels(1, 4, 4, 3)
    assert_allclose(run_onnx(convert(data, io="pixels"), image), run_litert(data, image), atol=1e-6)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (detector(), {"io": "pixels"}, "does not say how input 'image' is normalised; give mean= and std="),
        (unary("NEG"), {"io": "pixels", "mean": 0, "std": 1}, r"needs an input of \[batch, height, width"),
        (detector(), {"io": "pixels", "mean": [1, 2], "std": 1}, "1 or 3 numbers each"),
        (detector(), {"io": "pixels", "mean": 1, "std": 0}, "no std may be 0"),
        (detector(), {"io": "pixels", "mean": 1}, "both mean and std"),
        (detector(), {"io": "pixels", "mean": "1", "std": np.nan}, "finite number"),
        (detector(), {"mean": 1, "std": 1}, "need io='pixels'"),
        (detector(), {"io": "uint8"}, "io is 'stored', 'float' or 'pixels'"),
        (detector(), {"opset": 12}, "from 13 to 21"),
        (detector(), {"opset": 22}, "from 13 to 21"),
        (detector(), {"precision": "int8", "target": "gpu"}, "use target='cpu'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_option_is_named(data, options, message):
    with pytest.raises(InputError, match=message):
        convert(data, **options)


@pytest.mark.parametrize("opset", range(13, 22))
def test_every_opset_is_valid_and_right(opset):
    g = Graph()
    x = g.op("HARD_SWISH", conv(g, g.input((1, 6, 5, 3)), 3, 4))
    data = write(g.output(g.op("REDUCE_MAX", x, [1], keep_dims=False)))
    model = convert(data, opset=opset)
    onnx.checker.check_model(model, full_check=True)
    assert [entry.version for entry in model.opset_import] == [opset]
    assert_allclose(run_onnx(model, noise(1, 6, 5, 3)), run_litert(data, noise(1, 6, 5, 3)), atol=1e-5)


def test_too_low_an_opset_is_refused_with_the_one_needed():
    g = Graph()
    data = write(g.output(g.op("SCATTER_ND", g.input((2, 1), "int32"), g.input((2,)), [4], dtype="float32")))
    with pytest.raises(UnsupportedError, match="needs opset 16 or later, for ScatterElements; opset 15"):
        convert(data, opset=15)


def dense(kind):
    g = Graph()
    rng = np.random.default_rng(0)
    shape = (128, 512)
    scales = rng.uniform(0.01, 0.02, 128)
    if kind == "float16":
        weights = g.op("DEQUANTIZE", g.constant(noise(*shape), "float16"), dtype="float32")
    elif kind == "int8 behind DEQUANTIZE":
        stored = g.constant(rng.integers(-128, 128, shape), Quantized("int8", 0.01, 5))
        weights = g.op("DEQUANTIZE", stored, dtype="float32")
    elif kind == "int8":
        weights = g.constant(rng.integers(-127, 128, shape), Quantized("int8", scales))
    elif kind == "int4":
        weights = g.constant(rng.integers(-8, 8, shape), Quantized("int4", scales))
    else:
        scales = rng.uniform(0.01, 0.02, (128, 16)).astype(np.float16)
        weights = g.constant(rng.integers(-8, 8, shape), Quantized("int4", scales, block_size=32))
    return write(g.output(g.op("FULLY_CONNECTED", g.input((2, 512)), weights, noise(128))))


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("kind", ["float16", "int8 behind DEQUANTIZE", "int8", "int4", "int4 in blocks"])
def test_a_compact_file_is_small_and_runs_as_the_usual_one(kind, target):
    data = dense(kind)
    usual, compact = (convert(data, target=target, compact=flag) for flag in (False, True))
    assert compact.ByteSize() < len(data) + 3000
    assert node_counts(optimized(compact)) == node_counts(optimized(usual))
    assert_array_equal(run_onnx(compact, noise(2, 512)), run_onnx(usual, noise(2, 512)))


@pytest.mark.parametrize("target", TARGETS)
def test_float16_keeps_the_edges_and_the_softmax_in_float32(target):
    g = Graph()
    x = conv(g, g.op("RELU6", conv(g, g.input((1, 6, 5, 3)), 3, 8)), 8, 4)
    data = write(g.output(g.op("SOFTMAX", x, beta=1.0), x))
    model = convert(data, target=target, precision="float16")
    typed = onnx.shape_inference.infer_shapes(model).graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*typed.value_info, *typed.input, *typed.output)}
    assert {types[node.input[0]] for node in nodes(model, "Conv")} == {onnx.TensorProto.FLOAT16}
    single = [value.name for value in (*typed.input, *typed.output)] + [nodes(model, "Softmax")[0].input[0]]
    assert {types[name] for name in single} == {onnx.TensorProto.FLOAT}
    assert_allclose(run_onnx(model, noise(1, 6, 5, 3)), run_litert(data, noise(1, 6, 5, 3)), atol=1e-2)
    assert verify(data, model).ok


def test_weights_beyond_float16_stay_in_float32():
    g = Graph()
    data = write(g.output(g.op("FULLY_CONNECTED", g.input((1, 2)), np.float32([[1e6, 1]]), None)))
    assert_allclose(run_onnx(convert(data, precision="float16"), np.float32([[2, 1]])), [[[2000001]]])


def test_float16_says_that_it_leaves_quantized_operators_alone():
    with pytest.warns(VerificationWarning, match="leaves this model's quantized operators as they are"):
        convert(quantized_network(blocks=1), precision="float16")


def test_a_node_is_named_after_the_tensor_that_it_computes():
    g = Graph()
    first = g.op("TANH", g.input((2,)))
    second = g.op("EXP", first)
    first.name = second.name = "model/block"
    assert [node.name for node in convert(write(g.output(second))).graph.node] == ["model/block", "model/block_1"]
