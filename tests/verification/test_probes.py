"""The inputs that verification makes up."""

import numpy as np
import pytest

from lite2onnx import verify
from lite2onnx.options import Options
from lite2onnx.program import load
from lite2onnx.verification.probes import search
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx.verification.verifier import Verifier
from tests.support.networks import detector, noise, quantized_network, unary
from tests.support.tflite_writer import Graph, Quantized, write


def probes_of(data, **options):
    return search.find_probes(ReferenceModel(load(data, Options.checked(options))))


@pytest.mark.parametrize("layout", ["nhwc", "nchw"])
def test_an_image_gets_pictures_and_noise_at_the_usual_scales(layout):
    images = [probe.inputs[0] for probe in probes_of(detector((1, 48, 48, 3)), layout=layout)]
    assert [(round(image.min() / image.max()), round(image.max(), -1)) for image in images] == [
        (0, 0),
        (-1, 0),
        (0, 250),
    ]
    axis = layout.index("w")
    roughness = [np.median(np.abs(np.diff(image, axis=axis))) / np.ptp(image) for image in images]
    assert [value < 0.1 for value in roughness] == [True, False, True]


def test_an_input_that_is_quantized_at_once_is_probed_over_that_range():
    g = Graph()
    data = write(g.output(g.op("QUANTIZE", g.input((1000,)), dtype=Quantized("uint8", 4.0, 5))))
    x = probes_of(data)[0].inputs[0]
    assert -20 <= x.min() < -10 < 990 < x.max() <= 1000


@pytest.mark.parametrize(
    ("operator", "operands", "result", "options"),
    [
        ("TRANSPOSE", [(4,)], (4, 2, 5, 3), {}),
        ("RESHAPE", [(2,)], (8, 15), {}),
        ("BROADCAST_TO", [(5,)], (7, 2, 3, 4, 5), {}),
        ("EXPAND_DIMS", [()], (2, 3, 1, 4, 5), {}),
        ("SUM", [(2,)], (3, 5), {"keep_dims": False}),
        ("REDUCE_MAX", [(2,)], (2, 1, 4, 1), {"keep_dims": True}),
        ("TILE", [(4,)], (2, 36, 4, 10), {}),
        ("PAD", [(4, 2)], (2, 30, 5, 5), {}),
        ("SLICE", [(4,), (4,)], (1, 2, 3, 5), {}),
        ("RESIZE_NEAREST_NEIGHBOR", [(2,)], (2, 17, 13, 5), {}),
    ],
)
def test_shapes_axes_and_permutations_follow_from_the_declared_shapes(operator, operands, result, options):
    g = Graph()
    inputs = [g.input((2, 3, 4, 5)), *(g.input(shape, "int32") for shape in operands)]
    data = write(g.output(g.op(operator, *inputs, shape=result, **options)))
    assert {probe.expected[0].shape for probe in probes_of(data)} == {result}
    assert verify(data).ok


def test_a_permutation_is_found_where_no_shape_is_declared():
    g = Graph()
    data = write(g.output(g.op("TRANSPOSE", g.input((2, 3, 1, 4, 5, 2)), g.input((6,), "int32"))))
    assert sorted(probes_of(data)[0].inputs[1]) == list(range(6))


@pytest.mark.parametrize("shape", [(None, None), (None, 7, None)])
def test_open_sizes_are_fitted_to_a_constant_shape(shape):
    g = Graph()
    rows = g.op("RESHAPE", g.input(shape), [-1, 791])
    assert verify(write(g.output(g.op("FULLY_CONNECTED", rows, noise(2, 791))))).ok


def test_a_quantized_root_gets_positive_numbers():
    g = Graph()
    x = g.input((64,), Quantized("int16", 0.001))
    assert verify(write(g.output(g.op("RSQRT", x, dtype=Quantized("int16", 0.001))))).ok


def test_large_integers_go_to_values_and_never_to_indices_or_sizes():
    g = Graph()
    picked = g.op("GATHER", g.input((9,), "int64"), g.input((4,), "int32"), dtype="int64")
    data = write(g.output(g.op("TILE", picked, g.input((1,), "int32"))))
    times, indices, repeats = probes_of(data)[-1].inputs
    assert times.min() > 2**53
    assert max(indices.max(), repeats.max()) < 10


def test_a_position_that_becomes_an_angle_stays_small():
    g = Graph()
    angle = g.op("CAST", g.input((4,), "int32"), dtype="float32")
    data = write(g.output(g.op("SIN", angle), g.op("NEG", g.input((4,), "int32"))))
    positions, counts = probes_of(data)[-1].inputs
    assert np.abs(positions).max() < 10
    assert counts.min() > 2**24


def test_a_large_quantized_model_gets_one_probe_unless_it_is_replayed(monkeypatch):
    monkeypatch.setattr(search, "_AMPLE_VALUES", 1000)
    reference = ReferenceModel(load(quantized_network(blocks=1), Options()))
    assert len(Verifier(reference, (), 2e-3).probes) == 1
    assert len(search.find_probes(reference, at_least_two=True)) == 2
    assert len(probes_of(unary("NEG", (2000,)))) == 3
