"""Exports of the toy bundles, for which a green disc is the subject."""

import json

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

from lite2onnx import (
    FaceTracker,
    HandTracker,
    HolisticTracker,
    InputError,
    Lite2OnnxError,
    OutputError,
    PoseTracker,
    UnsupportedError,
    VerificationWarning,
)
from lite2onnx.tracking.export.checks import verifier
from tests.export.host import Host
from tests.hands import toy
from tests.hands.toy import LEFT, RIGHT, scene
from tests.tracking import toys

slow = pytest.mark.slow
ON_CPU = {"device": "cpu", "threads": 1, "cache": True}


@pytest.fixture(scope="module")
def hands():
    return HandTracker(toy.task(), 2, **ON_CPU)


@pytest.fixture(scope="module")
def folder(hands, tmp_path_factory):
    path = tmp_path_factory.mktemp("export") / "new" / "folder"
    hands.export(str(path), samples=[scene((40, 50, RIGHT)), scene((42, 50, RIGHT), (140, 40, LEFT))])
    return path


def test_the_folder_holds_two_valid_graphs_and_their_description(folder):
    assert sorted(path.name for path in folder.iterdir()) == ["detect.onnx", "track.onnx", "tracker.json"]
    described = json.loads((folder / "tracker.json").read_text())
    assert (described["version"], described["subject"], described["slots"]) == (1, "hand", 2)
    assert (described["landmark_names"][4], described["connections"][0]) == ("thumb_tip", [0, 1])
    assert described["verified"] == {
        "device": "cpu",
        "samples": 2,
        "subjects": 3,
        "mean_pixels": pytest.approx(0, abs=0.01),
    }
    for graph in described["graphs"].values():
        model = onnx.load(folder / graph["file"])
        onnx.checker.check_model(model, full_check=True)
        assert model.opset_import[0].version == 13
        assert {name: edge["shape"] for name, edge in graph["inputs"].items()} == {
            "frame": ["height", "width", 3],
            "regions": [2, len(described["region_columns"])],
        }
        meanings = {name: edge["meaning"] for name, edge in graph["outputs"].items()}
        assert meanings == {value.name: value.doc_string for value in model.graph.output}
        assert all(meanings.values())


def test_ids_follow_the_subjects_from_slot_to_slot(folder):
    host = Host(folder)
    first, second, third = (40, 50, RIGHT), (140, 40, LEFT), (90, 70, RIGHT)
    stages = [[first], [first, second], [second], [second, third], [], [third]]
    seen = [host.track(scene(*discs)) for discs in stages]
    assert [found.ids.tolist() for found in seen] == [[0], [0, 1], [1], [1, 2], [], [0]]
    assert seen[3].side.tolist() == ["Left", "Right"]
    assert_allclose(toy.centres(seen[3]), [second[:2], third[:2]], atol=1)


@pytest.mark.parametrize("shape", [(2, 2), (700, 3)])
def test_a_tiny_frame_is_safe_even_with_regions_from_a_larger_one(folder, shape):
    host = Host(folder)
    assert len(host.track(scene((140, 40, LEFT)))) == 1
    assert len(host.track(np.zeros((*shape, 3), np.uint8))) == 0


def test_pixels_beyond_what_float32_can_count(hands, folder):
    photo = np.zeros((4400, 4001, 3), np.uint8)
    photo[-96:, -192:] = scene((140, 60, LEFT))
    roi = 4001 - 192 + 140, 4400 - 96 + 60, 60, 60
    host = Host(folder)
    host.state["regions"][0, :6] = *roi, 1, 0
    assert_allclose(host.track(photo).pixels, hands.detect(photo, rois=[(*roi, 0)]).pixels, atol=0.01)


