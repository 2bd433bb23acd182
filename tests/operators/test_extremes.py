"""What does not fit the table in `cases/extremes.py`."""

import itertools

import numpy as np
import onnxruntime
import pytest
from ai_edge_litert import schema_py_generated as schema
from numpy.testing import assert_allclose, assert_array_equal

from lite2onnx import InputError, InvalidModelError, Limits, Reference, UnsupportedError, convert
from tests.operators.cases.detection import DECODING
from tests.support.graphs import run_onnx
from tests.support.litert import LiteRT, run_litert
from tests.support.networks import POOL
from tests.support.tflite_writer import Graph, Quantized, model_object, pack, write

OFFSET = {"offset": True}
X = np.array([1, 2, 3], np.float32)
BOUNDS = [-(2**31), -4, -3, -1, 0, 2, 3, 2**31 - 1]


def vector(number):
    return np.array([number], np.int32)


@pytest.mark.parametrize("masks", [{}, {"begin_mask": 1}, {"end_mask": 1}, OFFSET, OFFSET | {"begin_mask": 1}])
def test_slices_with_any_bounds_at_run_time(masks):
    g = Graph()
    operands = [g.input((None,)), *(g.input((1,), "int32") for _ in range(3))]
    data = write(g.output(g.op("STRIDED_SLICE", *operands, shape=(None,), **masks)))
    session = onnxruntime.InferenceSession(convert(data).SerializeToString(), providers=["CPUExecutionProvider"])
    names = [info.name for info in session.get_inputs()]
    litert, reference = LiteRT(data), Reference(data)
    for numbers in itertools.product(BOUNDS, BOUNDS, (-2, -1, 2)):
        inputs = [X, *map(vector, numbers)]
        (expected,) = reference.run(*inputs).values()
        assert_array_equal(*session.run(None, dict(zip(names, inputs, strict=True))), expected, str(numbers))
        if "offset" not in masks:  # with it, LiteRT does not clamp the result's size, and leaves part unwritten
            assert_array_equal(*litert(*inputs), expected, str(numbers))


@pytest.mark.parametrize("size", [3, None])
def test_reversed_slices_with_any_constant_bounds(size):
    g = Graph()
    x = g.input((size,))
    pairs = list(itertools.product(BOUNDS, BOUNDS))
    g.output(*(g.op("STRIDED_SLICE", x, [start], [stop], [-1]) for start, stop in pairs))
    for (start, stop), y in zip(pairs, run_onnx(convert(write(g)), X), strict=True):
        assert_array_equal(y, X[start:stop:-1], f"{start}:{stop}")


@pytest.mark.parametrize("operator", ["DIV", "FLOOR_DIV", "FLOOR_MOD"])
def test_an_integer_division_by_zero_is_an_error(operator):
    g = Graph()
    model = convert(write(g.output(g.op(operator, g.input((1,), "int32"), g.input((1,), "int32")))))
    with pytest.raises(Exception, match="out of data bounds"):
        run_onnx(model, vector(1), vector(0))


@pytest.mark.parametrize("operator", ["DIV", "FLOOR_DIV"])
def test_the_lowest_int32_divided_by_minus_one(operator):
    g = Graph()
    data = write(g.output(g.op(operator, g.input((1,), "int32"), g.input((1,), "int32"))))
    inputs = vector(-(2**31)), vector(-1)
    assert_array_equal(*run_onnx(convert(data), *inputs), vector(2**31 - 1 if operator == "DIV" else -(2**31)))


def test_a_segment_maximum_needs_memory_in_proportion_to_its_input():
    g = Graph()
    x = np.random.default_rng(0).normal(size=(20_000, 4)).astype(np.float32)
    ids = np.arange(len(x), dtype=np.int32) * 7 % 5000
    data = write(g.output(g.op("UNSORTED_SEGMENT_MAX", g.input(x.shape), ids, 5000)))
    assert_array_equal(*run_onnx(convert(data, limits=Limits(tensor_bytes=2 * x.nbytes)), x), *run_litert(data, x))


