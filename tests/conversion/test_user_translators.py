"""What a user's translator may do, and what it is told when it may not."""

import itertools
import math

import numpy as np
import pytest

import lite2onnx
from tests.support.tflite_writer import Graph, write

NAMES = (f"UserTranslated{number}" for number in itertools.count())


def model_with(translator, kernel=lambda x: x, shape=(2, 6)):
    """The operator, then a mean, whose node differs between opsets 17 and 18."""
    name = next(NAMES)
    lite2onnx.register_operator(name, translator=translator, kernel=kernel)
    g = Graph()
    return write(g.output(g.op("REDUCE_MAX", g.op(name, g.input(shape)), [1])))


@pytest.mark.parametrize(
    "question",
    [
        lambda x: x.dim(0) == 1,
        lambda x: x.dim(0) != 1,
        lambda x: np.int64(1) == x.dim(0),
        lambda x: x.dim(0) in (1, 2),
        lambda x: x.dim(0) == x.dim(1),
        lambda x: x.dims() == [1, 6],
        lambda x: x == 0.0,
    ],
)
def test_what_is_not_known_yet_cannot_be_compared(question):
    model = model_with(lambda g, x: -x if question(x) else x, shape=(None, 6))
    with pytest.raises(TypeError, match="not known before the model runs"):
        lite2onnx.convert(model)


def test_what_is_known_can_be():
    def translator(g, x):
        assert x.dim(1) == 6
        assert x in [None, x]
        return {x: -x}[x]

    assert lite2onnx.verify(model_with(translator, np.negative, shape=(None, 6))).ok


def gelu(x):
    return x * (1 + np.vectorize(math.erf, otypes="f")(x / math.sqrt(2))) / 2


@pytest.mark.parametrize(
    ("translator", "kernel", "opset"),
    [
        (lambda g, x: g.map("Mish", x), lambda x: x * np.tanh(np.logaddexp(x, np.float32(0))), 18),
        (lambda g, x: g.map("Gelu", x), gelu, 20),
        (lambda g, x: g.emit("ReduceMean", x, [0]), lambda x: x.mean(0, keepdims=True), 18),
        (lambda g, x: g.emit("Pad", x, [1, 2], None, [1]), lambda x: np.pad(x, [(0, 0), (1, 2)]), 18),
    ],
)
def test_an_operator_of_a_later_opset_raises_the_files(translator, kernel, opset):
    model = model_with(translator, kernel)
    for options, expected in ({}, opset), ({"target": "cpu"}, opset), ({"opset": 21}, 21):
        converted = lite2onnx.convert(model, **options)
        assert converted.opset_import[0].version == expected
        assert lite2onnx.verify(model, converted).ok
    with pytest.raises(lite2onnx.UnsupportedError, match=f"needs opset {opset} or later"):
        lite2onnx.convert(model, opset=17)


@pytest.mark.parametrize(
    ("op_type", "cause"), [("Swish", "needs ONNX's opset 24"), ("Swiss", "no operator called Swiss")]
)
def test_an_operator_that_cannot_be_written_is_not_the_models_fault(op_type, cause):
    with pytest.raises(lite2onnx.UnsupportedError, match=cause):
        lite2onnx.convert(model_with(lambda g, x: g.map(op_type, x)))
