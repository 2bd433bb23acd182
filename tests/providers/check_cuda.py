"""The real CUDA provider, on stand-ins for NVIDIA's libraries that record each call and compute nothing.

Placement, capture and the order of calls are real. Results are not, so most checks switch verification off.
"""

import json
import os
import re
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import mocktrace
import numpy as np
import pytest

from lite2onnx import DeviceError, HandTracker, Runner
from lite2onnx.backends import devices
from lite2onnx.runtime import trials
from lite2onnx.verification.probes import Probe
from lite2onnx.verification.verdict import Verdict
from tests.support.environment import ROOT, shared
from tests.support.networks import conv, detector, noise
from tests.support.tflite_writer import Graph, write

LIBRARIES = Path(os.environ["MOCK_CUDA"])
IMAGE = noise(1, 12, 10, 3)


class Credulous:
    """A verifier that runs a session, and believes it."""

    def __init__(self, reference, *args, **keywords):
        inputs = [np.zeros([size or 1 for size in info.shape], info.dtype) for info in reference.inputs]
        self.probes = [Probe(inputs, [])]

    def judge(self, graph, session, *args, **keywords):
        for _ in range(session.warm_up_runs):
            session.run(self.probes[0].inputs)
        return Verdict()


def open_width():
    g = Graph()
    return write(g.output(conv(g, g.input((1, 12, None, 3)), 3, 4)))


@pytest.fixture
def unverified(monkeypatch):
    monkeypatch.setattr(trials, "Verifier", Credulous)
    mocktrace.take()


def calls():
    return [call for _, _, call, _ in mocktrace.take()]


def test_most_published_models_are_captured(unverified):
    others = {}
    models = sorted(shared("corpus").rglob("*.tflite"))
    for path in models:
        try:
            with Runner(path, device="cuda") as runner:
                if "cudaGraphLaunch" not in calls():
                    others[path.stem] = runner.attempts[0].detail
        except DeviceError as error:
            others[path.stem] = str(error)
    print(f"{len(models) - len(others)} of {len(models)} are captured; the others: {json.dumps(others, indent=1)}")
    assert len(models) - len(others) >= 26
    assert "face_landmarks_detector" not in others


def test_a_run_is_one_launch_and_its_copies(unverified):
    with Runner(detector(), device="cuda") as runner:
        calls()
        runner.run(IMAGE)
        made = calls()
    assert made.count("cudaGraphLaunch") == 1
    assert sum(call.startswith("cudaMemcpy") for call in made) == 2  # the image in, and both outputs as one
    assert not {"kernel", "cudnnBackendExecute", "STALE_SOURCE"} & set(made)


def test_channel_last_with_fused_bias_takes_fewer_calls_and_is_captured_too(unverified, monkeypatch):
    def work(setup):
        monkeypatch.setattr(devices.named("cuda"), "setups", lambda adapter: [replace(setup, rival=None)])
        with Runner(shared("corpus/mediapipe/hand_landmark_full.tflite"), device="cuda") as runner:
            calls()
            runner.run(np.zeros((1, 224, 224, 3), np.float32))
            return calls()

    captured, plain, _ = devices.named("cuda").setups(None)
    assert sum(map(mocktrace.is_work, work(plain.rival))) < 0.8 * sum(map(mocktrace.is_work, work(plain)))
    assert "cudaGraphLaunch" in work(replace(plain.rival, capture=captured.capture))


def test_float16_may_use_tensor_cores_and_float32_may_not(unverified, monkeypatch):
    def plans(precision):
        with Runner(detector(), device="cuda", precision=precision):
            return calls().count("opgraph")

    one_for_each_convolution = plans("float32")
    monkeypatch.setenv("MOCK_TC", "1")  # cuDNN's only engine uses them, so a plan that turns them down is made again
    assert plans("float16") == one_for_each_convolution < plans("float32")


@pytest.mark.parametrize("model", [detector, open_width])
def test_the_rival_is_tried_only_for_fastest_and_in_silence(unverified, monkeypatch, capfd, model):
    def fused_plans(device):
        with Runner(model(), device=device):
            return sum(call == "opgraph" and detail != "1 ops" for _, _, call, detail in mocktrace.take())

    monkeypatch.setenv("MOCK_TC", "2")  # no fused plan is allowed without TF32, and the provider logs each
    assert fused_plans("cuda") == fused_plans("auto") == 0
    assert fused_plans("fastest") > 0
    assert capfd.readouterr() == ("", "")


def test_a_tracker_sends_bytes_to_a_captured_graph(unverified):
    with HandTracker(shared("bundles/hand_landmarker.task"), device="cuda") as tracker:
        mocktrace.take()
        tracker.detect(np.zeros((90, 120, 3), np.uint8), rois=[[10, 10, 60, 60]])
        rows = mocktrace.take()
    uploads = {int(detail.split()[1]) for _, _, call, detail in rows if call == "cudaMemcpy" and detail[0] == "H"}
    assert uploads
    assert uploads <= {192 * 192 * 3, 224 * 224 * 3}
    assert "kernel" not in [call for _, _, call, _ in rows]


def test_a_quantized_image_goes_as_bytes_and_is_dequantized_once(unverified, monkeypatch):
    uncaptured = devices.named("cuda").setups(None)[1:]
    monkeypatch.setattr(devices.named("cuda"), "setups", lambda adapter: uncaptured)
    with Runner(shared("corpus/mlperf_tiny/vww_96_int8.tflite"), device="cuda") as runner:
        mocktrace.take()
        runner.run(np.zeros((1, 96, 96, 3), np.int8))
        details = [detail for _, _, _, detail in mocktrace.take()]
    assert f"H>D {96 * 96 * 3}" in details
    assert sum("uantizeLinear" in detail for detail in details) == 1


