"""The reference's TensorLists, which the translator is held to, and what neither takes."""

import numpy as np
import pytest

import lite2onnx
from tests.operators.cases.lists import EXPECTED
from tests.recurrent.graphs import flex
from tests.support.tflite_writer import Graph, write


@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: case.id)
def test_the_reference_equals_numpy(case):
    (calls,) = case.example.sequences
    for inputs, outputs in zip(calls, case.in_reference(), strict=True):
        for got, want in zip(outputs, EXPECTED[case](*inputs), strict=True):
            np.testing.assert_allclose(got, want, atol=1e-6, strict=True)


@pytest.mark.parametrize(("second_size", "second_index"), [(3, 1), (2, 2)], ids=["ragged", "beyond the end"])
def test_a_write_that_does_not_fit_fails_the_run(second_size, second_index):
    g = Graph()
    items = flex(g, "TensorListSetItem", flex(g, "TensorListReserve", [-1], 2), 0, g.input((None,)))
    items = flex(g, "TensorListSetItem", items, g.input((), "int32"), g.input((None,)))
    data = write(g.output(flex(g, "TensorListStack", items, [-1], results=[g.tensor((2, None))])))
    good = np.ones(2, np.float32), np.int32(1), np.ones(2, np.float32)
    for model in lite2onnx.Reference(data), lite2onnx.Runner(data, "cpu", samples=[good]):
        with pytest.raises(lite2onnx.Lite2OnnxError):
            model.run(good[0], np.int32(second_index), np.ones(second_size, np.float32))