@pytest.mark.parametrize("operator", ["RANDOM_UNIFORM", "RANDOM_STANDARD_NORMAL"])
def test_a_seed_in_the_file_leaves_the_noise_an_input(operator):
    g = Graph()
    model = model_object(g.output(g.op(operator, [3], dtype="float32")))
    (op,) = model.subgraphs[0].operators
    op.builtinOptionsType = schema.BuiltinOptions.RandomOptions
    op.builtinOptions = schema.RandomOptionsT()
    op.builtinOptions.seed = 7
    assert [value.name for value in convert(pack(model)).graph.input] == ["noise"]


def test_a_sparsity_table_on_a_computed_tensor_is_ignored():
    g = Graph()
    model = model_object(g.output(g.op("RELU", g.op("NEG", g.input((3,))))))
    for tensor in model.subgraphs[0].tensors:
        tensor.sparsity = schema.SparsityParametersT()
    assert_array_equal(*run_onnx(convert(pack(model)), -X), X)


def test_a_window_larger_than_its_input_is_refused():
    g = Graph()
    window = {"padding": "VALID", "stride_h": 3, "stride_w": 3, "filter_height": 3, "filter_width": 3}
    with pytest.raises(UnsupportedError, match="larger than its input"):
        convert(write(g.output(g.op("MAX_POOL_2D", g.input((1, 7, 1, 2)), **window))))


def test_a_computed_result_with_several_scales_is_refused():
    g = Graph()
    x = g.input((1, 2), Quantized("int8", 0.1))
    y = g.op("ADD", x, x, shape=(1, 2), dtype=Quantized("int8", [0.1, 0.2], axis=1))
    with pytest.raises(UnsupportedError, match="ADD with a result that has several scales"):
        convert(write(g.output(y)))


class TestUnknownRank:
    @pytest.fixture
    def graph(self):
        g = Graph()
        return g.output(g.op("MEAN", g.input(None, name="x"), [-1]))

    def test_it_asks_for_the_shape(self, graph):
        with pytest.raises(UnsupportedError, match=r"'x', whose rank is unknown.*shapes="):
            convert(write(graph))

    def test_with_the_shape_it_converts(self, graph):
        model = convert(write(graph), shapes={"x": (None, 3)})
        assert_allclose(*run_onnx(model, np.stack([X, 2 * X])), [2, 4])

    def test_a_scalar_is_a_shape_too(self, graph):
        assert_array_equal(*run_onnx(convert(write(graph), shapes={"x": ()}), np.array(5, np.float32)), 5)

    def test_an_old_file_writes_a_scalar_in_the_same_way(self, graph):
        model = model_object(graph)
        for tensor in model.subgraphs[0].tensors:
            tensor.hasRank = False
        assert_array_equal(*run_onnx(convert(pack(model)), np.array(5, np.float32)), 5)


@pytest.mark.parametrize("dtype", ["int64", "uint64"])
@pytest.mark.parametrize(("operator", "function"), [("BITWISE_XOR", np.bitwise_xor), ("RIGHT_SHIFT", np.right_shift)])
def test_all_64_bits_count(operator, function, dtype):
    g = Graph()
    data = write(g.output(g.op(operator, g.input((6, 1), dtype), g.input((5,), dtype))))
    a = np.array([[0], [5], [-5], [2**63 - 1], [-(2**63)], [2**53 + 1]]).astype(dtype)
    b = np.array([0, 1, 31, 62, 63], dtype) if operator == "RIGHT_SHIFT" else a.ravel()[1:]
    assert_array_equal(*run_onnx(convert(data), a, b), function(a, b), strict=True)


UNSIGNED = np.array([0, 5, 2**63, 2**64 - 1, 2**63 - 1, 2**63 + 9], np.uint64)


