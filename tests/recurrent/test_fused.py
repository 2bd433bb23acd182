"""Which fused operators become ONNX's layers, and the cell clip, which those lack."""

import numpy as np
import pytest

from lite2onnx import InvalidModelError, Reference, convert
from tests.operators.cases import CASES
from tests.operators.cases.recurrent import bidirectional_lstm, bidirectional_rnn
from tests.operators.grid import grid
from tests.support.litert import LiteRT
from tests.support.tflite_writer import Graph, write

UNITS = 3


def counting_lstm(time, cell_clip, **options):
    """An input of 1 adds nearly 1 to each cell, and -1 takes that away, so a clip shows long after it is reached."""
    g = Graph()
    rng = np.random.default_rng(0)
    weights = [np.full((UNITS, 1), weight, np.float32) for weight in (0, 0, 6, 0)]
    recurrent = rng.uniform(-0.1, 0.1, (4, UNITS, UNITS)).astype(np.float32)
    biases = [np.full(UNITS, bias, np.float32) for bias in (9, 9, 0, 1)]
    states = g.variable((1, UNITS)), g.variable((1, UNITS))
    operands = g.input((1, time, 1)), *weights, *recurrent, *[None] * 3, *biases, None, None, *states
    options = {"fused_activation_function": "TANH", "cell_clip": cell_clip, **options}
    return write(g.output(g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, shape=(1, time, UNITS), **options)))


def up_and_down(steps, time):
    signal = np.zeros(-(-2 * steps // time) * time, np.float32)
    signal[: 2 * steps] = np.repeat([1, -1], steps)
    return signal.reshape(-1, 1, time, 1)


@pytest.mark.parametrize("cell_clip", [10.0, 2.5])
@pytest.mark.parametrize(("time", "is_open"), [(1, False), (4, False), (30, False), (30, True)])
def test_the_clip_holds_within_a_call_and_across_calls(converted, time, is_open, cell_clip):
    data = counting_lstm(None if is_open else time, cell_clip)
    model = converted(data)
    assert model.counts["LSTM"] == (time > 1)
    litert = LiteRT(data)
    for steps in (2, 7, 13, 1):
        for x in up_and_down(steps, time):
            model.check(litert, x)


def test_that_signal_tells_a_clip_from_none(converted):
    (x,) = up_and_down(13, 30)
    unclipped = converted(counting_lstm(30, 0.0))
    assert unclipped.counts["LSTM"] == 1
    assert unclipped.counts["If"] == unclipped.counts["Loop"] == 0
    assert np.abs(unclipped(x)[0] - LiteRT(counting_lstm(30, 10.0))(x)[0]).max() > 0.5


def test_without_if_a_clipped_lstm_is_unrolled(converted):
    data = counting_lstm(30, 10.0)
    model = converted(data, lacks=frozenset({"If"}), unrolled_trips=30)
    assert model.counts["LSTM"] == model.counts["If"] == model.counts["Loop"] == 0
    model.check(LiteRT(data), *up_and_down(13, 30))


def is_fixed_float(case):
    return "open" not in case.id and "qint" not in case.id and "quint" not in case.id


SEQUENCES = [case for case in CASES if "_SEQUENCE_" in case.operators[0] and is_fixed_float(case)]
SPECTRA = [case for case in CASES if case.operators[0] in ("RFFT2D", "AudioSpectrogram")]


@pytest.mark.parametrize("case", SEQUENCES[::3] + SPECTRA[::2], ids=lambda case: case.id)
def test_a_target_with_few_operators_gets_the_same_results(converted, case):
    lacks = frozenset({"DFT", "If", "LSTM", "RNN"})
    results = []
    for sequence in case.example.sequences:
        model = converted(case.data, lacks=lacks, unrolled_trips=8)
        assert model.counts.keys().isdisjoint(lacks | {"Loop"})
        results += [model(*inputs) for inputs in sequence]
    case.check(results)


@pytest.mark.parametrize(
    ("operator", "operands", "missing"),
    [("RNN", bidirectional_rnn, position) for position in (10, 11)]
    + [("LSTM", bidirectional_lstm, position) for position in (40, 41, 44, 47)],
)
def test_auxiliary_weights_are_all_given_or_none(operator, operands, missing):
    damaged = list(operands(time_major=False, merge=False, aux="weighted"))
    damaged[missing] = None
    case, *_ = grid(f"BIDIRECTIONAL_SEQUENCE_{operator}", [damaged], fused_activation_function="TANH")
    with pytest.raises(InvalidModelError, match="only some of its auxiliary weights"):
        convert(case.data)
    with pytest.raises(InvalidModelError, match="only some of its auxiliary weights"):
        Reference(case.data).run(*case.example.sequences[0][0])
