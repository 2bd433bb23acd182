import numpy as np
import pytest

from lite2onnx.reader import read_model
from lite2onnx_reference import Interpreter
from tests.support.tflite_writer import Graph, write


@pytest.fixture
def load():
    return lambda *graphs, **options: Interpreter(read_model(write(*graphs)), **options)


@pytest.fixture
def compute(load):
    """The results of one operator on constants."""

    def run(operator, *operands, results=("float32",), **options):
        g = Graph()
        outputs = load(g.output(*g.multi(operator, *operands, results=list(results), **options))).run([])
        return outputs[0] if len(outputs) == 1 else outputs

    return run


@pytest.fixture
def rng():
    return np.random.default_rng(0)