@pytest.mark.parametrize(
    ("operator", "function"),
    [
        ("LESS", np.less),
        ("GREATER_EQUAL", np.greater_equal),
        ("MAXIMUM", np.maximum),
        ("MINIMUM", np.minimum),
        ("DIV", np.floor_divide),
        ("FLOOR_DIV", np.floor_divide),
        ("FLOOR_MOD", np.mod),
    ],
)
def test_the_top_bit_of_uint64_is_no_sign(operator, function):
    a, b = UNSIGNED[:, None], UNSIGNED[1:]
    expected = function(a, b)
    g = Graph()
    y = g.op(operator, g.input(a.shape, "uint64"), g.input(b.shape, "uint64"), dtype=expected.dtype.name)
    assert_array_equal(*run_onnx(convert(write(g.output(y))), a, b), expected, strict=True)


def test_the_extremes_of_uint64():
    g = Graph()
    x = g.input(UNSIGNED.shape, "uint64")
    places = [g.op(name, x, 0, dtype="int64", output_type="INT64") for name in ("ARG_MAX", "ARG_MIN")]
    top, _ = g.multi("TOPK_V2", x, 2, results=["uint64", "int32"])
    data = write(g.output(*places, g.op("REDUCE_MAX", x, [0]), top, g.op("RELU6", x)))
    results = [y.tolist() for y in run_onnx(convert(data), UNSIGNED)]
    assert results == [3, 0, 2**64 - 1, [2**64 - 1, 2**63 + 9], [0, 5, 6, 6, 6, 6]]


@pytest.mark.parametrize(
    ("operator", "options"),
    [
        ("L2_NORMALIZATION", {}),
        ("L2_POOL_2D", POOL),
        ("LOCAL_RESPONSE_NORMALIZATION", {"radius": 2, "bias": 1.5, "alpha": 0.3, "beta": 0.75}),
    ],
)
def test_squares_of_float16_do_not_overflow(operator, options):
    def applied_in(dtype):
        g = Graph()
        return write(g.output(g.op(operator, g.input(x.shape, dtype), **options)))

    x = np.linspace(300, 60_000, 28).astype(np.float16).reshape(1, 2, 2, 7)
    (expected,) = run_litert(applied_in("float32"), x.astype(np.float32), kernels="optimized")
    assert_allclose(*run_onnx(convert(applied_in("float16")), x), expected, rtol=1e-3)


def test_a_float16_product_of_a_transposed_batch():
    g = Graph()
    rows = g.op("TRANSPOSE", g.input((2, 4, 3), "float16"), [1, 0, 2])
    data = write(g.output(g.op("BATCH_MATMUL", rows, np.ones((3, 5), np.float16))))
    x = np.arange(24, dtype=np.float16).reshape(2, 4, 3)
    assert_array_equal(*run_onnx(convert(data), x), x.transpose(1, 0, 2) @ np.ones((3, 5), np.float16))


def test_the_sign_of_a_tiny_logistic_is_kept():
    g = Graph()
    gated = g.op("MUL", g.op("LOGISTIC", g.input((400,))), -1.0, fused_activation_function="SIGN_BIT")
    x = np.linspace(-80, -10, 400, dtype=np.float32)
    assert_array_equal(*run_onnx(convert(write(g.output(gated))), x), np.ones_like(x))


@pytest.mark.parametrize(("taken", "given"), [("float16", "float32"), ("float32", "float16"), ("float32", "float64")])
def test_arithmetic_keeps_the_width_of_its_floats(taken, given):
    g = Graph()
    data = write(g.output(g.op("GELU", g.input((3,), taken), dtype=given)))
    for opened in (convert, Reference):
        with pytest.raises(InvalidModelError, match=f"computes on {taken}, and the file declares a {given} result"):
            opened(data)


@pytest.mark.parametrize("size", [0, None])
def test_mirroring_an_empty_axis_divides_by_no_zero(size):
    g = Graph()
    y = g.op("MIRROR_PAD", g.input((2, size)), g.input((2, 2), "int32"), shape=(None, None), mode="SYMMETRIC")
    (result,) = run_onnx(convert(write(g.output(y))), np.zeros((2, 0), np.float32), np.int32([[1, 1], [0, 0]]))
    assert result.shape == (4, 0)


