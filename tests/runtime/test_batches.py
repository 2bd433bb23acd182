"""Which batch sizes get a session of their own."""

import numpy as np
import pytest

from lite2onnx import TensorInfo
from lite2onnx.runtime.batches import BatchSizes


class Named:
    def __init__(self, name):
        self.name = name
        self.is_closed = False
        self.result_names = ["z"]

    def run(self, arrays, cancel):
        return [self.name]

    def close(self):
        self.is_closed = True


@pytest.fixture
def opened():
    return []


@pytest.fixture
def run(opened):
    def capture(size):
        opened.append(size)
        return None if size == 7 else Named(size)

    sizes = BatchSizes(Named("any"), [TensorInfo(name, (None, 2), np.dtype("f4")) for name in "xy"], capture)
    return lambda size, other=None: sizes.run({"x": np.zeros((size, 2)), "y": np.zeros((other or size, 2))})["z"]


def test_each_size_is_captured_once(run, opened):
    assert [run(size) for size in (2, 1, 2, 1)] == [2, 1, 2, 1]
    assert opened == [2, 1]


def test_other_sizes_run_uncaptured(run, opened):
    assert [run(0), run(1000), run(1, other=2), run(7), run(7)] == ["any"] * 5
    assert opened == [7]


def test_sizes_that_keep_changing_do_not_keep_verifying(run, opened):
    for _ in range(100):
        assert [run(size) for size in range(1, 7)] == [1, 2, 3, 4, "any", "any"]
    assert opened == [1, 2, 3, 4]


def test_a_size_that_stays_displaces_the_least_recent(run):
    for size in (1, 2, 3, 4, 1):
        run(size)
    assert [run(5) for _ in range(60)][-1] == 5
    assert [run(size) for size in (1, 2, 3, 4)] == [1, "any", 3, 4]