@pytest.mark.parametrize(
    ("tracker", "task", "count", "options", "target"),
    [
        (PoseTracker, toys.pose, 1, {"smoothing": True, "mirrored": True}, "portable"),
        (FaceTracker, toys.face, 2, {"smoothing": (1, 5), "mirrored": True}, "cpu"),
        pytest.param(HandTracker, toy.task, 3, {"smoothing": True, "bgr": True}, "gpu", marks=slow),
        pytest.param(HandTracker, toy.task, 1, {"mirrored": True, "bgr": True}, "cpu", marks=slow),
        pytest.param(PoseTracker, toys.pose, 3, {"masks": True, "min_tracking_confidence": 0.3}, "plain", marks=slow),
        pytest.param(FaceTracker, lambda: toys.face(468), 1, {"transform": False}, "portable", marks=slow),
    ],
)
def test_a_clip_gives_the_trackers_arrays(tmp_path, monkeypatch, tracker, task, count, options, target):
    monkeypatch.setattr(verifier, "SCENES", 8)
    tracker = tracker(task(), count, **options, **ON_CPU)
    described = tracker.export(tmp_path, target=target, frame_size=(toy.WIDTH, toy.HEIGHT))
    names = described["graphs"]["track"]["outputs"].keys() - {"next_regions", "next_filters", "masks", "mask_to_frame"}
    host = Host(tmp_path)
    for step in range(5):
        discs = [(40 + step, 50, RIGHT), (150, 40 - step, LEFT)][:count]
        image, seconds = scene(*discs[: step + 1]), step / 20
        found, expected = host.track(image, seconds), tracker.track(image, seconds)
        assert len(found) == len(expected) == min(step + 1, len(discs))
        for name in names:
            actual, wanted = getattr(found, name), getattr(expected, name)
            if wanted.dtype.kind == "U":
                assert actual.tolist() == wanted.tolist()
            else:
                assert_allclose(actual, wanted, atol=2e-3 * abs(wanted).max(), err_msg=name)
    assert len(described["landmark_names"]) == expected.landmarks.shape[1]


@slow
@pytest.mark.parametrize("threshold", [0, 1])
def test_the_ends_of_the_thresholds(tmp_path, threshold, few_scenes):
    thresholds = ("min_face_detection_confidence", "min_face_presence_confidence", "min_tracking_confidence")
    tracker = FaceTracker(toys.face(), 2, **dict.fromkeys(thresholds, threshold), **ON_CPU)
    tracker.export(tmp_path)
    image = scene((40, 50, RIGHT))
    assert len(Host(tmp_path).detect(image)) == len(tracker.detect(image)) == 2 * (1 - threshold)


def test_the_same_tracker_gives_the_same_bytes_however_it_computes_and_is_not_disturbed(folder, tmp_path, few_scenes):
    tracker = HandTracker(toy.task(), 2, device="cpu", precision="float16")
    tracker.track(scene((40, 50, RIGHT)))
    with pytest.warns(VerificationWarning) as given:
        tracker.export(tmp_path, samples=[scene()[..., 0]])
    assert [str(each.message)[:24] for each in given] == ["an export computes in fl", "the samples hold no hand"]
    for name in ("detect.onnx", "track.onnx"):
        assert (tmp_path / name).read_bytes() == (folder / name).read_bytes()
    assert tracker.track(scene((140, 40, LEFT))).ids.tolist() == [1]


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"target": "unity"}, "target is 'plain', 'cpu', 'gpu' or 'portable', not 'unity'"),
        ({"device": "abacus"}, "there is no device 'abacus'"),
        ({"frame_size": "640x480"}, r"frame_size is \(width, height\)"),
        ({"frame_size": (480, 640, 3)}, r"frame_size is \(width, height\)"),
        ({"frame_size": (640.5, 480)}, "must be a positive whole number"),
        ({"frame_size": (1, 480)}, "a frame has from 2x2 to"),
        ({"frame_size": (10**5, 10**5)}, "a frame has from 2x2 to"),
        ({"samples": scene()}, "put a single one in brackets"),
        ({"samples": ["photo.jpg"]}, "sample 0: the image must be an array of pixels"),
        ({"samples": [scene(), scene() / 255]}, "sample 1: an export takes uint8 pixels"),
        ({"samples": [scene()], "frame_size": (64, 48)}, "it is 192x96, and the export takes 64x48"),
    ],
)
def test_bad_arguments_leave_nothing(hands, tmp_path, keywords, message, few_scenes):
    with pytest.raises(InputError, match=message):
        hands.export(tmp_path / "out", **keywords)
    assert not list(tmp_path.iterdir())


def test_an_earlier_export_stays_whole_if_one_file_cannot_be_written(hands, tmp_path, few_scenes):
    (tmp_path / "detect.onnx").write_text("earlier")
    (tmp_path / "tracker.json").mkdir()
    with pytest.raises(OutputError, match="it is a folder"):
        hands.export(tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["detect.onnx", "tracker.json"]
    assert (tmp_path / "detect.onnx").read_text() == "earlier"


def test_holistic_and_closed_trackers_are_refused(tmp_path):
    tracker = HolisticTracker(toys.holistic(), **ON_CPU)
    with pytest.raises(UnsupportedError, match="a holistic tracker cannot be exported"):
        tracker.export(tmp_path)
    tracker.close()
    with pytest.raises(Lite2OnnxError, match="the tracker is closed"):
        tracker.export(tmp_path)