@pytest.mark.parametrize("target", ["plain", "cpu"])
def test_the_largest_of_any_number_of_timestamps(target):
    g = Graph()
    data = write(g.output(g.op("REDUCE_MAX", g.input((None,), "int64"), [0])))
    assert_array_equal(*run_onnx(convert(data, target=target), np.int64([2**60, 2**60 + 1, 5])), 2**60 + 1)


def test_a_pool_of_wide_integers_is_refused():
    g = Graph()
    with pytest.raises(UnsupportedError, match="a pool of int32"):
        convert(write(g.output(g.op("MAX_POOL_2D", g.input((1, 4, 4, 1), "int32"), **POOL))))


def test_a_complex_variable_is_refused():
    g = Graph()
    with pytest.raises(UnsupportedError, match="a complex variable"):
        convert(write(g.output(g.op("REAL", g.variable((2,), "complex64"), dtype="float32"))))


@pytest.mark.parametrize("part", ["float16", "float64"])
def test_the_parts_of_a_complex_number_are_as_wide_as_it_declares(part):
    g = Graph()
    z = g.op("FlexComplex", g.input((2,), part), g.input((2,), part), dtype="complex64")
    with pytest.raises(InvalidModelError, match="declared as COMPLEX64"):
        convert(write(g.output(z)))


def test_ragged_ranges_may_span_all_of_int32():
    g = Graph()
    bounds = np.int32([5, -(2**31), 2**31 - 1]), np.int32([3, 2**31 - 1, -9]), np.int32([-(2**31), 2**31 - 1, -(2**31)])
    operands = [g.input((3,), "int32") for _ in bounds]
    results = g.multi("FlexRaggedRange", *operands, results=["int64", "int32"])
    data = write(g.output(*results))
    for splits, values in (run_onnx(convert(data), *bounds), Reference(data).run(*bounds).values()):
        assert splits.tolist() == [0, 1, 4, 6]
        assert values.tolist() == [5, -(2**31), -1, 2**31 - 2, 2**31 - 1, -1]


def test_an_anchor_of_negative_size_is_rejected_as_in_litert():
    g = Graph()
    inputs = np.zeros((1, 2, 4), np.float32), np.ones((1, 2, 3), np.float32)
    operands = *(g.input(x.shape) for x in inputs), np.float32([[0, 0, 1, 1], [0, 0, -1, 1]])
    options = {**DECODING, "max_detections": 2, "max_classes_per_detection": 1, "nms_score_threshold": 0.0}
    data = write(g.output(*g.multi("TFLite_Detection_PostProcess", *operands, results=4, **options)))
    with pytest.raises(RuntimeError, match="ValidateBoxes"):
        run_litert(data, *inputs)
    with pytest.raises(InputError, match="an anchor has a negative size"):
        Reference(data).run(*inputs)


def test_an_integer_has_no_float_power():
    g = Graph()
    with pytest.raises(InvalidModelError, match="mix int32 and float32"):
        convert(write(g.output(g.op("POW", g.input((3,), "int32"), g.input((3,))))))


@pytest.mark.parametrize("operator", ["ADD", "DIV", "FLOOR_DIV", "FLOOR_MOD", "MAXIMUM", "MUL", "SUB"])
@pytest.mark.parametrize("dtypes", [("int8", "uint16"), ("uint16", "int8"), ("int16", "int32")])
def test_narrow_integers_of_two_types_do_not_mix(operator, dtypes):
    g = Graph()
    with pytest.raises(InvalidModelError, match=operator):
        convert(write(g.output(g.op(operator, *(g.input((3,), dtype) for dtype in dtypes)))))


def test_a_decision_sees_float16_as_it_is_rounded():
    g = Graph()
    y = g.op("CEIL", g.op("EXP", g.input((2,), "float16")))
    assert_array_equal(*run_onnx(convert(write(g.output(y))), np.float16([1e-4, 0.1])), [1, 2])


