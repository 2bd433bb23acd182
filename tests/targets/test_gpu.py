"""The graphs for GPUs: how few nodes they have, and that their results are LiteRT's. Most run on the CPU provider."""

from dataclasses import replace

import numpy as np
import onnx
import onnxruntime as ort
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lite2onnx import Reference, Runner, convert, targets, verify
from lite2onnx.backends import devices
from lite2onnx.conversion import translate
from lite2onnx.options import Options
from lite2onnx.program import load
from tests.passes.test_fusion import keras_layer_norm, model_of, rms_norm
from tests.support.environment import require_webgpu
from tests.support.graphs import node_counts, nodes, run_onnx
from tests.support.litert import run_litert
from tests.support.networks import POOL, conv, depthwise, noise, quantized_conv, quantized_network
from tests.support.tflite_writer import Graph, Quantized, write

PROVIDERS = ["coreml", "cuda", "directml", "webgpu"]
X = Quantized("int8", 0.0963, -20)
Y = Quantized("int8", 0.0517, -61)
EVERY_INTEGER = np.arange(-128, 128, dtype=np.int8).reshape(1, 8, 8, 4)


def graph_for(provider, data, **options):
    """With the model's own edges, which a Runner would convert on the host."""
    target = replace(targets.for_provider(provider), prepare=targets.GPU.prepare)
    return translate(load(data, Options(**options)), target)


def expected(data, *inputs):
    return list(Reference(data).run(*inputs).values())


def slopes(g):
    return g.constant([-127, -3, 40, 127], Quantized("int8", 0.0131))


def flipped(g, x):
    return g.op("STRIDED_SLICE", x, [0, -1, 0, 0], [1, 0, 8, 4], [1, -1, 1, 1], end_mask=2)


def rescaled(g, x):
    return g.op("QUANTIZE", x, dtype=Y)


def dense(g, x):
    weights = g.constant(np.arange(-60, 60, 10).reshape(3, 4), Quantized("int8", 0.00431))
    return g.op("FULLY_CONNECTED", x, weights, None, dtype=Y, fused_activation_function="RELU6")


QUANTIZED = {
    "convolution": lambda g, x: quantized_conv(g, x, 4, 5, size=3, fused_activation_function="RELU"),
    "dense": dense,
    "sum": lambda g, x: g.op("ADD", x, rescaled(g, flipped(g, x)), dtype=Y),
    "difference from a constant": lambda g, x: g.op("SUB", slopes(g), x, dtype=Y, fused_activation_function="RELU"),
    "difference with a constant": lambda g, x: g.op("SUB", x, slopes(g), dtype=Y),
    "product with a constant": lambda g, x: g.op("MUL", slopes(g), x, dtype=Y),
    "product": lambda g, x: g.op("MUL", x, flipped(g, x), dtype=Quantized("int8", 0.731, 3)),
    "mean": lambda g, x: g.op("MEAN", x, [1, 2], dtype=Y),
    "largest": lambda g, x: g.op("MAX_POOL_2D", g.op("MAXIMUM", x, flipped(g, x)), **POOL),
    "padding": lambda g, x: g.op("PAD", x, [[0, 0], [1, 0], [0, 2], [1, 1]]),
    "prelu": lambda g, x: g.op("PRELU", x, slopes(g), dtype=Y),
    "clamp": lambda g, x: g.op("RELU_N1_TO_1", x, dtype=Y),
    "logistic": lambda g, x: g.op("LOGISTIC", x, dtype=Quantized("int8", 1 / 256, -128)),
    "other sign": lambda g, x: g.op("QUANTIZE", x, dtype=Quantized("uint8", X.scale, X.zero_point + 128)),
}


