"""A real GPU provider. Without a GPU it runs on software Vulkan, as .ci/run sets up."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lite2onnx import DeviceError, Reference, Runner, convert, verify
from lite2onnx.backends import devices
from lite2onnx.backends.sessions import capture
from lite2onnx.backends.sessions.opening import open_session
from lite2onnx.reader import read_model
from lite2onnx.reader.bundle import Bundle
from lite2onnx.runtime import trials
from lite2onnx.targets import GPU_FALLBACK
from lite2onnx.targets.gpu import edges
from lite2onnx.tracking.vision.frame import Frame
from lite2onnx.tracking.vision.networks import ImageNetwork, Networks
from lite2onnx.tracking.vision.regions import Region
from tests.support.environment import require_webgpu, shared
from tests.support.graphs import spoil_result
from tests.support.networks import accumulator, conv, detector, noise, quantized_network, unary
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
        return dict(self.first)

    real = capture.CapturedSession._replay
    monkeypatch.setattr(capture.CapturedSession, "_replay", replay)
    runner = Runner(detector(), device="webgpu")
    assert runner.device == "webgpu"
    assert "captured" not in runner.attempts[0].detail


@pytest.mark.parametrize("data", [accumulator(), unary("TANH", (2, None))], ids=["state", "open shape"])
def test_what_cannot_be_captured_runs_uncaptured(data):
    assert "captured" not in Runner(data, device="webgpu").attempts[0].detail


@pytest.mark.parametrize(("shape", "options"), [((None, 12, 10, 3), {}), ((1, 12, 10, 3), {"batch": "dynamic"})])
def test_an_open_batch_is_captured_for_the_sizes_that_arrive(shape, options):
    g = Graph()
    data = write(g.output(g.op("TANH", conv(g, g.input(shape), 3, 4))))
    reference = Reference(data, **options)
    with Runner(data, device="webgpu", **options) as runner:
        assert runner.attempts[0].detail.startswith("captured")
        for seed, size in enumerate((3, 1, 3, 17)):
            images = noise(size, 12, 10, 3, seed=seed)
            assert_allclose(*runner.run(images).values(), *reference.run(images).values(), atol=1e-4)
        assert runner._state.session.fixed_sizes == [1, 3]


@pytest.mark.parametrize("dequantize", [False, True])
def test_a_quantized_model_is_captured_and_keeps_its_own_types(dequantize):
    data = quantized_network(2)
    image = np.random.default_rng(0).integers(-128, 128, (1, 24, 32, 3), np.int8)
    with Runner(data, device="webgpu", dequantize=dequantize) as runner:
        assert runner.attempts[0].detail.startswith("captured")
        (found,) = runner.run(image).values()
    (expected,) = Reference(data, dequantize=dequantize).run(image).values()
    assert found.dtype == runner.outputs[0].dtype == np.int8
    assert_allclose(found, expected.astype(int), atol=2)


def through_float64(g, x):
    """Which WebGPU leaves to the CPU."""
    return g.op("CAST", g.op("SQUARE", g.op("CAST", x, dtype="float64")), dtype="float32")


def test_post_processing_that_comes_to_the_cpu_stays_there():
    g = Graph()
    data = write(g.output(g.op("SIN", through_float64(g, conv(g, g.input((1, 4, 4, 4)), 4, 4)))))
    runner = Runner(data)
    assert (runner.device, runner._state.session.placement.crossings) == ("webgpu", 1)


def test_a_model_that_would_cross_often_goes_to_the_cpu_unless_the_gpu_is_named():
    g = Graph()
    x = g.input((1, 4, 4, 4))
    for _ in range(8):
        x = through_float64(g, g.op("SIN", conv(g, x, 4, 4)))
    data = write(g.output(x))
    runner = Runner(data)
    assert runner.device == "cpu"
    assert "cross between CPU and GPU 15 times" in runner.attempts[-2].reason
    assert "15 crossings" in Runner(data, device="webgpu").attempts[0].detail


@pytest.mark.slow
def test_float16_reports_each_outputs_distance_from_float32():
    with Runner(detector(), device="webgpu", precision="float16") as runner:
        assert runner.run(noise(1, 12, 10, 3))["boxes"].dtype == np.float32
        assert all(f"{name!r} within" in runner.attempts[0].detail for name in ("boxes", "scores"))


def test_a_session_whose_work_is_on_the_cpu_is_not_called_a_gpu():
    g = Graph()
    data = write(g.output(*g.multi("UNIQUE", g.input((9,)), results=["float32", "int32"])))
    with pytest.raises(DeviceError, match="leave the work to the CPU"):
        Runner(data, device="webgpu")
    assert Runner(data).device != "webgpu"


@pytest.mark.slow
def test_every_mediapipe_model_without_custom_operators_is_placed_wholly_on_the_provider():
    setup = next(setup for setup in devices.named("webgpu").setups(None) if not setup.capture)
    models = sorted(shared("corpus/mediapipe").glob("*.tflite"))
    plain = [path for path in models if not any(op.is_custom for op in read_model(path).subgraphs[0].ops)]
    placements = {path.stem: open_session(convert(path), setup, 1)[1] for path in plain}
    assert {name: placement for name, placement in placements.items() if placement.on_cpu} == {}
    assert len(plain) == 15


def test_an_output_that_a_reshape_writes_is_captured_too():
    g = Graph()
    data = write(g.output(g.op("RESHAPE", g.op("TANH", g.input((2, 3))), np.array([6], np.int32))))
    with Runner(data, device="webgpu") as runner:
        assert runner.attempts[0].detail.startswith("captured")
        for seed in range(3):
            assert_allclose(*runner.run(noise(2, 3, seed=seed)).values(), np.tanh(noise(2, 3, seed=seed)).ravel(), 1e-3)


@pytest.mark.parametrize("is_signed", [False, True])
def test_a_tracker_sends_bytes_and_gets_the_results_of_floats(monkeypatch, is_signed):
    def read(device):
        networks = Networks(Bundle({"maps": model}, {}), {"device": device})
        network = ImageNetwork(networks, "maps", is_signed=is_signed)
        network.check_outputs((4, 8, 8))
        return network.runners[1], network.read(frame, [Region(14, 9, 20, 20, 0.6)])

    g = Graph()
    model = write(g.output(conv(g, g.input((1, 8, 8, 3)), 3, 4)))
    frame = Frame(np.random.default_rng(0).integers(0, 256, (20, 30, 3), np.uint8))
    runner, found = read("gpu")
    assert (runner.inputs[0].dtype, runner.inputs[0].shape) == (np.uint8, (1, 8, 8, 3))
    assert runner.attempts[-1].detail.startswith("captured")
    assert_allclose(found, read("cpu")[1], atol=1e-5)

    monkeypatch.setattr(trials, "objection_to_launches", lambda graph: "it is not worth it")
    runner, on_cpu = read("auto")
    assert (runner.device, runner.inputs[0].dtype) == ("cpu", np.float32)
    assert_allclose(found, on_cpu, atol=1e-5)


def test_a_tuned_graph_that_disagrees_does_not_cost_the_gpu(monkeypatch):
    def translate(program, target):
        graph = real(program, target)
        return graph if target is GPU_FALLBACK else spoil_result(graph, "boxes")

    real = trials.translate
    monkeypatch.setattr(trials, "translate", translate)
    assert Runner(detector(), device="webgpu").attempts[0].detail.startswith("untuned graph")


@pytest.mark.parametrize("options", [{}, {"layout": "nchw"}, {"batch": 2}, {"dequantize": True}])
def test_a_large_quantized_input_goes_as_bytes(monkeypatch, options):
    monkeypatch.setattr(edges, "_FEWEST_BYTES", 1000)
    data = quantized_network(1)
    with Runner(data, device="webgpu", **options) as runner:
        assert runner.attempts[0].detail.startswith("captured")
        (buffer,) = runner._state.session._session._inputs.values()
        assert buffer.data_type() == ("tensor(float)" if "layout" in options else "tensor(int8)")
        image = np.random.default_rng(0).integers(-128, 128, runner.inputs[0].shape, np.int8)
        (found,) = runner.run(image).values()
    (expected,) = Reference(data, **options).run(image).values()
    assert_allclose(found, expected.astype(int), atol=1)