def test_a_decision_sees_float16_underflow():
    g = Graph()
    y = g.op("CEIL", g.op("SQUARE", g.input((2,), "float16")))
    assert_array_equal(*run_onnx(convert(write(g.output(y))), np.float16([1e-4, 2e-4])), [0, 1])


@pytest.mark.parametrize("operator", ["COS", "SIN"])
def test_an_angle_in_float16_is_taken_as_it_is_rounded(operator):
    g, x = Graph(), np.arange(500, 600, dtype=np.float16).reshape(1, 10, 10, 1)
    weight = np.full((1, 1, 1, 1), 1.1, np.float16)
    angles = g.op("CONV_2D", g.input(x.shape, "float16"), weight, np.float16([0]), stride_h=1, stride_w=1)
    (y,) = run_onnx(convert(write(g.output(g.op(operator, angles)))), x)
    assert_allclose(y, getattr(np, operator.lower())(x * weight), atol=1e-3)


def test_an_average_of_integers_rounds_ties_outward_at_any_size():
    g, x = Graph(), np.random.default_rng(0).integers(-30000, 30000, (1, 32, 48, 3), np.int16)
    window = {"padding": "SAME", "stride_h": 2, "stride_w": 1, "filter_height": 3, "filter_width": 2}
    image = g.input((1, None, None, 3), Quantized("int16", 0.5))
    data = write(g.output(g.op("AVERAGE_POOL_2D", image, dtype="int16", **window)))
    assert_array_equal(*run_onnx(convert(data), x), *Reference(data).run(x).values())


def test_sizes_whose_product_is_beyond_64_bits_are_refused():
    g = Graph()
    y = g.op("SCATTER_ND", g.input((1, 4), "int32"), g.input((1,)), [2**20] * 4, dtype="float32")
    with pytest.raises(InvalidModelError, match="does not fit 64 bits"):
        convert(write(g.output(y)))


@pytest.mark.parametrize(("stride", "row"), [(1, 0), (-1, 3)])
def test_a_single_row_without_a_start_is_the_first_in_the_stride_s_direction(stride, row):
    g, x = Graph(), np.arange(12, dtype=np.float32).reshape(4, 3)
    y = g.op("STRIDED_SLICE", g.input(x.shape), [1], [2], g.input((1,), "int32"), begin_mask=1, shrink_axis_mask=1)
    assert_array_equal(*run_onnx(convert(write(g.output(y))), x, np.int32([stride])), x[row])


def test_landmarks_of_rank_4_each_meet_the_matrix_of_their_own_sample():
    g, points = Graph(), np.arange(30, dtype=np.float32).reshape(2, 1, 5, 3)
    matrices = np.float32([np.diag([2, 3, 1, 1]), np.diag([5, 7, 1, 1])])
    y = g.op("TransformLandmarks", g.input(points.shape), g.input(matrices.shape), op_version=2)
    expected = points * np.float32([[2, 3, 1], [5, 7, 1]])[:, None, None]
    assert_array_equal(*run_onnx(convert(write(g.output(y))), points, matrices), expected, strict=True)


def test_a_single_row_before_the_first_is_rejected_as_in_tensorflow():
    g = Graph()
    y = g.op("STRIDED_SLICE", g.input((4, 3)), g.input((1,), "int32"), [0], [1], shrink_axis_mask=1)
    with pytest.raises(InputError, match="index -5 is out of range"):
        Reference(write(g.output(y))).run(np.zeros((4, 3), np.float32), np.int32([-5]))


def test_fake_quantization_of_float16_counts_its_steps_in_float32():
    g, x = Graph(), np.linspace(0, 2, 2000, dtype=np.float16)
    data = write(g.output(g.op("FAKE_QUANT", g.input(x.shape, "float16"), min=0.2, max=2.1, num_bits=4)))
    assert_array_equal(*run_onnx(convert(data), x), *Reference(data).run(x).values())
