"""The integer LSTM gives LiteRT's very bits, or its state would drift from call to call."""

from dataclasses import replace

import numpy as np
import pytest

from tests.operators.cases.recurrent import FORMS, TANH, integer_lstm
from tests.operators.dtypes import I16, QI8
from tests.operators.grid import feed, grid
from tests.operators.harness import Example
from tests.support.tflite_writer import Quantized


def for_many_calls(form, cell_bits, **options):
    operands = list(integer_lstm(feed(2, 20, 3, of=QI8), **form))
    operands[19] = replace(operands[19], dtype=Quantized(I16, 2**-cell_bits))
    (case,) = grid("UNIDIRECTIONAL_SEQUENCE_LSTM", [operands], **TANH, **options)

    def build(rng):
        return Example(case.build(rng).graphs, [[[operands[0].draw(rng)] for _ in range(6)]])

    return replace(case, id=f"{form}-{cell_bits}-{options}", build=build, steps=0)


CASES = [
    *(for_many_calls(form, 11) for form in FORMS[:4]),
    for_many_calls({}, 9, cell_clip=0.7),
    for_many_calls({}, 15),
    # Not with peepholes: LiteRT steps through those by the projection's width.
    for_many_calls({"cifg": True, "projection": True}, 13, proj_clip=0.3),
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.id)
def test_every_step_is_exact(case):
    case.check(case.in_reference())
    case.check(case.in_onnxruntime())


def test_float32_is_nearly_exact(converted):
    case = CASES[0]
    model = converted(case.data, integer_kernels=False)
    results = np.array([model(*inputs) for inputs in case.example.sequences[0]], int)
    assert np.mean(results != np.array(case.expected)) < 0.01