def test_no_other_thread_calls_cuda_during_a_capture(unverified, monkeypatch, capfd):
    def camera(number):
        model = detector() if number % 3 else open_width()  # which is not captured
        for _ in range(3):
            runner = Runner(model, device="cuda")
            for _ in range(20):
                runner.run(IMAGE)
            if number % 2:
                runner.close()  # the others are left to be collected

    monkeypatch.setenv("MOCK_CAPTURE_US", "20000")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(camera, range(6)))
    rows = mocktrace.take()
    assert sum(call == "cudaStreamBeginCapture" for _, _, call, _ in rows) >= 12
    assert [call for thread, capturing, call, _ in rows if capturing not in (0, thread)] == []
    assert capfd.readouterr() == ("", "")


def test_a_new_thread_does_not_capture_again(unverified):
    with Runner(detector(), device="cuda") as runner:
        calls()
        thread = threading.Thread(target=runner.run, args=(IMAGE,))
        thread.start()
        thread.join()
        made = calls()
    assert ("cudaGraphLaunch" in made, "cudaStreamBeginCapture" in made) == (True, False)


def python(*arguments, **environment):
    command = [sys.executable, "-u", *arguments]
    done = subprocess.run(command, cwd=ROOT, env=os.environ | environment, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done


def test_a_captured_runner_in_a_forked_child_and_after_the_main_thread():
    script = """
import os, sys, threading
from tests.providers.check_cuda import *
trials.Verifier = Credulous
runner = Runner(detector(), device="cuda")
if not os.fork():
    for use in (lambda: runner.run(IMAGE), lambda: Runner(detector(), device="cuda")):
        with pytest.raises(DeviceError, match="spawn"):
            use()
    runner.close()
    sys.exit()
print(os.wait()[1])
def late():
    threading.main_thread().join()
    print(*runner.run(IMAGE))
threading.Thread(target=late).start()
"""
    assert python("-c", script).stdout.splitlines() == ["0", "boxes scores"]


DRIVER = """
#include <string.h>
int cuInit(int flags) { return 0; }
int cuDriverGetVersion(int *version) { *version = 13000; return 0; }
int cuDeviceGetCount(int *count) { *count = 1; return 0; }
int cuDeviceGetName(char *name, int size, int device) { strncpy(name, NAME, size); return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) { *value = which == 75 ? MAJOR : MINOR; return 0; }
"""


def compile_library(path, source, *flags):
    subprocess.run(["gcc", "-shared", "-fPIC", "-xc", "-", "-o", path, *flags], input=source, text=True, check=True)


def only_a_driver(folder, name, major, minor):
    compile_library(folder / "libcuda.so.1", DRIVER, f'-DNAME="{name}"', f"-DMAJOR={major}", f"-DMINOR={minor}")
    return {"LD_LIBRARY_PATH": str(folder)}


def what_the_user_is_told(environment):
    """All that two Runners print, and the doctor's findings by device."""
    script = """
import sys, warnings, lite2onnx
from lite2onnx.cli import main
from tests.support.networks import detector
warnings.simplefilter("always")
assert lite2onnx.Runner(detector()).device == lite2onnx.Runner(detector()).device == "cpu"
main(["doctor", "--json"])
"""
    done = python("-c", script, **environment)
    checks = json.loads(done.stdout)["devices"]
    return done.stderr, {check["name"]: " | ".join([check["detail"], *check["remedy"]]) for check in checks}


@pytest.mark.parametrize(
    ("card", "environment", "cause", "cure"),
    [
        (None, {}, "is off by|NaN", "update the GPU's driver"),
        (None, {"MOCK_DRIVER": "12040"}, "supports CUDA 12.4", "580"),
        (("RTX 3060", 8, 6), {}, "libraries are missing", '"onnxruntime-gpu[cuda,cudnn]"'),
        (("GTX 1080", 6, 1), {}, "no code for the GTX 1080", '<1.27" "nvidia-cudnn-cu12<9.11"'),
        (("B200", 10, 0), {}, "no code for the B200", '"onnxruntime-gpu[cuda,cudnn]<1.27"'),
    ],
    ids=["a disagreement", "an old driver", "no extra", "an old card", "a card between the generations"],
)
def test_an_idle_card_is_warned_of_once_and_the_doctor_agrees(tmp_path, card, environment, cause, cure):
    if card:
        environment = only_a_driver(tmp_path, *card)
    printed, findings = what_the_user_is_told(environment)
    (warning,) = printed.splitlines()
    assert "DeviceWarning" in warning
    for text in (warning, findings["cuda"]):
        assert re.search(cause, text)
        assert cure in text
        assert "onnxruntime_src" not in text


def test_with_no_card_nothing_is_said_or_advised():
    printed, findings = what_the_user_is_told({"MOCK_GPUS": "0"})
    assert (printed, findings["cuda"]) == ("", "no NVIDIA GPU or driver was found")


def test_the_doctor_sees_the_wrong_tensorrt(tmp_path):
    compile_library(tmp_path / "libnvinfer.so.11", "")
    _, findings = what_the_user_is_told({"LD_LIBRARY_PATH": f"{LIBRARIES}:{tmp_path}"})
    assert re.match(r"TensorRT 11 is installed.*tensorrt-cu13==10", findings["tensorrt"])
