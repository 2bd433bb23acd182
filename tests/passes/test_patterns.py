import pytest

from lite2onnx.model.editor import Editor
from lite2onnx.passes.patterns import Constant, ResultOf, Wildcard, match
from lite2onnx.reader import read_model
from tests.support.networks import noise
from tests.support.tflite_writer import Graph, write

X, Y = Wildcard(), Wildcard()


def find(pattern, build):
    """Match the result of `build(g, a, b)`, where a and b are tensors 0 and 1."""
    g = Graph()
    result = build(g, g.input((2, 4)), g.input((2, 4)))
    editor = Editor(read_model(write(g.output(result))).subgraphs[0])
    return match(editor, pattern, result.index)


def test_a_part_used_twice_is_one_tensor():
    pattern = X + ResultOf("TANH", X)
    assert find(pattern, lambda g, a, b: g.op("ADD", b, g.op("TANH", b)))[X] == 1
    assert not find(pattern, lambda g, a, b: g.op("ADD", a, g.op("TANH", b)))


def test_only_commutative_operands_swap():
    assert find(X * ResultOf("TANH", Y), lambda g, a, b: g.op("MUL", g.op("TANH", a), b))[Y] == 0
    assert not find(X - ResultOf("TANH", Y), lambda g, a, b: g.op("SUB", g.op("TANH", a), b))


def test_a_later_mismatch_undoes_an_earlier_choice():
    assert find((X + Y) / X, lambda g, a, b: g.op("DIV", g.op("ADD", a, b), b))[X] == 1


@pytest.mark.parametrize(("value", "fits"), [(0.1, True), ([0.1] * 4, True), (0.10001, False), ([0.1, 0, 0, 0], False)])
def test_a_number_is_a_constant_of_that_value(value, fits):
    assert bool(find(X * 0.1, lambda g, a, b: g.op("MUL", a, value))) == fits


def test_a_fused_activation_must_be_asked_for():
    def build(g, a, b):
        return g.op("ADD", a, b, fused_activation_function="RELU")

    assert not find(X + Y, build)
    assert find(ResultOf("ADD", X, Y, fused_activation_function="RELU"), build)


def test_no_operand_is_overlooked():
    weights, bias = Constant(), Constant()
    optional = ResultOf("FULLY_CONNECTED", X, weights, bias) | ResultOf("FULLY_CONNECTED", X, weights)

    def with_bias(g, a, b):
        return g.op("FULLY_CONNECTED", a, noise(3, 4), noise(3))

    assert bias in find(optional, with_bias)
    assert bias not in find(optional, lambda g, a, b: g.op("FULLY_CONNECTED", a, noise(3, 4), None))
    assert bias not in find(optional, lambda g, a, b: g.op("FULLY_CONNECTED", a, noise(3, 4)))
    assert not find(ResultOf("FULLY_CONNECTED", X, Constant()), with_bias)
