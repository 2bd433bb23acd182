"""How each device is opened."""

import sys
import tempfile

import numpy as np
import pytest

from lite2onnx import DeviceError, InputError, Runner, convert, verify
from lite2onnx.backends import build, devices
from lite2onnx.backends.device import CPU_PROVIDER, Setup
from lite2onnx.backends.devices import cpu
from lite2onnx.backends.locks import DriverLock
from lite2onnx.backends.sessions import handover, opening
from lite2onnx.backends.sessions.session import OrtSession
from lite2onnx.verification.matching import with_state
from tests.support.environment import require_webgpu
from tests.support.networks import detector, noise, unary
from tests.support.tflite_writer import Graph, write


def test_directml_and_core_ml_get_the_settings_that_keep_them_exact(monkeypatch):
    monkeypatch.setattr(build, "has_provider", lambda provider: True)
    first, *others = devices.named("directml").setups(None)
    assert first.provider_options == {"performance_preference": "high_performance"}
    assert not opening.session_options(first, 1).enable_mem_pattern
    assert all(setup.lock is first.lock for setup in (*others, *devices.named("directml").setups(1)))
    core_ml = devices.named("coreml").setups(None)[0].provider_options
    assert (core_ml["ModelFormat"], core_ml["RequireStaticInputShapes"]) == ("MLProgram", "1")


@pytest.mark.parametrize("saturates", [False, True])
def test_int8_weights_are_taken_only_on_a_cpu_that_sums_them_exactly(monkeypatch, saturates):
    monkeypatch.setattr(cpu, "int8_products_saturate", lambda: saturates)
    assert devices.named("cpu").setups(None)[0].target.signed_weights != saturates


def test_a_provider_outside_the_build_never_passes_for_a_gpu():
    with pytest.raises(DeviceError, match="did not load"):
        opening.open_session(convert(unary("RELU")), Setup("VSINPUExecutionProvider"), 1)


def test_outputs_that_an_empty_one_spoils_are_fetched_again():
    g = Graph()
    graph = convert(write(g.output(g.op("NEG", g.input((2,))), g.op("NEG", g.input((None,))))))
    session = OrtSession(graph, Setup(CPU_PROVIDER, empty_output_spoils_others=True, lock=DriverLock()), 1)
    real = session._session.run

    def run(*arguments):
        outputs = real(*arguments)
        return outputs if all(output.size for output in outputs) else [output * np.nan for output in outputs]

    session._session.run = run
    full, empty = with_state(session, graph).run([np.ones(2, np.float32), np.ones(0, np.float32)])
    assert (full.tolist(), empty.tolist()) == ([-1, -1], [])


@pytest.mark.parametrize("has_room", [True, False])
def test_large_weights_go_through_a_temporary_file_if_there_is_room(monkeypatch, tmp_path, has_room):
    g = Graph()
    weights = noise(40, 30)
    data = write(g.output(g.op("FULLY_CONNECTED", g.input((1, 30)), weights, None)))
    monkeypatch.setattr(handover, "_MOST_WEIGHTS_IN_MEMORY", 100)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path if has_room else tmp_path / "absent"))
    with handover.loadable(convert(data)) as model:
        assert isinstance(model, str) == (has_room and sys.platform != "win32")
    (found,) = Runner(data, device="cpu").run(noise(1, 30)).values()
    np.testing.assert_allclose(found, noise(1, 30) @ weights.T, atol=1e-5)
    assert not list(tmp_path.iterdir())


def test_a_plugin_is_named_by_its_package_and_verified():
    require_webgpu()
    name = "onnxruntime-ep-webgpu?preferredLayout=NCHW"
    image = noise(1, 12, 10, 3)
    with Runner(detector(), device=name) as runner:
        assert runner.device == name
        np.testing.assert_allclose(runner.run(image)["boxes"], Runner(detector(), "cpu").run(image)["boxes"], atol=1e-4)
    assert verify(detector(), device="onnxruntime_ep_webgpu").ok
    with pytest.raises(DeviceError, match="sideways"):
        Runner(detector(), device="onnxruntime-ep-webgpu?preferredLayout=sideways")


def test_a_plugin_that_is_missing_or_broken_says_so(tmp_path, monkeypatch):
    with pytest.raises(DeviceError, match=r"no plugin onnxruntime-ep-absent is installed.*pip install"):
        Runner(detector(), device="onnxruntime-ep-absent")
    (tmp_path / "onnxruntime_ep_broken.py").write_text("raise OSError('libvendor.so is missing')")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(DeviceError, match=r"does not load: libvendor\.so"):
        Runner(detector(), device="onnxruntime-ep-broken")
    with pytest.raises(InputError, match="key=value"):
        Runner(detector(), device="onnxruntime-ep-broken?fast")


def test_cuda_runs_on_real_hardware():
    if not devices.named("cuda").find_gpu():
        pytest.skip("needs an NVIDIA GPU")
    with Runner(detector(), device="cuda") as runner, Runner(detector(), device="reference") as reference:
        for seed in range(5):
            x = noise(1, 12, 10, 3, seed=seed)
            np.testing.assert_allclose(runner.run(x)["boxes"], reference.run(x)["boxes"], atol=1e-4)
