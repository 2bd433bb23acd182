"""Operator cases with random damage: each runs, or ends in one of our errors, and nothing else."""

import copy
import warnings

import numpy as np
import pytest

from lite2onnx import Limits, Lite2OnnxError
from lite2onnx.errors import InternalError
from lite2onnx.reader import read_model
from lite2onnx_reference import Interpreter
from tests.operators.cases import CASES
from tests.support.tflite_writer import write

LIMITS = Limits(tensor_bytes=1 << 22, loop_trips=100)
NUMBERS = (-(2**31), -2, -1, 0, 1, 5, 2**16, 2**31 - 1)
TRIALS = 6


def damage(graph, rng):
    def pick(choices):
        return choices[rng.integers(len(choices))]

    op, tensor = pick(graph.operators), pick(graph.tensors)
    numbers = [name for name, value in op.options.items() if type(value) is int]
    constants = [t for t in graph.tensors if t.data is not None and t.data.size and t.dtype in ("int32", "int64")]
    match rng.integers(6):
        case 0 | 1 if numbers:
            op.options[pick(numbers)] = pick(NUMBERS)
        case 0 | 1 | 2 if constants:
            target = pick(constants)
            target.data.flat[rng.integers(target.data.size)] = pick(NUMBERS)
        case 3 if op.inputs:
            op.inputs[rng.integers(len(op.inputs))] = pick([None, *op.inputs])
        case 4:
            op.inputs = pick([op.inputs[:-1], op.inputs + op.inputs[:1]])
        case _ if tensor.data is None:
            tensor.dtype = pick(["float32", "int8", "int64", "bool", "complex64"])


@pytest.mark.parametrize("operator", sorted({case.operators[0] for case in CASES}))
def test_damage_ends_in_our_own_errors(operator):
    rng = np.random.default_rng(0)
    cases = [case for case in CASES if case.operators[0] == operator]
    for case in rng.choice(cases, TRIALS):
        graphs = copy.deepcopy(case.example.graphs)
        damage(graphs[0], rng)
        with warnings.catch_warnings(action="error"):
            try:
                model = read_model(write(*graphs), LIMITS)
                outputs = Interpreter(model, limits=LIMITS).run(case.example.sequences[0][0])
            except Lite2OnnxError as error:
                assert not isinstance(error, InternalError), case.id
                assert not isinstance(error.__cause__, MemoryError | Warning), case.id
                continue
        main = model.subgraphs[0]
        assert [y.dtype for y in outputs] == [main.tensors[index].dtype for index in main.outputs], case.id
        assert all(y.nbytes <= LIMITS.tensor_bytes for y in outputs), case.id
