"""Each rewrite: the operators that it leaves, equal results, and the reorders left in ONNX Runtime's own graph."""

from functools import partial

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from lite2onnx import Runner, convert, verify
from lite2onnx.backends import build
from lite2onnx.conversion import translate
from lite2onnx.options import Options
from lite2onnx.passes import convolutions, widening
from lite2onnx.passes.canonical import padding
from lite2onnx.program import load
from lite2onnx.targets import PLAIN, for_cpu
from lite2onnx.targets.cpu import blocked, channel_block, interpolation, narrow, packing, scales, shortcuts
from lite2onnx.translate.export import export
from lite2onnx.translate.inference import resolved
from tests.support.environment import shared
from tests.support.graphs import node_counts, optimized, run_onnx
from tests.support.litert import run_litert
from tests.support.networks import POOL, conv, depthwise, detector, noise, quantized_conv
from tests.support.tflite_writer import Graph, Quantized, write

CONV, SCALE = "CONV_2D", "DEPTHWISE_CONV_2D"
INT8 = Quantized("int8", 1 / 64, 5)
needs_blocks = pytest.mark.skipif(not channel_block(), reason="ONNX Runtime has a blocked layout only on x64")


def channel_pad(g, x, count):
    return g.op("PAD", x, [[0, 0], [0, 0], [0, 0], [0, count]])


def prelu(g, x, channels):
    return g.op("PRELU", x, 2 * noise(1, 1, channels))


def residual(g, x):
    return g.op("ADD", x, depthwise(g, x, 16), fused_activation_function="RELU6")


def wider_residual(g, x, margins=(0, 32), **options):
    return g.op("ADD", conv(g, x, 16, 48), g.op("PAD", x, [[0, 0], [0, 0], [0, 0], list(margins)]), **options)


def normalized(g, x):
    return g.op(SCALE, x, noise(1, 1, 1, 16), noise(16), padding="VALID", stride_h=1, stride_w=1, depth_multiplier=1)


