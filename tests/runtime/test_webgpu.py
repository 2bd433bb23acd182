"""A real GPU provider. Without a GPU it runs on software Vulkan, as .ci/run sets up."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from numpy.testing import assert_allclose

from lite2onnx import DeviceError, Reference, Runner, convert, verify
from lite2onnx.backends import capture, devices
from lite2onnx.backends.opening import open_session
from lite2onnx.reader import read_model
from tests.support.environment import require_webgpu, shared
from tests.support.networks import accumulator, detector, noise, unary
from tests.support.tflite_writer import Graph, write


@pytest.fixture(autouse=True)
def _webgpu():
    require_webgpu()


def test_auto_adopts_a_gpu_before_the_cpu():
    assert Runner(detector()).device != "cpu"
    assert verify(detector(), device="webgpu").ok


def test_a_captured_graph_follows_changing_inputs_from_any_thread():
    images = [noise(1, 24, 10, 3, seed=seed)[:, ::2] for seed in range(12)]
    with Runner(detector(), device="webgpu") as runner, ThreadPoolExecutor(3) as pool:
        assert runner.attempts[0].detail.startswith("captured")
        results = list(pool.map(runner.run, images))
    for image, outputs in zip(images, results, strict=True):
        assert_allclose(list(outputs.values()), list(Reference(detector()).run(image).values()), atol=1e-4)


def test_a_stale_replay_gives_way_to_an_uncaptured_session(monkeypatch):
    def replay(self, arrays):
        self.first = getattr(self, "first", None) or real(self, arrays)
        return list(self.first)

    real = capture.CapturedSession._replay
    monkeypatch.setattr(capture.CapturedSession, "_replay", replay)
    runner = Runner(detector(), device="webgpu")
    assert runner.device == "webgpu"
    assert "captured" not in runner.attempts[0].detail


@pytest.mark.parametrize("data", [accumulator(), unary("TANH", (2, None))], ids=["state", "open shape"])
def test_what_cannot_be_captured_runs_uncaptured(data):
    assert "captured" not in Runner(data, device="webgpu").attempts[0].detail


def test_a_session_whose_work_is_on_the_cpu_is_not_called_a_gpu():
    g = Graph()
    data = write(g.output(*g.multi("UNIQUE", g.input((9,)), results=["float32", "int32"])))
    with pytest.raises(DeviceError, match="leave the work to the CPU"):
        Runner(data, device="webgpu")
    assert Runner(data).device != "webgpu"


def test_every_mediapipe_model_without_custom_operators_is_placed_wholly_on_the_provider():
    setup = next(setup for setup in devices.named("webgpu").setups(None) if not setup.capture)
    models = sorted(shared("corpus/mediapipe").glob("*.tflite"))
    plain = [path for path in models if not any(op.is_custom for op in read_model(path).subgraphs[0].ops)]
    assert {path.stem: open_session(convert(path), setup, 1)[1] for path in plain} == {path.stem: "" for path in plain}
    assert len(plain) == 15
