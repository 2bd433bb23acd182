"""Which device is adopted, and why the others are not."""

import os
import re
import subprocess
import sys
import time
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lite2onnx import DeviceError, InputError, Reference, Runner, VerificationWarning, verify
from lite2onnx.backends import build, devices
from lite2onnx.backends.devices import linux, webgpu
from lite2onnx.errors import DeviceWarning
from lite2onnx.runtime import notices, trials
from tests.support.graphs import nodes, set_attribute, spoil_result
from tests.support.networks import detector, noise, unary


def padding_on_the_wrong_side(graph):
    set_attribute(nodes(graph, "Conv")[0], "pads", [1, 1, 0, 0])


def dropped_bias(graph):
    nodes(graph, "Conv")[1].input.pop()


def swapped_outputs(graph):
    return lambda run: lambda *args: [*(outputs := run(*args))[1::-1], *outputs[2:]]


def not_a_number(graph):
    spoil_result(graph, "scores", operand=np.nan)


def stale_result(graph):
    results = []
    return lambda run: lambda *args: (results.append(run(*args)), list(results[0]))[1]


def exception(graph):
    def fail(*args):
        raise RuntimeError("the device was lost")

    return lambda run: fail


def wrong_dtype(graph):
    return lambda run: lambda *args: [output.astype(np.float64) for output in run(*args)]


def slow(graph):
    return lambda run: lambda *args: (time.sleep(0.1), run(*args))[1]


def sound(graph):
    pass