# Each is what stands between two convolutions of 16 channels, and the operators that it becomes.
REWRITES = {
    "spatial pad": (
        padding.fold_spatial_pad,
        lambda g, x: depthwise(g, g.op("PAD", x, [[0, 0], [2, 1], [0, 3], [0, 0]]), 16, padding="VALID"),
        [SCALE],
    ),
    "wider shortcut": (
        partial(shortcuts.sum_without_channel_pad, block=16),
        lambda g, x: conv(g, wider_residual(g, x, fused_activation_function="RELU6"), 48, 16),
        [CONV, "ADD", CONV, "CONCATENATION", CONV],
    ),
    "wider shortcut before a relu": (
        partial(shortcuts.sum_without_channel_pad, block=16),
        lambda g, x: conv(g, g.op("RELU", wider_residual(g, x)), 48, 16),
        [CONV, "ADD", CONV, "CONCATENATION", CONV],
    ),
    "prelu": (blocked.prelu_as_convs, lambda g, x: prelu(g, x, 16), [SCALE, SCALE, "ADD"]),
    "narrow prelu": (
        partial(narrow.prelu_in_spare_channels, block=16),
        lambda g, x: conv(g, depthwise(g, depthwise(g, prelu(g, conv(g, x, 16, 4), 4), 4), 4), 4, 16),
        [CONV, SCALE, SCALE, CONV],
    ),
    "two narrow prelus": (
        partial(narrow.prelu_in_spare_channels, block=16),
        lambda g, x: conv(g, prelu(g, conv(g, prelu(g, conv(g, x, 16, 3), 3), 3, 8), 8), 8, 16),
        [CONV, CONV, CONV],
    ),
    "narrow prelu before a clamp": (
        partial(narrow.prelu_in_spare_channels, block=16),
        lambda g, x: conv(g, depthwise(g, prelu(g, conv(g, x, 16, 4), 4), 4, fused_activation_function="RELU"), 4, 16),
        [CONV, "PRELU", SCALE, CONV],
    ),
    "clamp": (
        blocked.clamp_in_conv,
        residual,
        [SCALE, "ADD", SCALE],
    ),
    "clamped sums": (
        scales.clamp_sums_in_sixths,
        lambda g, x: residual(g, residual(g, x)),
        [SCALE, "ADD", "INTERNAL_HARD_SIGMOID", SCALE, SCALE, "MUL", "ADD", "INTERNAL_HARD_SIGMOID", SCALE],
    ),
    "scale before a window": (
        convolutions.fold_scale_into_conv,
        lambda g, x: depthwise(
            g, normalized(g, conv(g, normalized(g, x), 16, 16, 2, padding="VALID")), 16, padding="VALID"
        ),
        [CONV, SCALE],
    ),
    "scale before a padding": (
        convolutions.fold_scale_into_conv,
        lambda g, x: depthwise(g, normalized(g, x), 16),
        [SCALE, SCALE],
    ),
    "gate": (
        blocked.spread_gates,
        lambda g, x: g.op("MUL", g.op("LOGISTIC", conv(g, g.op("MEAN", x, [1, 2], keep_dims=True), 16, 16, 1)), x),
        ["MEAN", CONV, "LOGISTIC", "RESIZE_NEAREST_NEIGHBOR", "MUL"],
    ),
    "widening": (
        partial(widening.widen_channels, block=16),
        lambda g, x: conv(g, channel_pad(g, g.op("MAX_POOL_2D", conv(g, x, 16, 22), **POOL), 4), 26, 16),
        [CONV, "MAX_POOL_2D", CONV],
    ),
    "widening past a sigmoid": (
        partial(widening.widen_channels, block=16),
        lambda g, x: conv(g, depthwise(g, g.op("LOGISTIC", conv(g, x, 16, 6)), 6), 6, 16),
        [CONV, "LOGISTIC", SCALE, CONV],
    ),
    "upsampling": (
        convolutions.conv_before_upsampling,
        lambda g, x: conv(g, g.op("RESIZE_BILINEAR", x, [16, 12]), 16, 16, 1, fused_activation_function="RELU"),
        [CONV, "RESIZE_BILINEAR", "RELU"],
    ),
}
# These leave the blocked layout whatever is done, only more cheaply.
CHEAPER = {
    "shortcut in the middle": (
        partial(shortcuts.sum_without_channel_pad, block=16),
        lambda g, x: conv(g, wider_residual(g, x, margins=[16, 16]), 48, 16),
        [CONV, "PAD", "ADD", CONV],
    ),
    "one filter": (
        blocked.single_filter_as_depthwise,
        lambda g, x: conv(g, conv(g, x, 16, 1), 1, 16),
        [SCALE, CONV, CONV],
    ),
    "outside sum": (
        blocked.enter_blocks_before_sums,
        lambda g, x: g.op("ADD", g.op("REVERSE_V2", x, [1]), x),
        ["REVERSE_V2", SCALE, "ADD"],
    ),
    "prelu outside the blocks": (
        blocked.prelu_as_convs,
        lambda g, x: g.op("REVERSE_V2", prelu(g, g.op("REVERSE_V2", x, [1]), 16), [2]),
        ["REVERSE_V2", "PRELU", "REVERSE_V2"],
    ),
    "depth to space": (
        blocked.depth_to_space_by_rows,
        lambda g, x: g.op("DEPTH_TO_SPACE", conv(g, x, 16, 64), block_size=2),
        [CONV, "RESHAPE", "TRANSPOSE", "RESHAPE"],
    ),
    "dirty channel pad": (
        partial(widening.widen_channels, block=16),
        lambda g, x: conv(g, channel_pad(g, g.op("LOGISTIC", conv(g, x, 16, 6)), 4), 10, 16),
        [CONV, "LOGISTIC", "SLICE", "PAD", CONV],
    ),
}


def between_convs(layers):
    g = Graph()
    return write(g.output(conv(g, layers(g, conv(g, g.input((2, 8, 6, 3)), 3, 16)), 16, 4)))


