import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lite2onnx import convert
from tests.support.graphs import run_onnx
from tests.support.tflite_writer import Graph, Quantized, write


@pytest.mark.parametrize("target", ["plain", "cpu", "gpu"])
@pytest.mark.parametrize("scales", [0.5, [0.5, 0.25]], ids=["one scale", "one for each filter"])
def test_a_bias_that_is_an_input_counts_in_steps_of_the_accumulator(scales, target):
    g = Graph()
    x = g.input((1, 1, 1, 1), Quantized("int8", 0.25))
    bias = g.input((2,), Quantized("int32", 7.0))
    kernel = g.constant(np.full((2, 1, 1, 1), 4), Quantized("int8", scales))
    y = g.op("CONV_2D", x, kernel, bias, dtype=Quantized("int8", 0.125), padding="SAME", stride_h=1, stride_w=1)
    (result,) = run_onnx(convert(write(g.output(y)), target=target), np.int8([[[[3]]]]), np.int32([20, -40]))
    assert_array_equal(result.ravel(), np.array([12 + 20, 12 - 40]) * scales * 2)
