"""State in bound buffers behaves as state that is handed over on each call."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from lite2onnx import DeviceError, Runner
from lite2onnx.backends.sessions.streaming import StreamingSession
from tests.support.tflite_writer import Graph, write


def running_sum(length=3):
    """It adds the row of a table that the input picks to a variable, and returns the total."""
    main = Graph()
    first = Graph("first values")
    first.multi("ASSIGN_VARIABLE", _handle(first), np.zeros(length, np.float32), results=0)
    main.multi("CALL_ONCE", results=0, init_subgraph_index=1)
    handle = _handle(main)
    row = main.op(
        "GATHER",
        np.arange(20.0, dtype=np.float32).repeat(length).reshape(20, -1),
        main.input((), "int32"),
        dtype="float32",
    )
    total = main.op("ADD", main.op("READ_VARIABLE", handle, dtype="float32", shape=(length,)), row)
    main.multi("ASSIGN_VARIABLE", handle, total, results=0)
    return write(main.output(total), first)


def _handle(g):
    return g.op("VAR_HANDLE", dtype="resource", shared_name="total")


def step(runner, row):
    (total,) = runner.run(np.int32(row)).values()
    return total


@pytest.fixture
def runner():
    with Runner(running_sum(), "cpu") as runner:
        assert isinstance(runner._state.session, StreamingSession)
        yield runner


def test_results_stay_the_callers(runner):
    totals = [step(runner, row) for row in (1, 2, 3, 4, 5)]
    assert_array_equal(np.array(totals)[:, 0], [1, 3, 6, 10, 15])
    totals[-1][:] = 0
    assert_array_equal(step(runner, 1), [16] * 3)


@pytest.mark.parametrize("steps", [1, 2, 3])
def test_a_reset_after_any_step_starts_afresh(runner, steps):
    for _ in range(steps):
        step(runner, 7)
    runner.reset()
    assert [step(runner, 2)[0] for _ in range(3)] == [2, 4, 6]


def test_a_run_that_fails_leaves_the_state_as_it_was(runner):
    step(runner, 1)
    step(runner, 2)
    with pytest.raises(DeviceError, match="out of data bounds"):
        step(runner, 99)
    assert_array_equal(step(runner, 4), [7] * 3)


def test_large_results_are_not_copied():
    assert not isinstance(Runner(running_sum(20_000), "cpu")._state.session, StreamingSession)