def rewritten(data, rewrite):
    program = resolved(load(data, Options()))
    program = program.with_graph(rewrite(program.entry.graph))
    return [op.name for op in program.entry.graph.ops], export(program, PLAIN)


def reorders(model):
    counts = node_counts(optimized(model))
    return counts["ReorderInput"] + counts["ReorderOutput"]


@pytest.mark.parametrize("name", REWRITES | CHEAPER)
def test_a_rewrite_leaves_the_expected_operators_and_the_same_results(name):
    rewrite, layers, expected = (REWRITES | CHEAPER)[name]
    data, x = between_convs(layers), noise(2, 8, 6, 3)
    operators, model = rewritten(data, rewrite)
    assert operators == [CONV, *expected, CONV]
    assert_allclose(run_onnx(model, x), run_litert(data, x), atol=2e-5)


@needs_blocks
@pytest.mark.parametrize("name", REWRITES)
def test_only_the_output_is_reordered(name):
    assert reorders(convert(between_convs(REWRITES[name][1]), target="cpu")) == 1


@needs_blocks
def test_clamped_sums_take_no_node_of_their_own():
    data = between_convs(REWRITES["clamped sums"][1])
    x = 8 * noise(2, 8, 6, 3)
    model = translate(load(data, Options()), for_cpu(channel_block(), fuses_hard_sigmoid=True))
    assert node_counts(model)["Conv"] == 4
    assert node_counts(optimized(model)).keys().isdisjoint({"Add", "HardSigmoid"}) == build.is_at_least(1, 25)
    assert_allclose(run_onnx(model, x), run_litert(data, x), atol=2e-5)


@needs_blocks
def test_a_gate_stays_blocked_with_an_open_batch():
    data = between_convs(REWRITES["gate"][1])
    x = noise(2, 8, 6, 3)
    model = convert(data, target="cpu", shapes={"t0": (None, 8, 6, 3)})
    assert reorders(model) == 1
    assert_allclose(run_onnx(model, x), run_litert(data, x), atol=2e-5)


@needs_blocks
@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("palm_detection_full", 4),
        ("face_landmark", 2),
        ("iris_landmark", 2),
        ("face_detection_short_range", 4),
    ],
)
def test_published_models_are_reordered_only_at_their_outputs(name, most):
    path = shared(f"corpus/mediapipe/{name}.tflite")
    assert reorders(convert(path, target="cpu")) <= most < reorders(convert(path))


@needs_blocks
def test_the_pose_model_is_also_reordered_where_its_mask_head_is_halved():
    path = shared("corpus/mediapipe/pose_landmark_full.tflite")
    halved_pictures = 2 if channel_block() == 16 else 0  # they have 8 channels, and each goes out and in again
    assert reorders(convert(path, target="cpu")) <= 5 + 2 * halved_pictures < reorders(convert(path))


@pytest.mark.parametrize("block", [0, 8, 16])
def test_the_rewrites_hold_for_every_kind_of_cpu(block):
    model = translate(load(detector(), Options()), for_cpu(block))
    assert verify(detector(), model).ok
    assert ("PRelu" in node_counts(model)) == (block == 0)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize(("depth", "size", "stride"), [(3, 3, 2), (3, 5, 1), (4, 2, 2), (2, 1, 3), (7, 4, 3)])
def test_a_first_convolution_reads_its_input_as_it_lies(depth, size, stride, padding):
    g = Graph()
    scaled = g.op("MUL", g.input((2, 9, 14, depth)), noise(depth))
    data = write(g.output(conv(g, scaled, depth, 16, size, stride_h=stride, stride_w=stride, padding=padding)))
    x = noise(2, 9, 14, depth)
    model = translate(load(data, Options()), for_cpu(8))
    assert [16, 1, size, size * depth] in [list(tensor.dims) for tensor in model.graph.initializer]
    assert_allclose(run_onnx(model, x), run_litert(data, x), atol=2e-5)


