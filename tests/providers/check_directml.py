"""The real DirectML, which `.ci/windows` runs under Wine on software Vulkan. They hold on a real GPU too."""

import numpy as np
import pytest

from lite2onnx import HandTracker, Reference, Runner
from lite2onnx.runtime.diagnosis import diagnose
from tests.hands import recordings
from tests.support.environment import shared
from tests.support.tflite_writer import Graph, write


def test_both_hand_models_find_the_hand_that_mediapipe_finds():
    attempts = []
    photo = recordings.photos()[0]
    with HandTracker(recordings.task(), device="directml", report=attempts.append) as tracker:
        hands = tracker.detect(photo.image)
    assert [(attempt.device, attempt.adopted) for attempt in attempts] == [("directml", True)] * 2
    assert not any("on the CPU" in attempt.detail for attempt in attempts)
    assert recordings.distances([hands], [photo]).mean() < 0.25


@pytest.mark.parametrize("name", ["kws_ref_model", "vww_96_int8"], ids=["sent as floats", "sent as bytes"])
def test_a_quantized_model_lies_wholly_on_the_gpu(name):
    with Runner(shared(f"corpus/mlperf_tiny/{name}.tflite"), device="directml") as runner:
        assert "on the CPU" not in runner.attempts[0].detail
        assert runner.outputs[0].dtype == np.int8


def assert_as_the_reference(model, *inputs):
    with Runner(model, device="directml") as runner:
        np.testing.assert_equal(runner.run(*inputs), Reference(model).run(*inputs))


def test_negative_and_small_floats_are_true():
    g = Graph()
    model = write(g.output(g.op("CAST", g.input((6,)), dtype="bool")))
    assert_as_the_reference(model, np.array([-2, -0.5, 0, 0.5, 2, 256], np.float32))


@pytest.mark.parametrize("sizes", [[8, 0], [1, 2]], ids=["beside an empty output", "an empty range"])
def test_range_and_fill(sizes):
    assert_as_the_reference(shared("cases/tensor/range_fill.f32.tflite"), np.array(sizes, np.int32))


def test_a_reshape_with_a_size_left_to_infer():
    x = np.arange(24, dtype=np.float32).reshape(2, 3, 4)
    assert_as_the_reference(shared("cases/tensor/reshape_at_run_time.f32.tflite"), x, np.array([6], np.int32))


def test_the_doctor_advises_no_other_build():
    checks = {check.name: check for check in diagnose().devices}
    assert checks["directml"].ok
    assert not any(check.remedy for check in checks.values())


def test_an_open_batch_gets_a_session_for_each_size():
    g = Graph()
    model = write(g.output(g.op("NEG", g.input((None, 4)))))
    with Runner(model, device="gpu") as runner:
        assert runner.attempts[-1].detail.startswith("opened for each batch size")
        for size in (2, 20):
            np.testing.assert_equal(*runner.run(np.ones((size, 4), np.float32)).values(), -np.ones((size, 4)))