FAULTS = {
    padding_on_the_wrong_side: "is off by",
    dropped_bias: "is off by",
    swapped_outputs: "is off by",
    not_a_number: "NaN",
    stale_result: "is off by",
    exception: "the device was lost",
    wrong_dtype: "is float64",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_device_gives_way_to_the_next(pretend, fault):
    pretend(cuda=fault, directml=sound)
    reported = []
    runner = Runner(detector(), report=reported.append)
    assert [(a.device, a.adopted) for a in runner.attempts] == [("cuda", False), ("directml", True)]
    assert (runner.device, tuple(reported)) == ("directml", runner.attempts)
    assert FAULTS[fault] in runner.attempts[0].reason
    assert "\n" not in str(runner.attempts[0])
    x = noise(1, 12, 10, 3)
    assert_allclose(runner.run(x)["boxes"], Reference(detector()).run(x)["boxes"], atol=1e-5)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_named_device_that_disagrees_is_an_error(pretend, fault):
    pretend(cuda=fault)
    with pytest.raises(DeviceError, match=f"cannot use cuda: .*{FAULTS[fault]}"):
        Runner(detector(), device="cuda")


def test_without_a_sound_device_it_warns_and_runs_on_the_reference(pretend):
    pretend(cuda=dropped_bias, with_cpu=False)
    with pytest.warns(VerificationWarning, match="NumPy"):
        runner = Runner(detector())
    x = noise(1, 12, 10, 3)
    assert runner.device == runner.attempts[-1].device == "reference"
    np.testing.assert_equal(runner.run(x), Reference(detector()).run(x))


def test_a_rejection_is_explained_by_its_first_wrong_operator(pretend):
    pretend(cuda=dropped_bias)
    rejected, adopted = Runner(detector()).attempts
    divergence = rejected.explain()
    assert (divergence.index, divergence.operator, divergence.options["stride_h"]) == (4, "DEPTHWISE_CONV_2D", 2)
    assert divergence.input_shapes == ((1, 6, 5, 8), (1, 3, 3, 8), (8,))
    assert adopted.explain() is None


def test_a_tuned_graph_that_disagrees_gives_way_to_the_plain_one(monkeypatch):
    def translate(program, target):
        graph = real(program, target)
        return spoil_result(graph, "boxes") if target.name == "cpu" else graph

    real = trials.translate
    monkeypatch.setattr(trials, "translate", translate)
    assert Runner(detector(), device="cpu").attempts[0].detail == "plain graph"


def test_fastest_keeps_the_quickest_device_that_agrees(pretend):
    pretend(cuda=slow, webgpu=not_a_number)
    runner = Runner(detector(), device="fastest")
    assert [(a.device, a.adopted, a.ms is None) for a in runner.attempts] == [
        ("cuda", False, False),
        ("webgpu", False, True),
        ("cpu", True, False),
    ]
    assert runner.attempts[0].reason == "it agrees, but cpu is faster"


def test_fastest_survives_a_device_that_fails_while_it_is_timed(pretend, monkeypatch):
    def median_ms(self, session, seconds):
        if not failures:
            failures.append(session)
            raise DeviceError("the device was lost")
        return 1.0

    failures = []
    pretend(cuda=sound)
    monkeypatch.setattr(trials.Trials, "median_ms", median_ms)
    runner = Runner(detector(), device="fastest")
    assert (runner.device, runner.attempts[0].reason) == ("cpu", "it failed while it was timed: the device was lost")


def test_a_gpu_that_is_slower_than_numpy_is_had_only_by_name(pretend):
    pretend(webgpu=slow)
    runner = Runner(detector())
    assert runner.device == "cpu"
    assert "software renderer" in runner.attempts[0].reason
    assert Runner(detector(), device="webgpu").device == "webgpu"


def test_a_software_renderer_is_had_by_asking_for_one(pretend, monkeypatch):
    pretend(webgpu=slow)
    monkeypatch.setattr(devices.DEVICES[0], "allows_software", lambda: True)
    assert Runner(detector()).device == "webgpu"


@pytest.mark.parametrize(
    ("plain", "rival", "kept"), [(slow, sound, "rival"), (sound, slow, "cuda"), (slow, dropped_bias, "cuda")]
)
def test_a_rival_setup_is_kept_only_by_fastest_and_if_it_agrees_and_is_faster(pretend, monkeypatch, plain, rival, kept):
    pretend(cuda=plain, rival=rival)
    (first,), (second,) = (device.setups(None) for device in devices.DEVICES[:2])
    monkeypatch.setattr(devices.DEVICES[0], "setups", lambda adapter: [replace(first, rival=second)])
    monkeypatch.setattr(devices, "DEVICES", devices.DEVICES[:1])
    assert Runner(detector(), device="fastest").attempts[0].detail.split(",")[0] == kept
    assert Runner(detector(), device="cuda").attempts[0].detail.split(",")[0] == "cuda"


def test_gpu_is_the_first_that_agrees(pretend):
    pretend(cuda=dropped_bias, directml=sound, webgpu=sound)
    assert [(a.device, a.adopted) for a in Runner(detector(), "gpu").attempts] == [("cuda", False), ("directml", True)]
    report = verify(detector(), device="gpu")
    assert (report.ok, report.device) == (True, "directml")


def test_gpu_is_never_the_cpu_and_gives_each_ones_reason(pretend):
    pretend(cuda=dropped_bias, webgpu=not_a_number)
    reasons = r"cuda: .*is off by.*; webgpu: .*NaN"
    with pytest.raises(DeviceError, match=f"cannot use gpu: {reasons}"):
        Runner(detector(), "gpu")
    report = verify(detector(), device="gpu")
    assert not report.ok
    assert re.match(reasons, report.reason)


def test_gpu_is_no_software_renderer(pretend):
    pretend(webgpu=slow)
    with pytest.raises(DeviceError, match="software renderer"):
        Runner(detector(), "gpu")


@pytest.mark.parametrize("call", [Runner, verify])
def test_gpu_says_why_none_can_be_had(monkeypatch, call):
    monkeypatch.setattr(build, "has_provider", lambda provider: False)
    monkeypatch.setattr(webgpu, "_MODULE", "absent")
    with pytest.raises(DeviceError, match=r"cannot use gpu: cuda: .*; directml: .*; coreml: .*; webgpu: .*extra"):
        call(detector(), device="gpu")


@pytest.fixture
def with_card(pretend, monkeypatch):
    def install(**faults):
        pretend(**faults)
        devices.DEVICES[0].gpu = "RTX 3060"

    monkeypatch.setattr(notices, "_given", set())
    return install


@pytest.mark.parametrize("policy", ["auto", "fastest"])
def test_an_idle_gpu_is_warned_of_once_with_the_cause_and_the_cure(with_card, policy):
    with_card(cuda=dropped_bias)
    with pytest.warns(DeviceWarning, match="RTX 3060 is not used.*is off by.*update the GPU's driver") as caught:
        assert [Runner(detector(), policy).device for _ in range(2)] == ["cpu", "cpu"]
    assert [warning.filename for warning in caught] == [__file__]


def test_a_gpu_whose_provider_is_not_installed_is_warned_of(pretend, monkeypatch):
    pretend()
    monkeypatch.setattr(notices, "_given", set())
    monkeypatch.setattr(devices, "DEVICES", (webgpu.WebGPU(), *devices.DEVICES))
    monkeypatch.setattr(webgpu, "_MODULE", "absent")
    monkeypatch.setattr(linux, "gpu_vendors", lambda: ["AMD"])
    with pytest.warns(DeviceWarning, match="AMD GPU is not used.*`webgpu` extra.*install onnxruntime-ep-webgpu"):
        Runner(detector())


@pytest.mark.filterwarnings("error")
def test_no_warning_comes_if_a_gpu_works_or_the_cpu_was_asked_for(with_card):
    with_card(cuda=dropped_bias, webgpu=sound)
    assert [Runner(detector(), device).device for device in ("auto", "cpu")] == ["webgpu", "cpu"]


def test_int8_arithmetic_goes_to_the_cpu(with_card, recwarn):
    with_card(cuda=sound)
    runner = Runner(detector(), precision="int8")
    assert (runner.device, len(recwarn)) == ("cpu", 0)
    assert "integer kernels" in runner.attempts[0].reason


def test_the_cache_key_follows_the_runtime_the_adapter_and_the_setup(pretend, monkeypatch):
    def key(**keywords):
        return Runner(detector(), device="cuda", **keywords).cache_key

    pretend(cuda=sound)
    keys = [key(), key(adapter=1)]
    (setup,) = devices.DEVICES[0].setups(None)
    for other in (replace(setup, optimize=True), replace(setup, hardware="another card")):
        monkeypatch.setattr(devices.DEVICES[0], "setups", lambda adapter, other=other: [other])
        keys.append(key())
    monkeypatch.setattr(build, "description", lambda: "onnxruntime 9.9")
    assert len({*keys, key()}) == 5


def test_with_no_gpu_it_falls_to_the_cpu_in_silence(tmp_path):
    if any(device.find_gpu() for device in devices.DEVICES):
        pytest.skip("needs a machine without a GPU")
    (tmp_path / "model.tflite").write_bytes(detector())
    script = "import lite2onnx; assert lite2onnx.Runner('model.tflite').device == 'cpu'"
    environment = os.environ | {"ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "0"}
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


@pytest.mark.parametrize("device", ["cuda", "tensorrt"])
def test_a_named_gpu_that_is_missing_is_an_error(device):
    if devices.named(device).find_gpu():
        pytest.skip("needs a machine without an NVIDIA GPU")
    with pytest.raises(DeviceError, match="no NVIDIA GPU"):
        Runner(detector(), device=device)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"device": "tpu"}, "choose from auto, fastest, gpu"),
        ({"adapter": -1}, "adapter is a number"),
        ({"threads": 0}, "threads must be a positive"),
        ({"tolerance": float("nan")}, "tolerance is a share"),
        ({"layuot": "nchw"}, "unknown option: layuot"),
    ],
)
def test_bad_options_are_named(keywords, cause):
    with pytest.raises(InputError, match=cause):
        Runner(unary("RELU"), **keywords)
