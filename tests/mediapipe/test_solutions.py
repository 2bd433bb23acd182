"""The solutions' messages and errors. `drop_in.py` compares their numbers with MediaPipe's."""

import copy
import pickle

import numpy as np
import pytest
from google.protobuf.json_format import MessageToDict
from numpy.testing import assert_array_equal

from lite2onnx import HandTracker, InputError
from lite2onnx import mediapipe as mp
from lite2onnx.mediapipe import formats
from lite2onnx.reader import read_bundle
from lite2onnx.runtime import published
from tests.hands import toy
from tests.hands.toy import RIGHT, scene
from tests.tracking import toys

DISC = scene((44, 44, RIGHT))
TOYS = {
    "palm_detection": (toy.task, "hand_detector"),
    "hand_landmark": (toy.task, "hand_landmarks_detector"),
    "pose_detection": (toys.pose, "pose_detector"),
    "pose_landmark": (toys.pose, "pose_landmarks_detector"),
    "face_detection": (toys.face, "face_detector"),
}


@pytest.fixture
def toy_models(monkeypatch):
    def read(name):
        bundle, model = TOYS[name.partition("/")[0]]
        return read_bundle(bundle())[model]

    monkeypatch.setattr(published, "read", read)


def test_hands_are_messages_with_the_sides_of_a_mirror_image(toy_models):
    with mp.solutions.hands.Hands() as hands, HandTracker(toy.task(), device="cpu") as tracker:
        result = hands.process(DISC)
        [hand] = tracker.detect(DISC)
        nothing = hands.process(scene())
    assert hand.side == "Right"
    [side] = MessageToDict(result.multi_handedness[0])["classification"]
    assert side == {"index": 0, "label": "Left", "score": pytest.approx(hand.handedness_score)}
    wrist = result.multi_hand_landmarks[0].landmark[mp.solutions.hands.HandLandmark.WRIST]
    assert wrist.HasField("z")
    assert not wrist.HasField("visibility")
    assert [getattr(nothing, name) for name in nothing._fields] == [None] * 3
    assert pickle.loads(pickle.dumps(result)) == copy.deepcopy(result) == result
    with pytest.raises(ValueError, match="closed"):
        hands.process(DISC)


def test_a_list_from_bytes_equals_one_built_field_by_field():
    rows = np.random.default_rng(0).normal(size=(200, 4)).astype(np.float32)
    built = formats.LandmarkList(landmark=[{"x": x, "y": y, "z": z, "visibility": seen} for x, y, z, seen in rows])
    assert formats.landmark_list(formats.LandmarkList, rows[:, :3], rows[:, 3]) == built


def test_a_pose_remembers_earlier_pictures_unless_static_or_reset(toy_models):
    later = scene((46, 44, RIGHT))

    def second(**keywords):
        with mp.solutions.pose.Pose(enable_segmentation=True, **keywords) as pose:
            first = pose.process(later)
            pose.process(DISC)
            again = pose.process(later)
            pose.reset()
            assert pose.process(later).pose_landmarks == first.pose_landmarks
        return first, again

    first, again = second(static_image_mode=True)
    assert first.pose_landmarks == again.pose_landmarks
    assert_array_equal(first.segmentation_mask, again.segmentation_mask)
    smooth, raw = second()[1], second(smooth_landmarks=False, smooth_segmentation=False)[1]
    assert smooth.pose_landmarks.landmark[0].x < raw.pose_landmarks.landmark[0].x
    assert not np.array_equal(smooth.segmentation_mask, raw.segmentation_mask)


def test_a_detection_is_dropped_below_the_callers_confidence(toy_models):
    with mp.solutions.face_detection.FaceDetection() as faces:
        [face] = faces.process(DISC).detections
    assert not face.location_data.HasField("bounding_box")
    with mp.solutions.face_detection.FaceDetection(face.score[0] + 1e-3) as faces:
        assert faces.process(DISC).detections is None


def test_bad_arguments_go_by_the_solutions_names(toy_models):
    for keywords in ({"model_complexity": 0.5}, {"max_num_hands": 0}, {"min_tracking_confidence": 2}):
        with pytest.raises(InputError, match=f"{next(iter(keywords))} must be"):
            mp.solutions.hands.Hands(**keywords)
    with mp.solutions.hands.Hands() as hands:
        for image in (None, DISC[..., 0]):
            with pytest.raises(ValueError, match="the image must"):
                hands.process(image)


def test_missing_models_name_the_command_that_brings_them(tmp_path, monkeypatch):
    monkeypatch.setenv("LITE2ONNX_CACHE", str(tmp_path))
    with pytest.raises(InputError, match="lite2onnx fetch"):
        mp.solutions.hands.Hands()


def test_drawing_leaves_out_what_is_hidden_or_outside():
    draw = mp.solutions.drawing_utils.draw_landmarks
    places = [
        {"x": 0.25, "y": 0.5},
        {"x": 0.75, "y": 0.5},
        {"x": 1.5, "y": 0.1},
        {"x": 0.5, "y": 0.9, "visibility": 0.1},
    ]
    points = formats.NormalizedLandmarkList(landmark=places)
    image = np.zeros((40, 40, 3), np.uint8)
    draw(image, None)
    draw(image, points, [(0, 1), (1, 2), (1, 3)])
    assert image[20, 10:30].any(axis=1).all()
    assert not image[:15].any()
    assert not image[26:].any()
    with pytest.raises(ValueError, match="out of range"):
        draw(image, points, [(0, 4)])
