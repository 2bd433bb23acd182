"""A captured session reads its float outputs back as one array."""

import numpy as np
import pytest

from lite2onnx import Reference, convert
from lite2onnx.backends.devices.cpu import AS_WRITTEN
from lite2onnx.backends.sessions.joining import JoinedOutputs
from lite2onnx.backends.sessions.session import OrtSession
from tests.support.networks import noise
from tests.support.tflite_writer import Graph, write


def joined_graph(model, x):
    """The graph, once its results have been held to the reference's."""
    original = convert(model)
    outputs = JoinedOutputs(original)
    graph = outputs.join(original)
    found = outputs.split(OrtSession(graph, AS_WRITTEN, 1).run({graph.graph.input[0].name: x}))
    for value, expected in zip(original.graph.output, Reference(model).run(x).values(), strict=True):
        np.testing.assert_array_equal(found[value.name], expected, strict=True)
    return graph.graph


@pytest.mark.parametrize(
    ("shape", "axis", "concats"), [((1, 3, 2), 1, 1), ((2, 3, 2), 0, 1), ((2, 3, 2), 1, 2), ((1, 3, 2), -1, 2)]
)
def test_a_final_concat_is_left_to_the_host_if_its_parts_lie_end_to_end(shape, axis, concats):
    g = Graph()
    x = g.input(shape)
    negated = g.op("NEG", x)
    model = write(g.output(g.op("CONCATENATION", negated, g.op("ABS", x), axis=axis), negated))
    graph = joined_graph(model, noise(*shape))
    assert len(graph.output) == 1
    assert sum(node.op_type == "Concat" for node in graph.node) == concats


def test_scalars_inputs_and_outputs_that_others_read_are_joined_and_integers_are_not():
    g = Graph()
    x = g.input((2, 3))
    flat = g.op("RESHAPE", g.op("NEG", x), np.array([6], np.int32))
    largest = g.op("REDUCE_MAX", flat, np.array([0], np.int32))
    model = write(g.output(flat, g.op("CAST", flat, dtype="int32"), largest, x))
    assert len(joined_graph(model, noise(2, 3)).output) == 2


def test_one_computed_output_needs_no_joining():
    g = Graph()
    model = write(g.output(g.op("NEG", g.input((2, 3)))))
    assert [node.op_type for node in joined_graph(model, noise(2, 3)).node] == ["Neg"]
