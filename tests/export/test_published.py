"""The published bundles, exported and run in a bare ONNX Runtime, against the Python trackers and MediaPipe 0.10.21."""

import functools
import math

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from lite2onnx.tracking.choosing import open_tracker
from tests.export.host import Host
from tests.hands import recordings, toy
from tests.support.environment import shared
from tests.tracking.people import PHOTOS, STEPPED, Recording, assert_one_id_for_each_stay, frames, joined, photo, task

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("few_scenes")]


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    @functools.cache
    def tracker_and_host(kind, count):
        smoothing = count == 1 and kind != "gesture"  # as in MediaPipe
        options = {"masks": True} if kind.startswith("pose") else {}
        tracker = open_tracker(task(kind), count=count, smoothing=smoothing, device="cpu", cache=True, **options)
        folder = tmp_path_factory.mktemp(kind)
        tracker.export(folder, target="cpu")
        return tracker, Host(folder)

    return tracker_and_host


def recorded(exported, name):
    recording = Recording(name)
    return recording, exported(recording.kind, recording.count)[1]


def stepped(recording, host):
    """Track, but start each frame from MediaPipe's regions, so that rounding errors do not feed back."""
    host.reset()
    results = []
    for frame, (image, seconds) in enumerate(zip(recording.images, recording.seconds, strict=True)):
        results.append(host.track(image, seconds))
        rows = host.state["regions"]
        slots = np.flatnonzero(rows.any(axis=1))
        for slot, (*box, angle) in zip(slots, recording.regions(frame, "next_roi"), strict=True):
            rows[slot, :6] = *box, math.cos(angle), math.sin(angle)
    return results


@pytest.mark.parametrize("kind", ["gesture", "pose_full", "face"])
def test_photos_give_the_trackers_results(exported, kind):
    tracker, host = exported(kind, 2)
    images = [image for _, _, image in frames("photos")]
    expected, found = list(map(tracker.detect, images)), list(map(host.detect, images))
    assert list(map(len, found)) == list(map(len, expected))
    distances = np.linalg.norm((joined(found, "pixels") - joined(expected, "pixels"))[..., :2], axis=-1)
    print(f"{len(distances)} subjects: mean {distances.mean():.4f} px, worst {distances.max():.3f} px")
    assert distances.mean() < 0.1
    if kind == "gesture":
        for labels in ("gesture", "handedness", "side"):
            assert joined(found, labels).tolist() == joined(expected, labels).tolist()
    else:
        Recording(f"{kind}.photos.image2").assert_close(found, **PHOTOS)


def test_a_mask_lands_where_the_trackers_does(exported):
    tracker, host = exported("pose_full", 2)
    image = photo("yoga_tilted")
    found = host.detect(image)
    pasted = cv2.warpAffine(found.masks[0], found.mask_to_frame[0], image.shape[1::-1])
    expected = tracker.detect(image).masks[0]
    assert expected.mean() > 0.03
    assert abs(pasted - expected).max() < 0.05


def test_hand_clips(exported):
    _, host = exported("gesture", 2)
    for clip in (recordings.clip(), recordings.two_hand_clip()):
        host.reset()
        errors = recordings.distances([host.track(frame.image) for frame in clip], clip)
        print(f"mean {errors.mean():.4f} px, worst {errors.max():.3f} px")
        assert errors.mean() <= 0.2
        assert errors.max() <= 3


def test_gestures(exported):
    recording, host = recorded(exported, "gesture.signs.video1")
    results = recording.track(host)
    recording.assert_close(results, mean=0.2, worst=3)
    assert joined(results, "gesture").tolist() == recording["gesture"].tolist()
    assert_allclose(joined(results, "gesture_score"), recording["gesture_score"], atol=0.03)


def test_a_custom_classifier_has_the_first_say(tmp_path):
    custom = shared("bundles/hand_gesture_recognizer_with_custom_classifier.task").read_bytes()
    bundle = toy.bundle(hands=task("hand").read_bytes(), gestures=custom)
    open_tracker(bundle, count=2, device="cpu", cache=True).export(tmp_path)
    results = Recording("gesture.photos.image2").detect(Host(tmp_path))
    assert joined(results, "gesture").tolist() == ["Scissors", "Paper", "Paper", "Rock", "Paper"]


@pytest.mark.parametrize("name", ["two_bodies.video2", "two_bodies.video1"])
def test_poses_stepped(exported, name):
    recording, host = recorded(exported, f"pose_full.{name}")
    results = stepped(recording, host)
    recording.assert_close(results, **STEPPED)
    for field, tolerance in {"world": 0.003, "visibility": 0.005, "presence": 0.005}.items():
        assert_allclose(joined(results, field), recording[field], atol=tolerance)
    assert_one_id_for_each_stay(results, middle=320)


def test_a_pose_running_free(exported):
    recording, host = recorded(exported, "pose_full.squats.video1")
    recording.assert_close(recording.track(host), mean=1, worst=30)


@pytest.mark.parametrize("name", ["two_heads.video2", "two_heads.video1"])
def test_faces_stepped(exported, name):
    recording, host = recorded(exported, f"face.{name}")
    results = stepped(recording, host)
    recording.assert_close(results, **STEPPED)
    assert_allclose(joined(results, "blendshapes"), recording["blendshapes"], atol=0.01)
    assert_allclose(joined(results, "transform"), recording["matrix"], atol=0.01)


@pytest.mark.parametrize("name", ["thumb.video1", "two_heads.video2"])
def test_faces_running_free(exported, name):
    recording, host = recorded(exported, f"face.{name}")
    results = recording.track(host)
    recording.assert_close(results, mean=0.2, worst=5)
    if name.startswith("two"):
        assert_one_id_for_each_stay(results, middle=320)
