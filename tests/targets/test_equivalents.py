"""What a target writes in place of an operator, at the values where it could differ."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lite2onnx import Reference, convert
from tests.support.graphs import node_counts, run_onnx
from tests.support.networks import noise, quantized_network, unary
from tests.support.tflite_writer import Graph, Quantized, write

HALVES = np.arange(-9, 10, dtype=np.float32) / 2
EDGES = np.concatenate(
    [
        HALVES,
        np.nextafter(HALVES[HALVES != 0], np.float32(9)),
        np.nextafter(HALVES[HALVES != 0], np.float32(-9)),
        np.float32([-0.0, 1e-30, -1e-30, 256, 2**23 + 1, -(2**23) - 1, 2**22 + 0.5, 3e38, -3e38, np.inf, -np.inf]),
    ]
)


@pytest.mark.parametrize(
    ("name", "function"),
    [("ABS", np.abs), ("FLOOR", np.floor), ("NEG", np.negative), ("ROUND", np.rint), ("SIGN", np.sign)],
)
def test_a_gpu_equivalent_is_exact(name, function):
    model = convert(unary(name, EDGES.shape), target="gpu")
    assert name.title() not in node_counts(model)
    assert_array_equal(run_onnx(model, EDGES)[0], function(EDGES))


def test_an_int32_remainder_is_exact_without_mod():
    lowest, highest = np.iinfo(np.int32).min, np.iinfo(np.int32).max
    a = np.int32([[lowest], [-7], [0], [7], [highest]])
    b = np.int32([lowest, -3, -1, 1, 3, highest])
    g = Graph()
    model = convert(
        write(g.output(g.op("FLOOR_MOD", g.input(a.shape, "int32"), g.input(b.shape, "int32")))), target="gpu"
    )
    assert "Mod" not in node_counts(model)
    assert_array_equal(run_onnx(model, a, b)[0], a.astype(np.int64) % b)


def test_indices_stay_int32_where_nothing_needs_more():
    g = Graph()
    data = write(g.output(g.op("ONE_HOT", g.input((3,), "int32"), 4, 1.0, 0.0, axis=-1, dtype="float32")))
    model = convert(data, target="gpu")
    assert "Cast" not in node_counts(model)
    assert_array_equal(run_onnx(model, np.int32([2, -1, 0]))[0], run_onnx(convert(data), np.int32([2, -1, 0]))[0])


def test_a_slice_backwards_is_a_gather():
    g = Graph()
    data = write(g.output(g.op("STRIDED_SLICE", g.input((5, 6)), [-1, 1], [0, 5], [-2, 2])))
    model = convert(data, target="gpu")
    assert node_counts(model) == {"Slice": 1, "Gather": 1}
    assert_array_equal(run_onnx(model, noise(5, 6))[0], noise(5, 6)[-1:0:-2, 1:5:2])


def test_atan2_is_right_to_the_last_places_without_atan():
    g = Graph()
    data = write(g.output(g.op("ATAN2", g.input((400,)), g.input((400,)))))
    y = noise(400) * np.logspace(-6, 6, 400, dtype=np.float32)
    x = noise(400, seed=1)
    x[:5] = 0
    model = convert(data, target="gpu")
    assert "Atan" not in node_counts(model)
    assert_allclose(run_onnx(model, y, x)[0], np.arctan2(y, x), rtol=5e-7)


@pytest.mark.parametrize("target", ["gpu", "portable"])
def test_a_float_becomes_a_bool_by_comparison(target):
    g = Graph()
    model = convert(write(g.output(g.op("CAST", g.input(EDGES.shape), dtype="bool"))), target=target)
    assert "Cast" not in node_counts(model)
    assert_array_equal(run_onnx(model, EDGES)[0], EDGES != 0)


def test_a_quantized_gpu_graph_is_all_floats_and_keeps_its_rounding():
    data = quantized_network(blocks=2)
    model = convert(data, target="gpu", io="float")
    assert node_counts(model).keys() == {"Add", "Ceil", "Clip", "Conv", "Mul", "Transpose"}
    image = np.random.default_rng(0).integers(-128, 128, (1, 24, 32, 3), np.int8)
    (stored,) = run_onnx(convert(data, target="gpu"), image)
    (expected,) = Reference(data).run(image).values()
    assert np.mean(stored != expected) < 0.01


def test_moving_rounded_floats_rounds_nothing_again():
    g = Graph()
    x = g.input((2, 6), Quantized("int8", 0.1, 3))
    data = write(g.output(g.op("TRANSPOSE", g.op("RESHAPE", x, [3, 4]), [1, 0])))
    assert node_counts(convert(data, target="gpu", io="float"))["Ceil"] == 1


@pytest.mark.parametrize("target", ["cpu", "portable"])
@pytest.mark.parametrize("height", [1, 7])
def test_a_crop_that_leaves_the_picture_is_gathered(target, height):
    g = Graph()
    image = g.input((2, height, 8, 5))
    crop = g.op("TransformTensorBilinear", image, g.input((2, 4, 4)), op_version=2, output_height=9, output_width=10)
    data = write(g.output(crop))
    turned = [[0.8, -0.3, 0, 1.1], [0.3, 0.8, 0, -0.7], [0, 0, 1, 0], [0, 0, 0, 1]]
    inputs = noise(2, height, 8, 5), np.float32([turned, np.eye(4)])
    model = convert(data, target=target)
    assert "GridSample" not in node_counts(model)
    (expected,) = Reference(data).run(*inputs).values()
    assert_allclose(run_onnx(model, *inputs)[0], expected, atol=1e-5)
