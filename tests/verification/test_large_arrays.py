"""Large arrays take faster ways through the reference, which must end where the plain ones do."""

import numpy as np
import pytest

from lite2onnx import Reference
from lite2onnx_reference import blocks, step
from lite2onnx_reference.quantization import round_half_away
from tests.support.litert import run_litert
from tests.support.networks import conv, noise
from tests.support.tflite_writer import Graph, Quantized, write


@pytest.mark.parametrize("dtype", ["float32", "float16", Quantized("int8", 0.03, 7), Quantized("int16", 1e-4)], ids=str)
@pytest.mark.parametrize("second", [None, (), (1, 1, 1, 1), (3, 7, 5), (5,)], ids=str)
def test_blocks_and_tables_give_what_whole_arrays_do(monkeypatch, dtype, second):
    g = Graph()
    x = g.input((3, 7, 5), dtype)
    y = g.op("TANH", x) if second is None else g.op("SUB", x, g.input(second, dtype), fused_activation_function="RELU")
    reference = Reference(write(g.output(y)))
    inputs = [(noise(*info.shape) * 40).astype(info.dtype) for info in reference.inputs]
    (whole,) = reference.run(*inputs).values()
    monkeypatch.setattr(blocks, "BLOCK", 16)
    monkeypatch.setattr(step, "BLOCK", 16)
    np.testing.assert_array_equal(*reference.run(*inputs).values(), whole, strict=True)


@pytest.mark.parametrize("padding", ["SAME", "VALID"])
def test_a_convolution_with_few_filters_matches_litert(padding):
    g = Graph()
    data = write(g.output(conv(g, g.input((2, 9, 11, 16)), 16, 2, size=4, padding=padding, dilation_w_factor=2)))
    x = noise(2, 9, 11, 16)
    np.testing.assert_allclose(*Reference(data).run(x).values(), *run_litert(data, x), atol=1e-5)


def test_ties_round_away_from_zero_and_their_neighbours_do_not():
    x = np.float32([0.5, -0.5, 2.5, -2.5, 0.49999997, -1.4999999, 8388609])
    np.testing.assert_array_equal(round_half_away(x), [1, -1, 3, -3, 0, -1, 8388609])
