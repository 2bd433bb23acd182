"""Core ML must never see an open size, and DirectML is faster without. The CPU provider stands in for both."""

from dataclasses import replace

import pytest
from numpy.testing import assert_allclose

from lite2onnx import DeviceError, Reference, Runner
from lite2onnx.backends import build, devices
from lite2onnx.verification.graphs import shape_of
from tests.support.networks import conv, noise
from tests.support.tflite_writer import Graph, write


def network(*shape):
    g = Graph()
    return write(g.output(g.op("TANH", conv(g, g.input(shape), 3, 4))))


@pytest.fixture
def stand_in(pretend, monkeypatch):
    """Takes the real device's view of sizes, and returns the list of input shapes of the graphs that it is given."""

    def install(name):
        with monkeypatch.context() as patch:
            patch.setattr(build, "has_provider", lambda provider: True)
            real = devices.named(name).setups(None)[0]
        shapes = []
        pretend(**{name: lambda graph: shapes.append(shape_of(graph.graph.input[0]))})
        (setup,) = devices.DEVICES[0].setups(None)
        monkeypatch.setattr(devices.DEVICES[0], "setups", lambda adapter: [replace(setup, sizes=real.sizes)])
        return shapes

    return install


def assert_right_at(runner, reference, sizes):
    for size in sizes:
        x = noise(size, 6, 6, 3, seed=size)
        assert_allclose(*runner.run(x).values(), *reference.run(x).values(), atol=1e-5)


@pytest.mark.parametrize(("batch", "options"), [(None, {}), (1, {"batch": "dynamic"})])
def test_core_ml_gets_a_session_for_each_batch_size(stand_in, batch, options):
    shapes = stand_in("coreml")
    model = network(batch, 6, 6, 3)
    runner = Runner(model, **options)
    assert (runner.device, runner.inputs[0].shape[0], runner.outputs[0].shape[0]) == ("coreml", None, None)
    assert_right_at(runner, Reference(model, **options), [3, 1, 20, 3, 2, 5, 6])
    assert {shape[0] for shape in shapes} == {1, 3, 20, 2}


def test_core_ml_is_passed_over_if_another_size_is_open(stand_in):
    shapes = stand_in("coreml")
    model = network(1, None, 6, 3)
    assert Runner(model).device == "cpu"
    with pytest.raises(DeviceError, match="only fixed sizes; give them with shapes="):
        Runner(model, "coreml")
    assert shapes == []


def test_directml_gets_fixed_sizes_where_it_can(stand_in):
    shapes = stand_in("directml")
    model = network(None, 6, 6, 3)
    assert_right_at(Runner(model, "directml"), Reference(model), [2, 20])
    assert {shape[0] for shape in shapes} == {None, 1, 2}
