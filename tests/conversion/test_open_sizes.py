"""A size that `shapes=` opens either varies, or gets a warning."""

import warnings

import pytest

import lite2onnx
from tests.support.networks import POOL, conv, detector, noise
from tests.support.tflite_writer import Graph, write

OPEN = {"image": (1, None, None, 3)}


def ending_in(operator, *operands):
    """It runs at 11 or 12 rows by 9 or 10 columns."""
    g = Graph()
    x = conv(g, g.input((1, 12, 10, 3), name="image"), 3, 2, stride=2)
    return write(g.output(g.op(operator, x, *operands)))


@pytest.mark.parametrize(
    ("operator", "operand"), [("RESHAPE", [1, 60]), ("RESHAPE", [-1, 60]), ("ADD", noise(1, 6, 5, 2))]
)
def test_a_model_that_runs_only_near_its_own_size(operator, operand):
    model = ending_in(operator, operand)
    message = rf"takes \[1, 12, 10, 3\], and not \[1, 28, 22, 3\], where operator 1 \({operator}\) does not fit"
    with pytest.warns(lite2onnx.VerificationWarning, match=message):
        converted = lite2onnx.convert(model, shapes=OPEN)
    with pytest.warns(lite2onnx.VerificationWarning, match=message):
        lite2onnx.verify(model, converted)
    with pytest.warns(lite2onnx.VerificationWarning, match=message):
        lite2onnx.Runner(model, "cpu", shapes=OPEN)


def test_a_model_that_takes_any_size_or_any_multiple():
    g = Graph()
    x = g.input((1, 12, 10, 3), name="image")
    halved = g.op("MAX_POOL_2D", x, **POOL)
    only_even_sizes = write(g.output(g.op("ADD", x, g.op("TILE", halved, [1, 2, 2, 1]))))
    with warnings.catch_warnings(action="error"):
        for model in (detector(), only_even_sizes):
            assert lite2onnx.verify(model, shapes=OPEN).ok