@pytest.mark.parametrize("provider", ["coreml", "cuda", "webgpu"])
@pytest.mark.parametrize("name", QUANTIZED)
def test_an_operator_in_steps_gives_the_references_integers(name, provider):
    g = Graph()
    in_steps = g.op("QUANTIZE", g.input(EVERY_INTEGER.shape), dtype=X)
    data = write(g.output(g.op("DEQUANTIZE", QUANTIZED[name](g, in_steps), dtype="float32")))
    x = (EVERY_INTEGER.astype(np.float32) - X.zero_point) * np.float32(X.scale)
    model = graph_for(provider, data)
    rounds_as_real_numbers = "Div" in node_counts(model)
    assert rounds_as_real_numbers == ((name, provider) == ("largest", "coreml"))  # negated steps have no maximum
    assert_array_equal(run_onnx(model, x), expected(data, x))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_tie_goes_up_as_in_litert(provider):
    g = Graph()
    kernel = g.constant(np.eye(4).reshape(4, 1, 1, 4), Quantized("int8", 0.5))
    bias = g.constant(np.zeros(4), Quantized("int32", 0.5))
    whole = Quantized("int8", 1.0, 0)
    y = g.op("CONV_2D", g.input(EVERY_INTEGER.shape, whole), kernel, bias, padding="SAME", stride_h=1, stride_w=1)
    data = write(g.output(y))
    (found,) = run_onnx(graph_for(provider, data), EVERY_INTEGER)
    assert_array_equal(found, np.floor(EVERY_INTEGER / 2 + 0.5))
    assert_array_equal(found, run_litert(data, EVERY_INTEGER)[0])


@pytest.mark.parametrize(("provider", "rounding"), [("coreml", "Ceil"), ("webgpu", "Floor")])
def test_a_quantized_layer_is_a_convolution_its_clip_and_one_rounding(provider, rounding):
    g = Graph()
    x = g.input((1, 6, 6, 4), X)
    for _ in range(3):
        x = quantized_conv(g, x, 4, 4)
    model = translate(load(write(g.output(x)), Options()), targets.for_provider(provider))
    assert node_counts(model) == {"Conv": 3, "Clip": 3, rounding: 3, "Mul": 1, "Transpose": 2}


def test_verification_finds_the_steps_and_a_fault_in_them():
    data = quantized_network(blocks=2)
    model = convert(data, target="gpu")
    report = verify(data, model)
    assert report.ok
    assert report.stepwise
    (bias,) = (tensor for tensor in model.graph.initializer if tensor.name == nodes(model, "Conv")[2].input[2])
    bias.CopyFrom(onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(bias) + 0.5, bias.name))  # it now truncates
    assert verify(data, model).divergence.index == 2


@pytest.mark.parametrize("options", [{"compact": True}, {"dequantize": True}, {"batch": 2}], ids=str)
def test_the_options_hold_for_a_quantized_graph(options):
    data = quantized_network(blocks=1)
    model = convert(data, target="gpu", io="float", **options)
    assert verify(data, model).ok
    assert ("Ceil" in node_counts(model)) != ("dequantize" in options)


def blazeface(g, x):
    x = conv(g, x, 3, 20)
    for old, new in ((20, 24), (24, 28)):
        shortcut = g.op("PAD", x, [[0, 0], [0, 0], [0, 0], [0, new - old]])
        x = g.op("RELU", g.op("ADD", conv(g, depthwise(g, x, old), old, new, size=1), shortcut))
    return conv(g, x, 28, 4, size=1)


def spelled_out_softmax(g, x, axis=-1):
    powers = g.op("EXP", g.op("SUB", x, g.op("REDUCE_MAX", x, axis, keep_dims=True)))
    return g.op("DIV", powers, g.op("SUM", powers, axis, keep_dims=True))


def batch_norm(g, x):
    return g.op("ADD", g.op("MUL", x, noise(3)), noise(3, seed=1), fused_activation_function="RELU")


def upsampled(name, **options):
    return lambda g, x: depthwise(g, g.op(name, depthwise(g, x, 3), [12, 15], **options), 3)


def series(g, x):
    """As Keras writes a Conv1D and a MaxPool1D."""
    x = g.op("RESHAPE", conv(g, g.op("RESHAPE", x, [2, 1, 30, 3]), 3, 4), [2, 30, 1, 4])
    return conv(g, g.op("RESHAPE", g.op("MAX_POOL_2D", x, **POOL), [2, 1, 15, 4]), 4, 4)


def classifier(g, x):
    features = g.op("MEAN", conv(g, x, 3, 8), [1, 2])
    return g.op("LOGISTIC", g.op("FULLY_CONNECTED", features, noise(5, 8), noise(5)))