def test_an_open_batch_keeps_its_name_through_the_first_convolution():
    """Without it ONNX Runtime takes no two images to be of one size, and copies every residual sum."""
    data = between_convs(residual)
    model = translate(load(data, Options(shapes={"t0": (None, 8, 6, 3)})), for_cpu(8))
    inferred = onnx.shape_inference.infer_shapes(model).graph
    batch = model.graph.input[0].type.tensor_type.shape.dim[0].dim_param
    assert "Reshape" in node_counts(model)
    assert {info.type.tensor_type.shape.dim[0].dim_param for info in inferred.value_info} == {batch}


def test_a_channel_first_input_is_not_interleaved():
    data = between_convs(lambda g, x: x)
    assert node_counts(translate(load(data, Options(layout="nchw")), for_cpu(8))).keys() == {"Conv"}


def test_the_plain_graph_has_none_of_them():
    assert node_counts(convert(detector())).keys() >= {"PRelu", "Pad"}


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
@pytest.mark.parametrize("width", [48, 53])
@pytest.mark.parametrize(
    "layer",
    [
        {"depth": 3, "filters": 8, "size": 3, "stride": 2},
        {"depth": 3, "filters": 32, "size": 5, "stride": 1},
        {"depth": 1, "filters": 16, "size": 4, "stride": 3},
        {"depth": 8, "filters": 16, "size": 1, "stride": 1},
        {"depth": 32, "filters": 3, "size": 7, "stride": 1},
        {"depth": 12, "filters": 6, "size": 3, "stride": 2},
        {"depth": 8, "filters": 8, "size": 3, "stride": 1, "is_depthwise": True},
        {"depth": 2, "filters": 4, "size": 3, "stride": 1, "is_depthwise": True},
    ],
    ids=str,
)
@pytest.mark.parametrize("signed_weights", [False, True])
def test_packed_pixels_give_the_same_integers(layer, width, padding, signed_weights):
    g = Graph()
    x = g.input((2, 7, width, layer["depth"]), INT8)
    data = write(g.output(quantized_conv(g, x, padding=padding, **layer)))
    image = np.random.default_rng(0).integers(-128, 128, x.shape, np.int8)
    operators, model = rewritten(data, partial(packing.pack_pixels, signed_weights=signed_weights))
    assert [name for name in operators if name not in ("PAD", "SLICE")] == ["RESHAPE", CONV, "RESHAPE"]
    np.testing.assert_array_equal(run_onnx(model, image), run_onnx(convert(data), image))
    assert Runner(data, device="cpu").attempts[0].detail == "tuned graph, checked operator by operator"


def test_widened_integer_channels_give_the_same_integers():
    g = Graph()
    x = quantized_conv(g, g.input((1, 6, 5, 12), INT8), 12, 24)
    data = write(g.output(quantized_conv(g, quantized_conv(g, x, 24, 24, size=3, is_depthwise=True), 24, 5)))
    image = np.random.default_rng(0).integers(-128, 128, (1, 6, 5, 12), np.int8)
    operators, model = rewritten(data, partial(widening.widen_channels, block=8))
    assert operators == [CONV, SCALE, CONV]
    assert [32, 1, 3, 3] in [list(tensor.dims) for tensor in model.graph.initializer]
    np.testing.assert_array_equal(run_onnx(model, image), run_onnx(convert(data), image))


@pytest.mark.parametrize("mode", [{}, {"align_corners": True}, {"half_pixel_centers": True}], ids=str)
def test_resizing_by_matrix_products_agrees_with_the_reference(mode):
    g = Graph()
    data = write(g.output(g.op("RESIZE_BILINEAR", g.input((2, 5, 7, 9), INT8), [170, 310], **mode)))
    operators, model = rewritten(data, interpolation.resize_as_products)
    assert operators.count("BATCH_MATMUL") == 1 + operators.count("QUANTIZE") == 3
    assert verify(data, model).ok
