"""What users stored with commit e09de7b still opens, whole. record.py made the files."""

import json
import pickle
import pickletools
from pathlib import Path

import numpy as np
import onnx
import pytest

import lite2onnx
from tests.released import surface
from tests.released.e09de7b import scenarios
from tests.released.recordings import (
    assert_can_replace,
    assert_holds,
    assert_same_records,
    load,
    pickled_again,
    records,
)
from tests.support import graphs

pytestmark = pytest.mark.usefixtures("stored")


def slow_but_for(quick, names):
    return [name if name.startswith(quick) else pytest.param(name, marks=pytest.mark.slow) for name in names]


@pytest.mark.parametrize("name", slow_but_for(("plain", "pixels", "compact", "stateful"), scenarios.CONVERSIONS))
def test_onnx_files_verify_with_the_options_that_they_remember(name):
    source, _ = scenarios.CONVERSIONS[name]
    report = lite2onnx.verify(f"{source}.tflite", f"{name}.onnx")
    assert report.ok, report.reason
    assert not report.drift, "it was taken for another tool's file"


@pytest.mark.parametrize("name", slow_but_for("cpu", ["plain", "cpu", "gpu", "portable", "batched"]))
def test_a_fault_in_an_onnx_file_is_traced_through_its_metadata(name):
    model = onnx.load(f"{name}.onnx")
    graphs.change_constant(model, graphs.nodes(model, "Conv")[0], 1, lambda weights: -weights)
    divergence = lite2onnx.verify("detector.tflite", model).divergence
    assert (divergence.index, divergence.operator) == (0, "CONV_2D")


def test_a_fresh_conversion_can_take_the_place_of_an_old_one():
    for name, (source, options) in scenarios.CONVERSIONS.items():
        assert_can_replace(lite2onnx.convert(f"{source}.tflite", **options), onnx.load(f"{name}.onnx"))


@pytest.mark.parametrize("name", slow_but_for("hand.jsonl", scenarios.TRACKS))
def test_an_interrupted_run_resumes_and_ends_with_the_same_records(name):
    printed = surface.output_of(*scenarios.track_command("interrupted", name))
    assert f"resumed at frame {scenarios.CHECKPOINT}" in printed
    assert_same_records(f"interrupted/{name}", f"finished/{name}")


def test_a_finished_run_is_left_as_it_is():
    for name in scenarios.TRACKS:
        before = Path("finished", name).read_bytes()
        assert "finished earlier" in surface.output_of(*scenarios.track_command("finished", name))
        assert Path("finished", name).read_bytes() == before


@pytest.mark.slow
@pytest.mark.parametrize("name", ["hand.npz", "pose.jsonl", "face.csv", "holistic.jsonl"])
def test_a_fresh_run_writes_the_same_records(name):
    surface.output_of(*scenarios.track_command(".", name))
    assert_same_records(name, f"finished/{name}")


def test_a_pickled_runner_keeps_its_options():
    expected = records("runner.npz")
    image = expected.pop("image")
    runner = load("runner")
    for each in (runner, pickled_again(runner)):
        assert isinstance(each, lite2onnx.Runner)
        assert (each.device, each.inputs[0].dtype) == ("cpu", np.uint8)
        assert_holds(each.run(image), expected)


def test_a_pickled_runner_has_state():
    runner = load("stateful_runner")
    runner.run(np.ones((1, 3), np.float32))
    (total,) = runner.run(np.ones((1, 3), np.float32)).values()
    assert total.tolist() == [[2, 2, 2]]


def test_a_pickled_task_keeps_its_files():
    with load("task") as task:
        assert isinstance(task, lite2onnx.Task)
        assert task["face_blendshapes"].inputs[0].shape == (1, 146, 2)
        assert list(task.files) == ["geometry_pipeline_metadata_landmarks.binarypb"]


def test_pickled_results_and_errors_hold_what_they_held():
    recorded = json.loads(Path("results.json").read_text("utf-8"))
    results = load("results")
    for each in (results, pickled_again(results)):
        assert_holds(surface.contents(each), recorded)
    assert str(results["failed_report"]).startswith("differs: operator 0")
    assert str(results["attempt"]).startswith("cpu: adopted")
    assert results["summary"].to_dict()["weights"] == lite2onnx.summarize("detector.tflite").to_dict()["weights"]
    for name in recorded.keys() & set(lite2onnx.__all__):
        assert type(results[name]) is getattr(lite2onnx, name)


def test_pickled_classes_and_functions():
    for name, thing in load("functions").items():
        assert name == "__version__" or thing is getattr(lite2onnx, name)


def test_what_is_pickled_today_names_no_private_module():
    results = load("results")
    del results["Malformed"]
    classes = [each for each in load("functions").values() if isinstance(each, type)]
    strings = [argument for _, argument, _ in pickletools.genops(pickle.dumps([results, classes]))]
    assert not [each for each in strings if isinstance(each, str) and each.startswith("lite2onnx.")]


def recorded_result(subject, number):
    arrays = records(f"{subject}_results.npz")
    return {path: array for path, array in arrays.items() if path.startswith(f"{number}.")}


def assert_as_recorded(result, subject, number):
    for path, expected in recorded_result(subject, number).items():
        found = result
        for name in path.split(".")[1:]:
            found = getattr(found, name)
        assert_holds(np.asarray(found), expected, path)


@pytest.mark.parametrize("subject", scenarios.TRACKERS)
def test_a_trackers_pickled_result(subject):
    result = load(f"{subject}_result")
    assert len(result) > 0
    for each in (result, pickled_again(result)):
        assert_as_recorded(each, subject, len(scenarios.frames()) - 1)


@pytest.mark.parametrize("subject", slow_but_for("hand", scenarios.TRACKERS))
def test_a_pickled_tracker_goes_on_where_it_was(subject):
    """With its ids, its smoothing, its wait for the detector, and the subject that it had lost."""
    tracker = load(f"{subject}_tracker")
    assert type(tracker) is getattr(lite2onnx, scenarios.TRACKERS[subject][0])
    for each in (pickled_again(tracker), tracker):
        for number, frame in list(enumerate(scenarios.frames()))[scenarios.CHECKPOINT :]:
            assert_as_recorded(each.track(frame), subject, number)