IMAGE = (2, 6, 5, 3)
# Each is a network on an image, and the dispatches that it takes on WebGPU.
FLOAT = {
    "channel pads": (blazeface, 10),
    "softmax": (spelled_out_softmax, 1),
    "softmax along another axis": (lambda g, x: spelled_out_softmax(g, x, 1), 5),
    "batch normalization": (batch_norm, 1),
    "hard swish": (lambda g, x: g.op("HARD_SWISH", conv(g, x, 3, 4)), 1),
    "bilinear": (upsampled("RESIZE_BILINEAR"), 3),
    "bilinear between centres": (upsampled("RESIZE_BILINEAR", half_pixel_centers=True), 3),
    "bilinear between corners": (upsampled("RESIZE_BILINEAR", align_corners=True), 3),
    "nearest": (upsampled("RESIZE_NEAREST_NEIGHBOR"), 3),
    "series": (series, 3),
    "classifier": (classifier, 3),
}


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("name", FLOAT)
def test_each_providers_graph_gives_the_results_of_litert(name, provider):
    data = model_of(FLOAT[name][0], IMAGE)
    x = noise(*IMAGE)
    assert_allclose(run_onnx(graph_for(provider, data), x), run_litert(data, x), atol=2e-5)


def test_a_bias_before_a_1x1_convolution_is_no_launch_on_cuda():
    model = graph_for("cuda", model_of(blazeface, IMAGE))
    assert [len(node.input) == 3 for node in nodes(model, "Conv")] == [True, False, True, False, True, True]


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_layer_norm_is_one_kernel(provider):
    data = model_of(keras_layer_norm)
    centring = {} if provider == "cuda" else {"ReduceMean": 1, "Sub": 1}
    assert node_counts(graph_for(provider, data)) == {"LayerNormalization": 1, **centring}


def on_webgpu(model, x, folder):
    """The results, and the nodes of the provider's own graph that are more than another view of their input."""
    require_webgpu()
    options = ort.SessionOptions()
    options.log_severity_level = 3
    options.optimized_model_filepath = str(folder / "optimized.onnx")
    options.add_provider_for_devices([devices.named("webgpu").setups(None)[0].plugin_device], {})
    results = ort.InferenceSession(model.SerializeToString(), options).run(None, {model.graph.input[0].name: x})
    kept = onnx.load(options.optimized_model_filepath).graph.node
    return results, [node.op_type for node in kept if node.op_type not in ("Flatten", "Reshape")]


@pytest.mark.parametrize("name", FLOAT)
def test_webgpu_takes_few_dispatches(name, tmp_path):
    layers, count = FLOAT[name]
    data = model_of(layers, IMAGE)
    x = noise(*IMAGE)
    results, dispatches = on_webgpu(graph_for("webgpu", data), x, tmp_path)
    assert len(dispatches) == count, dispatches
    assert_allclose(results, run_litert(data, x), atol=1e-4)


@pytest.mark.parametrize(("norm", "count"), [(keras_layer_norm, 3), (rms_norm, 1)])
def test_webgpu_normalizes_rows_that_lie_far_from_zero(norm, count, tmp_path):
    data = model_of(norm)
    x = noise(2, 6, 6) + 1000
    results, dispatches = on_webgpu(graph_for("webgpu", data), x, tmp_path)
    assert len(dispatches) == count
    assert_allclose(results, run_litert(data, x), atol=2e-3)


def test_the_host_rounds_a_quantized_models_scores():
    require_webgpu()
    g = Graph()
    scores = g.op(
        "SOFTMAX", dense(g, g.input(EVERY_INTEGER.shape, X)), beta=1.0, dtype=Quantized("int8", 1 / 256, -128)
    )
    data = write(g.output(scores))
    assert node_counts(translate(load(data, Options()), targets.for_provider("webgpu")))["Floor"] == 1
    with Runner(data, device="webgpu") as runner:
        assert runner.attempts[0].detail.startswith("captured")
        assert_array_equal(list(runner.run(EVERY_INTEGER).values()), expected(data, EVERY_INTEGER))
