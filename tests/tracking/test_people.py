"""The published models on pictures of people, against what MediaPipe 0.10.21 gave.

Tracking amplifies rounding, so a clip is held closely only when each frame starts from MediaPipe's own regions.
"""

import functools
import json
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lite2onnx import Faces, FaceTracker, HandTracker, HolisticTracker, Poses
from lite2onnx.reader import read_bundle
from lite2onnx.tracking.choosing import open_tracker
from lite2onnx.tracking.hands.geometry import Hand
from lite2onnx.tracking.vision.frame import Frame
from tests.hands import toy
from tests.support.environment import require_webgpu, shared
from tests.tracking.people import PHOTOS, STEPPED, Recording, assert_one_id_for_each_stay, frames, joined, photo, task

slow = pytest.mark.slow
HANDS = {"left_": "left_hand", "right_": "right_hand"}


@functools.lru_cache(maxsize=2)
def _opened(kind, count, device):
    options = {"masks": True} if kind.startswith(("pose", "holistic")) else {}
    smoothing = count == 1 and kind != "gesture"  # as in MediaPipe
    return open_tracker(task(kind), count=count, smoothing=smoothing, device=device, threads=1, **options)


def recorded(name):
    recording = Recording(name)
    return recording, _opened(recording.kind, recording.count, "cpu")


def assert_poses_agree(recording, results, gate, part=""):
    recording.assert_close(results, part, **gate)
    for field, tolerance in {"world": 0.003, "visibility": 0.005, "presence": 0.005}.items():
        assert_allclose(joined(results, field), recording[part + field], atol=tolerance)
    masks = [255 * mask[4::8, 4::8] for poses in results for mask in poses.masks]
    for mask, padded in zip(masks, recording[f"{part}mask"], strict=True):
        assert abs(mask - padded[: mask.shape[0], : mask.shape[1]]).mean() < 0.25


def assert_faces_agree(recording, results, gate, part=""):
    recording.assert_close(results, part, **gate)
    assert_allclose(joined(results, "blendshapes"), recording[f"{part}blendshapes"], atol=0.01)
    if not part:
        assert_allclose(joined(results, "transform"), recording["matrix"], atol=0.01)


def assert_people_agree(recording, people, gate, hand_gate):
    assert_poses_agree(recording, [person.pose for person in people], gate, "pose_")
    assert_faces_agree(recording, [person.face for person in people], gate, "face_")
    for part, name in HANDS.items():
        hands = [getattr(person, name) for person in people]
        recording.assert_close(hands, part, **hand_gate)
        assert_allclose(joined(hands, "world"), recording[f"{part}world"], atol=0.003)


def test_names_are_mediapipes():
    names = json.loads(shared("people/names.json").read_text())
    assert list(Poses.names) == names["pose"]
    assert sorted(map(sorted, Poses.connections)) == names["pose_bones"]
    assert list(Faces.blendshape_names) == names["blendshapes"]


# Poses


@slow
def test_two_poses_in_photos():
    recording, tracker = recorded("pose_lite.photos.image2")
    assert_poses_agree(recording, recording.detect(tracker), PHOTOS)


@slow
@pytest.mark.parametrize("name", ["two_bodies.video2", "two_bodies.video1"])
def test_poses_stepped(name, monkeypatch):
    recording, tracker = recorded(f"pose_full.{name}")
    results = recording.step(tracker, monkeypatch)
    assert_poses_agree(recording, results, STEPPED)
    assert_one_id_for_each_stay(results, middle=320)


@slow
def test_a_pose_running_free():
    recording, tracker = recorded("pose_full.squats.video1")
    recording.assert_close(recording.track(tracker), mean=1, worst=30)


def test_one_pose_in_photos():
    recording, tracker = recorded("pose_full.photos.image1")
    assert_poses_agree(recording, recording.detect(tracker), PHOTOS)


@pytest.mark.parametrize("quarters", [0, 1])
def test_an_upright_box_finds_a_small_body_whichever_way_it_lies(quarters):
    tracker = _opened("pose_full", 1, "cpu")
    image = np.rot90(photo("yoga"), quarters)
    near = tracker.detect(image).pixels[0, :, :2] + 2000
    far = np.pad(image, [(2000, 900), (2000, 900), (0, 0)], constant_values=128)
    box = [*(near.min(axis=0) + near.max(axis=0)) / 2, *np.ptp(near, axis=0)]
    assert np.linalg.norm(tracker.detect(far, rois=[box]).pixels[0, :, :2] - near, axis=1).mean() < 8


# Faces


def test_faces_in_photos():
    recording, tracker = recorded("face.photos.image2")
    assert_faces_agree(recording, recording.detect(tracker), {"mean": 0.01, "worst": 0.1, "depth": 0.01})


@slow
@pytest.mark.parametrize("name", ["two_heads.video2", "two_heads.video1"])
def test_faces_stepped(name, monkeypatch):
    recording, tracker = recorded(f"face.{name}")
    assert_faces_agree(recording, recording.step(tracker, monkeypatch), STEPPED)


@slow
@pytest.mark.parametrize("name", ["thumb.video1", "two_heads.video2"])
def test_faces_running_free(name):
    recording, tracker = recorded(f"face.{name}")
    results = recording.track(tracker)
    recording.assert_close(results, mean=0.2, worst=5)
    if name.startswith("two"):
        assert_one_id_for_each_stay(results, middle=320)


# Gestures


