"""What users stored with commit a9cba6c still opens, whole. record.py made the files."""

import json
import pickle

import numpy as np
import onnx
import pytest

import lite2onnx
from tests.released import surface
from tests.released.a9cba6c import scenarios
from tests.released.recordings import assert_can_replace, assert_same_records, load
from tests.support import graphs

pytestmark = pytest.mark.usefixtures("stored")


@pytest.mark.parametrize("name", scenarios.CONVERSIONS)
def test_onnx_files_verify_with_the_options_that_they_remember(name):
    source, _ = scenarios.CONVERSIONS[name]
    report = lite2onnx.verify(f"{source}.tflite", f"{name}.onnx")
    assert report.ok, report.reason
    assert not report.drift, "it was taken for another tool's file"


@pytest.mark.parametrize("name", ["plain", "cpu", "batched"])
def test_a_fault_in_an_onnx_file_is_traced_through_its_metadata(name):
    model = onnx.load(f"{name}.onnx")
    graphs.change_constant(model, graphs.nodes(model, "Conv")[0], 1, lambda weights: -weights)
    divergence = lite2onnx.verify("detector.tflite", model).divergence
    assert (divergence.index, divergence.operator) == (0, "CONV_2D")


def test_the_command_line_verifies_them():
    assert json.loads(surface.output_of("verify", "detector.tflite", "batched.onnx", "--json"))["ok"]


@pytest.mark.parametrize("name", scenarios.CONVERSIONS)
def test_a_fresh_conversion_can_take_the_place_of_an_old_one(name):
    source, options = scenarios.CONVERSIONS[name]
    assert_can_replace(lite2onnx.convert(f"{source}.tflite", **options), onnx.load(f"{name}.onnx"))


@pytest.mark.parametrize("name", scenarios.TRACKS)
def test_track_writes_version_1_records(name):
    scenarios.write_clip("frames")
    surface.output_of("track", "toy.task", "frames", "--device", "cpu", "-o", f"new_{name}", *scenarios.TRACKS[name])
    assert_same_records(f"new_{name}", name)


def test_a_pickled_runner_keeps_its_options():
    runner = load("runner")
    assert isinstance(runner, lite2onnx.Runner)
    for each in (runner, pickle.loads(pickle.dumps(runner))):
        outputs = each.run(scenarios.image(2, 3, 8, 8))
        assert (each.device, list(outputs)) == ("cpu", ["scores"])
        with np.load("runner.npz") as expected:
            np.testing.assert_allclose(outputs["scores"], expected["scores"], atol=1e-4)


def test_a_pickled_runner_has_state():
    runner = load("stateful_runner")
    runner.run(np.ones((1, 3), np.float32))
    (total,) = runner.run(np.ones((1, 3), np.float32)).values()
    assert total.tolist() == [[2, 2, 2]]


def test_a_pickled_task():
    with load("task") as task:
        assert isinstance(task, lite2onnx.Task)
        assert task["hand_detector"].inputs[0].shape == (1, 192, 192, 3)


def test_pickled_results():
    results = load("results")
    assert results["limits"] == lite2onnx.Limits(nesting=5)
    assert str(results["attempt"]).startswith("cpu: adopted")
    assert results["info"] == lite2onnx.TensorInfo("image", (2, 3, 8, 8), np.dtype("float32"))
    assert isinstance(results["report"], lite2onnx.Report)
    assert str(results["report"]).startswith("agrees on cpu")
    assert results["summary"].to_dict()["macs"] == lite2onnx.summarize("detector.tflite").macs


def assert_as_recorded(hands, number):
    assert isinstance(hands, lite2onnx.Hands)
    with np.load("hands.npz") as recorded:
        arrays = {key.partition(".")[2]: recorded[key] for key in recorded if key.startswith(f"{number}.")}
    assert len(hands) == len(arrays["ids"])
    for name, expected in arrays.items():
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(getattr(hands, name), expected, atol=1e-3, err_msg=name)
        else:
            np.testing.assert_array_equal(getattr(hands, name), expected, err_msg=name)


def test_pickled_hands():
    hands = load("hands")
    for each in (hands, pickle.loads(pickle.dumps(hands))):
        assert_as_recorded(each, len(scenarios.clip()) - 1)
        assert "#1" in repr(each)


@pytest.mark.parametrize("pickled_again", [False, True])
def test_a_pickled_tracker_goes_on_where_it_was(pickled_again):
    """With its ids, its smoothing, its wait for the detector, and the hand that it had lost."""
    tracker = load("tracker")
    if pickled_again:
        tracker = pickle.loads(pickle.dumps(tracker))
    assert isinstance(tracker, lite2onnx.HandTracker)
    for number, frame in list(enumerate(scenarios.clip()))[scenarios.CHECKPOINT :]:
        assert_as_recorded(tracker.track(frame), number)
