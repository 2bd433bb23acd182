"""Results as sequences of subjects, their drawings, and the smoothing of a person's parts."""

import io
import pickle
import zipfile

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lite2onnx import Faces, FaceTracker, HolisticTracker, InputError
from lite2onnx.footage.media.drawing import drawn
from lite2onnx.footage.media.schema import Schema
from lite2onnx.tracking.vision import crop
from tests.hands.toy import scene
from tests.support.environment import shared
from tests.tracking import people, toys
from tests.tracking.test_trackers import ONE, OTHER, SEVERAL, TASKS, arrays, assert_same, tracker_of


@pytest.mark.parametrize("subject", SEVERAL)
def test_a_row_has_each_field_without_its_first_axis(subject):
    result = tracker_of(subject).detect(scene(ONE, OTHER))
    assert [row.id for row in result] == [0, 1]
    for name, array in arrays(result).items():
        assert_array_equal(getattr(result[-1], name), array[1])
    assert_array_equal(result[0].roi, result.rois[0])
    assert result[0].names == result.names
    assert not hasattr(result[0], "nothing")
    with pytest.raises(IndexError):
        result[2]
    assert_array_equal(pickle.loads(pickle.dumps(result[1])).pixels, result.pixels[1])
    assert b"tracking" not in pickle.dumps(result[1])


@pytest.mark.parametrize("subject", SEVERAL)
def test_a_slice_a_mask_or_a_list_gives_a_result(subject):
    result = tracker_of(subject).detect(scene(ONE, OTHER))
    assert type(result[1:]) is type(result)
    assert_array_equal(result[1:].pixels, result.pixels[1:])
    assert_same(result[result.ids == 1], result[1:])
    assert result[[1, 0]].ids.tolist() == [1, 0]
    assert list(result[:0]) == list(result[[]]) == []


def test_a_person_has_a_row_or_none_for_each_part():
    with HolisticTracker(toys.holistic(), device="cpu", min_hand_landmarks_confidence=1) as tracker:
        result = tracker.detect(scene(ONE))
        [person] = result
        assert (person.id, person.left_hand, person.right_hand) == (0, None, None)
        assert_array_equal(person.face.pixels, result.face.pixels[0])
        assert len(result[:0].face) == 0
        assert list(tracker.detect(scene())) == []


@pytest.mark.parametrize("subject", TASKS)
def test_a_result_is_drawn_on_a_copy_as_its_record_is(subject):
    tracker = tracker_of(subject)
    image = scene(ONE)
    result = tracker.detect(image)
    picture = result.draw(image)
    assert_array_equal(image, scene(ONE))
    assert (picture != image).any(axis=2).sum() > 100

    schema = Schema(tracker._kind, tracker._empty_result(), with_raw=False, with_gestures=False)
    from_record = np.asarray(drawn(image, {schema.key: [schema._subject(result, 0)]}, schema))
    assert (picture != from_record).any(axis=2).mean() < 0.01  # a record's numbers are rounded
    assert_array_equal(result[0].draw(image), picture)
    assert_array_equal(result[:0].draw(image), image)


def test_drawing_takes_the_images_that_tracking_does():
    image = scene(ONE)
    hands = tracker_of("hand").detect(image)
    picture = hands.draw(image)
    assert_array_equal(hands.draw(image[..., ::-1], bgr=True), picture[..., ::-1])
    assert_array_equal(hands.draw(image / 255), picture)
    assert_array_equal(hands.draw(np.dstack([image, image[..., 1]])), np.dstack([picture, image[..., 1]]))
    assert_array_equal(hands.draw(image[..., 1]), hands.draw(image[..., [1, 1, 1]]))
    with pytest.raises(InputError, match="must be an array"):
        hands.draw("photo.jpg")


def test_the_triangles_make_a_surface_with_holes_for_the_eyes_and_the_mouth():
    corners = {corner for triangle in Faces.triangles for corner in triangle}
    assert corners == set(range(468))
    assert len(corners) - len(Faces.tessellation) + len(Faces.triangles) == 1 - 3  # Euler's characteristic


def test_part_smoothing_steadies_face_and_hands_and_leaves_the_rest():
    frames = [scene((44 + step % 2, 44, ONE[2])) for step in range(8)]
    with HolisticTracker(toys.holistic(), device="cpu") as tracker:
        plain = list(map(tracker.track, frames))
    with HolisticTracker(toys.holistic(), device="cpu", part_smoothing=(0.1, 0)) as tracker:
        smooth = list(map(tracker.track, frames[:4]))
        smooth += map(pickle.loads(pickle.dumps(tracker)).track, frames[4:])
    for part in ("face", "left_hand", "right_hand"):
        raw, steady = (people.joined([getattr(each, part) for each in side], "pixels") for side in (plain, smooth))
        assert steady[..., 0].std(axis=0).mean() < 0.2 * raw[..., 0].std(axis=0).mean()
        assert_array_equal(getattr(smooth[-1], part).raw_pixels[0], raw[-1])
    assert_same(smooth[-1].pose, plain[-1].pose)
    assert_allclose(smooth[-1].left_hand.world[0, 0], smooth[-1].pose.world[0, 15], atol=1e-6)
    with pytest.raises(InputError, match="smoothing is True, False"):
        HolisticTracker(toys.holistic(), part_smoothing=3)


def test_a_mask_is_resized_alike_with_and_without_opencv(monkeypatch):
    plane = np.random.default_rng(0).random((9, 16), np.float32)
    expected = crop.resized(plane, 37, 5)
    monkeypatch.setattr(crop, "opencv", lambda: None)
    assert_allclose(crop.resized(plane, 37, 5), expected, atol=1e-5, strict=True)


@pytest.mark.slow
def test_a_bundle_may_hold_the_full_range_face_detector():
    far = io.BytesIO()
    with zipfile.ZipFile(far, "w") as archive:
        archive.write(shared("corpus/mediapipe/face_detection_full_range_sparse.tflite"), "face_detector.tflite")
    image = people.photo("portrait")
    with FaceTracker([far.getvalue(), people.task("face")], device="cpu", blendshapes=False) as tracker:
        [face] = tracker.detect(image)
    expected = people.Recording("face.photos.image2")
    [index] = np.flatnonzero(expected["name"] == "portrait.jpg")
    assert abs(face.landmarks - expected.at(index, "landmarks")[0]).mean() < 0.003