@pytest.mark.parametrize("name", ["photos.image2", pytest.param("signs.video1", marks=slow)])
def test_gestures(name):
    recording, tracker = recorded(f"gesture.{name}")
    results = recording.detect(tracker) if "image" in name else recording.track(tracker)
    recording.assert_close(results, mean=0.2, worst=3)
    assert joined(results, "gesture").tolist() == recording["gesture"].tolist()
    assert_allclose(joined(results, "gesture_score"), recording["gesture_score"], atol=0.03)


@pytest.mark.parametrize("name", ["thumb.video1", "two_heads.video2"])
def test_gestures_from_mediapipes_landmarks(name):
    recording = Recording(f"gesture.{name}")
    recognizer = _opened("gesture", 2, "cpu")._pipeline.reader.gestures
    frame = Frame(recording.images[0])
    scores = recording["handedness_score"]
    rightness = np.where(recording["handedness"] == "Right", scores, 1 - scores)
    pixels = recording["landmarks"] * (frame.width, frame.height, frame.width)
    hands = [Hand(*each, 1.0, right, None) for *each, right in zip(pixels, recording["world"], rightness, strict=True)]
    labels, scores = zip(*(recognizer.recognize(frame, hand) for hand in hands), strict=True)
    assert list(labels) == recording["gesture"].tolist()
    assert_allclose(scores, recording["gesture_score"], atol=1e-4)


@slow
def test_a_custom_classifier_has_the_first_say():
    custom = shared("bundles/hand_gesture_recognizer_with_custom_classifier.task").read_bytes()
    tracker = HandTracker(toy.bundle(hands=task("hand").read_bytes(), gestures=custom), 2, device="cpu")
    assert tracker.gestures[:5] == ("None", "Paper", "Rock", "Scissors", "Closed_Fist")
    results = Recording("gesture.photos.image2").detect(tracker)
    # What MediaPipe 0.10.21 answers with the same bundle.
    assert joined(results, "gesture").tolist() == ["Scissors", "Paper", "Paper", "Rock", "Paper"]
    assert_allclose(joined(results, "gesture_score"), [0.65, 0.324, 0.983, 0.889, 0.375], atol=0.005)


# Holistic


@slow
def test_people_in_photos():
    recording, tracker = recorded("holistic.photos.image1")
    assert_people_agree(recording, recording.detect(tracker), PHOTOS, {**PHOTOS, "mean": 0.2})


@slow
@pytest.mark.parametrize("source", ["squats", "two_heads"])
def test_people_stepped(source, monkeypatch):
    recording, tracker = recorded(f"holistic.{source}.video1")
    recorded_regions = []

    def before_frame(frame):
        recorded_regions[:] = [each for part in (*HANDS, "face_") for each in recording.regions(frame, "roi", part)]

    def snapped(region):
        """MediaPipe's region for the part, if ours is all but that. If it is not, the landmarks will show it."""
        nearest = min(recorded_regions, key=lambda each: math.dist(each, region), default=region)
        return nearest if math.dist(nearest, region) < 2 else region

    for reader, name in ((tracker._pipeline._hands, "read"), (tracker._pipeline._faces, "measure")):
        read = getattr(reader, name)
        monkeypatch.setattr(reader, name, lambda frame, regions, read=read: read(frame, list(map(snapped, regions))))
    assert_people_agree(recording, recording.step(tracker, monkeypatch, "pose_", before_frame), STEPPED, STEPPED)


@slow
def test_separate_bundles_with_a_192_px_mesh_find_the_same_person():
    detector = read_bundle(task("face"))["face_detector"]
    mesh = shared("corpus/mediapipe/face_landmark.tflite").read_bytes()
    face = toy.bundle(face_detector=detector, face_landmarks_detector=mesh)
    image = frames("squats")[0][2]
    expected = _opened("holistic", 1, "cpu").detect(image)
    tracker = HolisticTracker([task("pose_lite"), face, task("hand")], device="cpu")
    person = tracker.detect(image)
    assert repr(person) == repr(expected) == "<Holistic: pose, face, left_hand, right_hand>"
    assert (person.face.landmarks.shape, person.face.blendshapes) == ((1, 468, 3), None)
    pairs = [(getattr(person, part), getattr(expected, part)) for part in ("face", *HANDS.values())]
    pairs.append((FaceTracker(face, device="cpu").detect(image, rois=expected.face.rois), expected.face))
    for part, other in pairs:
        points = part.pixels[0, :, :2]
        distances = np.linalg.norm(points - other.pixels[0, : len(points), :2], axis=1)
        assert distances.mean() < 0.1 * np.ptp(points, axis=0).max()
    # She holds up her right hand, and the search for the left one finds it too.
    assert repr(tracker.detect(frames("thumb")[40][2])) == "<Holistic: pose, face, right_hand>"


@slow
@pytest.mark.parametrize(
    "name",
    [
        "pose_lite.photos.image2",
        "face.photos.image2",
        "gesture.photos.image2",
        # The first photo's hand would not do: even on the CPU, a few changed grey levels move it by 25 px.
        "holistic.squats.video1",
    ],
)
def test_a_picture_on_webgpu(name):
    require_webgpu()
    recording = Recording(name)
    kind = recording.kind
    image = recording.images[0]
    with open_tracker(task(kind), count=recording.count, device="webgpu") as tracker:
        assert tracker.device == "webgpu"
        result = tracker.detect(image)
    parts = {"": result}
    if kind == "holistic":
        parts = {part: getattr(result, name) for part, name in {"pose_": "pose", "face_": "face", **HANDS}.items()}
    for part, found in parts.items():
        expected = recording.at(0, "landmarks", part)
        assert len(found) == len(expected) > 0
        assert_allclose(found.pixels[..., :2], expected[..., :2] * image.shape[1::-1], atol=2)
