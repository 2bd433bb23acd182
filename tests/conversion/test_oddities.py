"""Files that LiteRT reads in a way that their labels do not suggest."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lite2onnx import InvalidModelError, Lite2OnnxError, Reference, Runner, UnsupportedError, convert
from tests.support.graphs import run_onnx
from tests.support.litert import run_litert
from tests.support.networks import POOL, noise
from tests.support.tflite_writer import Graph, Quantized, model_object, pack, write

BYTES = np.random.default_rng(0).integers(0, 256, (1, 6, 4, 3), np.uint8)


def scaled_indices(g):
    indices = g.constant([2, 0], Quantized("int32", 0.1))
    return g.op("GATHER", g.input((3, 2)), indices, dtype="float32"), noise(3, 2)


def scaled_narrow_indices(g):
    indices = g.constant([2, 0], Quantized("int16", 0.1))
    return g.op("GATHER", g.input((3, 2)), indices, dtype="float32"), noise(3, 2)


def resize_between_scales(g):
    x = g.input(BYTES.shape, Quantized("uint8", 0.1, 3))
    return g.op("RESIZE_BILINEAR", x, [12, 8], dtype=Quantized("uint8", 0.3, 100)), BYTES


def resize_from_plain_to_scaled(g):
    return g.op("RESIZE_BILINEAR", g.input(BYTES.shape, "uint8"), [12, 8], dtype=Quantized("uint8", 0.3, 100)), BYTES


def resize_from_scaled_to_plain(g):
    return g.op("RESIZE_BILINEAR", g.input(BYTES.shape, Quantized("uint8", 0.1, 3)), [12, 8], dtype="uint8"), BYTES


def max_pool_between_scales(g):
    x = g.input(BYTES.shape, Quantized("uint8", 0.1, 3))
    pool = POOL | {"fused_activation_function": "RELU"}
    return g.op("MAX_POOL_2D", x, dtype=Quantized("uint8", 0.1, 200), **pool), BYTES


def reshape_between_scales(g):
    return g.op("RESHAPE", g.input(BYTES.shape, Quantized("uint8", 0.1, 3)), [-1], dtype=Quantized("uint8", 1.0)), BYTES


def split_between_scales(g):
    x = g.input(BYTES.shape, Quantized("uint8", 0.1, 3))
    _, second = g.multi("SPLIT", 1, x, results=[x.dtype, Quantized("uint8", 0.3, 100)], num_splits=2)
    return second, BYTES


def maximum_of_plain_and_scaled(g):
    floor = g.constant([100], Quantized("uint8", 0.1))
    return g.op("MAXIMUM", g.input(BYTES.shape, "uint8"), floor, dtype=floor.dtype), BYTES


def minimum_with_a_scale_for_each_channel(g):
    ceiling = g.constant([100, 50, 200], Quantized("uint8", [0.1, 0.2, 0.3], axis=0))
    return g.op("MINIMUM", g.input(BYTES.shape, "uint8"), ceiling), BYTES


def masked_offset_slice(g):
    return g.op("STRIDED_SLICE", g.input((6, 7)), [1, 2], [3, 4], [1, 2], begin_mask=2, offset=True), noise(6, 7)


def many_ties(g):
    kernel = g.constant(np.eye(3).reshape(3, 1, 1, 3), Quantized("uint8", 0.5))
    x, bias = g.input(BYTES.shape, Quantized("uint8", 0.25)), g.constant([0] * 3, Quantized("int32", 0.125))
    return g.op("CONV_2D", x, kernel, bias, padding="SAME", stride_h=1, stride_w=1), BYTES


@pytest.mark.parametrize(
    "build",
    [
        scaled_indices,
        scaled_narrow_indices,
        resize_between_scales,
        resize_from_plain_to_scaled,
        resize_from_scaled_to_plain,
        max_pool_between_scales,
        reshape_between_scales,
        split_between_scales,
        maximum_of_plain_and_scaled,
        minimum_with_a_scale_for_each_channel,
        masked_offset_slice,
        many_ties,
    ],
)
def test_all_follow_litert(build):
    y, x = build(g := Graph())
    data = write(g.output(y))
    (expected,) = run_litert(data, x, kernels="reference")
    results = *run_onnx(convert(data), x), *Reference(data).run(x).values(), *Runner(data, "cpu").run(x).values()
    for actual in results:
        assert_allclose(actual.astype(float), expected.astype(float), atol=x.dtype == np.uint8, strict=True)


@pytest.mark.parametrize("mode", [{}, {"align_corners": True}, {"half_pixel_centers": True}], ids=str)
@pytest.mark.parametrize("dtype", ["uint8", "int8"])
@pytest.mark.parametrize("height", [6, None])
def test_plain_pixels_are_rounded_when_they_are_resized(height, dtype, mode):
    def resized_to(size):
        g = Graph()
        return write(g.output(g.op("RESIZE_BILINEAR", g.input((1, height, 4, 3), dtype), size, **mode)))

    x = BYTES.view(dtype)
    exact = resized_to([11, 13] if "align_corners" in mode else [12, 16])  # ratios that LiteRT's 10 bits hold
    (expected,) = run_litert(exact, x, kernels="reference")
    for actual in (*run_onnx(convert(exact), x), *Reference(exact).run(x).values()):
        assert_array_equal(actual, expected, strict=True)
    near_ties = resized_to([9, 30])
    assert_array_equal(*run_onnx(convert(near_ties), x), *Reference(near_ties).run(x).values())


def test_wide_integers_are_not_resized():
    g = Graph()
    with pytest.raises(UnsupportedError, match="a bilinear resize of int32"):
        convert(write(g.output(g.op("RESIZE_BILINEAR", g.input(BYTES.shape, "int32"), [12, 8]))))


@pytest.mark.parametrize("operator", ["RESIZE_BILINEAR", "AVERAGE_POOL_2D"])
def test_an_average_between_scales_without_rounding(operator):
    g = Graph()
    x = g.op("RELU", g.input(BYTES.shape, Quantized("uint8", 0.1, 3)))
    operands, options = ([[12, 8]], {}) if operator == "RESIZE_BILINEAR" else ([], POOL)
    data = write(g.output(g.op(operator, x, *operands, dtype=Quantized("uint8", 0.3, 100), **options)))
    (expected,) = run_litert(data, BYTES, kernels="reference")
    (actual,) = Runner(data, "cpu", dequantize=True).run(BYTES).values()
    assert_allclose(actual.astype(int), expected, atol=1)


@pytest.mark.parametrize("dtype", ["uint8", "int8"])
def test_an_average_from_scaled_to_plain_integers_is_rounded(dtype):
    g = Graph()
    data = write(g.output(g.op("AVERAGE_POOL_2D", g.input(BYTES.shape, Quantized(dtype, 0.1, 3)), dtype=dtype, **POOL)))
    x = BYTES.view(dtype)
    assert_array_equal(*run_onnx(convert(data), x), *run_litert(data, x, kernels="reference"), strict=True)


def test_a_split_between_scales_rounds_each_part_even_without_rounding():
    g = Graph()
    x = g.op("LOGISTIC", g.input(BYTES.shape, Quantized("uint8", 0.03, 128)), dtype=Quantized("uint8", 1 / 256))
    first, second = g.multi("SPLIT", 1, x, results=[x.dtype, Quantized("uint8", 0.3, 100)], num_splits=2)
    data = write(g.output(g.op("DEQUANTIZE", first, dtype="float32"), second))
    expected, _ = Reference(data, dequantize=True).run(BYTES).values()
    assert_allclose(run_onnx(convert(data, dequantize=True), BYTES)[0], expected, atol=1e-6)


@pytest.mark.parametrize("condition", [False, True])
def test_the_place_of_a_scalar_has_no_coordinates(condition):
    g = Graph()
    data = write(g.output(g.op("WHERE", g.input((), "bool"), dtype="int64", shape=(None, None))))
    (places,) = run_onnx(convert(data), np.array(condition))
    assert places.shape == (int(condition), 0)


def test_densify_copies_the_integers():
    g = Graph()
    y = g.op("DENSIFY", g.input(BYTES.shape, Quantized("uint8", 0.1, 3)), dtype=Quantized("uint8", 0.3, 100))
    assert_array_equal(*run_onnx(convert(write(g.output(y))), BYTES), BYTES)


def test_a_squeeze_of_every_axis_stops_where_an_open_size_is_1():
    g = Graph()
    model = convert(write(g.output(g.op("SQUEEZE", g.input((None, 1, 3)), shape=(None, 3)))))
    x = noise(2, 1, 3)
    assert_array_equal(*run_onnx(model, x), x[:, 0], strict=True)
    with pytest.raises(Exception, match="out of data bounds"):
        run_onnx(model, x[:1])


@pytest.mark.parametrize("shape", [(2, 4), (2, 5, 4)])
def test_a_result_that_does_not_fit_its_scales_is_refused(shape):
    g = Graph()
    y = g.op("QUANTIZE", g.input(shape), dtype=Quantized("int8", [0.1, 0.2, 0.3], axis=1), shape=(2, 3, 4))
    with pytest.raises(Lite2OnnxError, match="3 scales along axis 1"):
        Reference(write(g.output(y))).run(noise(*shape))
    with pytest.raises(InvalidModelError, match="3 scales along axis 1"):
        convert(write(g))


def test_an_integer_bias_needs_an_input_with_one_scale():
    g = Graph()
    x = g.input((2, 3), Quantized("int8", [0.1, 0.2], axis=0))
    weights = g.constant(np.ones((2, 3), np.int8), Quantized("int8", 0.1))
    bias = g.constant([100, 200], Quantized("int32", 0.01))
    data = write(g.output(g.op("FULLY_CONNECTED", x, weights, bias, dtype=Quantized("int8", 0.1))))
    for opened in (convert, Reference):
        with pytest.raises(InvalidModelError, match="an input with several scales"):
            opened(data)


def test_a_scale_on_computed_indices_means_nothing():
    g = Graph()
    data = write(g.output(g.op("GATHER_ND", noise(4, 5), g.input((3, 1), Quantized("int16", 0.1)), dtype="float32")))
    assert_array_equal(*run_onnx(convert(data), np.int16([[3], [0], [2]])), noise(4, 5)[[3, 0, 2]])


def test_a_variable_with_values_in_the_file_is_refused():
    g = Graph()
    addend = g.constant([1.0])
    addend.is_variable = True
    with pytest.raises(InvalidModelError, match="both a variable and a constant"):
        convert(write(g.output(g.op("ADD", g.input((1,)), addend))))


@pytest.mark.parametrize("target", ["plain", "cpu"])
def test_a_variable_that_is_computed_before_it_is_read_is_no_state(target):
    g = Graph()
    addend = g.op("NEG", g.constant([1.0]))
    addend.is_variable = True
    model = convert(write(g.output(g.op("ADD", g.input((1,)), addend))), target=target)
    assert_allclose(run_onnx(model, np.float32([3])), [[2]])


def test_a_variable_that_a_result_feeds_back_is_refused():
    g = Graph()
    total = g.variable((1,))
    y = g.op("ADD", g.input((1,)), total)
    g.op("NEG", y)
    model = model_object(g.output(y))
    model.subgraphs[0].operators[1].outputs = [model.subgraphs[0].operators[0].inputs[1]]
    with pytest.raises(UnsupportedError, match="a variable that an operator's result overwrites"):
        convert(pack(model))


def test_a_graph_without_outputs_is_refused():
    g = Graph()
    g.op("NEG", g.input((1,)))
    with pytest.raises(UnsupportedError, match="without outputs"):
        convert(write(g))


@pytest.mark.parametrize("pool", ["MAX_POOL_2D", "AVERAGE_POOL_2D"])
def test_zeros_padded_before_a_pool_count(pool):
    g, x = Graph(), np.full((1, 5, 4, 3), -1, np.float32)
    padded = g.op("PAD", g.input(x.shape), [[0, 0], [1, 0], [0, 2], [0, 0]])
    data = write(g.output(g.op(pool, padded, padding="VALID", stride_h=1, stride_w=1, filter_height=3, filter_width=3)))
    (actual,) = run_onnx(convert(data, layout="nchw"), x.transpose(0, 3, 1, 2))
    assert_allclose(actual.transpose(0, 2, 3, 1), *run_litert(data, x), atol=1e-6)


@pytest.mark.parametrize("operator", ["ADD", "MUL"])
def test_a_result_far_beyond_its_range_saturates(operator):
    g, x = Graph(), np.full((4, 16), 200, np.uint8)
    a, b = (g.input(x.shape, Quantized("uint8", 0.02)) for _ in range(2))
    (y,) = run_onnx(convert(write(g.output(g.op(operator, a, b, dtype=Quantized("uint8", 1e-10))))), x, x)
    assert (y == 255).all()


def test_scales_along_an_open_axis_fix_its_size():
    g = Graph()
    x = g.input((3, 2), Quantized("int8", [0.1, 0.2, 0.3], axis=0))
    model = model_object(g.output(g.op("DEQUANTIZE", x, dtype="float32")))
    model.subgraphs[0].tensors[0].shapeSignature = [-1, -1]
    assert Reference(pack(model)).inputs[0].shape == (3, None)


def test_a_scale_on_the_indices_of_a_sparse_lookup_means_nothing():
    g, table = Graph(), noise(3, 4)
    indices = g.input((2, 2), Quantized("uint8", 0.1))
    operands = [2, 0], indices, [2, 1], np.float32([1, 1]), table
    data = write(g.output(g.op("EMBEDDING_LOOKUP_SPARSE", *operands, combiner="SUM", dtype="float32")))
    x = np.uint8([[0, 0], [1, 0]])
    assert_array_equal(*Reference(data).run(x).values(), table[[2, 0]])
    assert_array_equal(*run_onnx(convert(data), x), table[[2, 0]])
