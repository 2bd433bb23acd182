"""The tracker's logic, on models for which a disc is a hand."""

import copy
import dataclasses
import io
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lite2onnx import HandTracker, InputError, InvalidModelError, Lite2OnnxError
from lite2onnx.tracking.vision.detection import Detector
from tests.hands import toy
from tests.hands.toy import LEFT, LEFTISH, RIGHT, centres, scene

ONE, OTHER = (44, 44, RIGHT), (148, 52, LEFT)


def open_tracker(num_hands=2, **options):
    return HandTracker(toy.task(), num_hands, device="cpu", **options)


def assert_same(hands, expected):
    for field in dataclasses.fields(hands):
        assert_array_equal(getattr(hands, field.name), getattr(expected, field.name), field.name, strict=True)


def ids_by_side(hands):
    return dict(zip(hands.handedness.tolist(), hands.ids.tolist(), strict=True))


@pytest.fixture
def tracker():
    with open_tracker() as tracker:
        yield tracker


@pytest.fixture
def searches(monkeypatch):
    """Grows with each run of the detector."""
    calls, detect = [], Detector.detect
    monkeypatch.setattr(Detector, "detect", lambda *arguments: calls.append(1) or detect(*arguments))
    return calls


def test_finds_hands_where_they_are(tracker):
    hands = tracker.detect(scene(ONE, OTHER))
    assert hands.handedness.tolist() == hands.side.tolist() == ["Right", "Left"]
    assert_allclose(hands.pixels[..., :2], np.add([[ONE[:2]], [OTHER[:2]]], toy.RADIUS * toy.SHAPE), atol=0.6)
    assert_allclose(hands.landmarks * (toy.WIDTH, toy.HEIGHT, toy.WIDTH), hands.pixels, atol=1e-4)
    assert_allclose(hands.world[0, :, :2], toy.SHAPE / 50, atol=1e-4)
    assert_allclose([hands.handedness_score, hands.palm_score], 1 / (1 + np.exp(-4)), atol=1e-3)
    assert repr(hands) == "<Hands: Right #0, Left #1>"


@pytest.mark.parametrize("image", [scene(), np.zeros((2, 2), np.uint8)], ids=["blank", "tiny"])
def test_no_hand_gives_empty_arrays_of_the_usual_kind(tracker, image):
    none, one = tracker.track(image), tracker.track(scene(ONE))
    assert not none
    for name, array in vars(one).items():
        assert_array_equal(getattr(none, name), array[:0], name, strict=True)


def test_finds_no_more_than_num_hands():
    assert len(open_tracker(1).track(scene(ONE, OTHER))) == 1


@pytest.mark.parametrize("threshold", [{"min_hand_detection_confidence": 0.99}, {"min_hand_presence_confidence": 1}])
def test_thresholds_refuse_hands(threshold):
    assert not open_tracker(**threshold).detect(scene(ONE))


def test_a_palm_that_overlaps_a_tracked_hand_is_not_a_second_hand():
    for overlap in (0, 1):  # at 1 it is looked at, and then dropped as a duplicate
        tracker = open_tracker(min_tracking_confidence=overlap)
        assert [tracker.track(scene(ONE)).ids.tolist() for _ in range(3)] == [[0]] * 3


def test_follows_a_moving_hand_without_the_detector(searches):
    tracker = open_tracker(1)
    for x in range(44, 150, 7):
        hands = tracker.track(scene((x, 44, RIGHT)))
        assert_allclose(centres(hands), [(x, 44)], atol=0.5)
        assert hands.ids.tolist() == [0]
    assert len(searches) == 1


def test_the_detector_looks_for_a_missing_hand_at_the_set_interval(searches):
    tracker = open_tracker(detect_every=5)
    counts = [len(tracker.track(scene(ONE, OTHER) if frame > 6 else scene(ONE))) for frame in range(20)]
    assert counts == [1] * 10 + [2] * 10
    assert len(searches) == 3


@pytest.mark.parametrize(("absence", "returning_id"), [(1, 0), (11, 0), (12, 2)])
def test_a_hand_gets_its_id_back_after_a_short_absence_only(tracker, absence, returning_id):
    tracker.track(scene(ONE, OTHER))
    for _ in range(absence):
        assert ids_by_side(tracker.track(scene(OTHER))) == {"Left": 1}
    assert ids_by_side(tracker.track(scene(ONE, OTHER))) == {"Left": 1, "Right": returning_id}


@pytest.mark.parametrize("newcomer", [(44, 44, LEFT), (148, 52, RIGHT)], ids=["other side", "other place"])
def test_another_hand_does_not_inherit_an_id(tracker, newcomer):
    ids = [tracker.track(image).ids.tolist() for image in (scene(ONE), scene(), scene(newcomer))]
    assert ids == [[0], [], [1]]


def test_side_outvotes_a_doubtful_frame(tracker):
    tracker.track(scene(ONE))
    hands = tracker.track(scene((44, 44, LEFTISH)))
    assert (hands.handedness.tolist(), hands.side.tolist()) == (["Left"], ["Right"])


def test_regions_given_take_the_place_of_the_detector(tracker, searches):
    for boxes in ([(44, 44, 60, 40), (148, 52, 60, 60)], [(148, 52, 60, 60), (96, 20, 30, 30), (44, 44, 60, 40)]):
        hands = tracker.track(scene(ONE, OTHER), rois=[(*box, 0) for box in boxes])
        assert ids_by_side(hands) == {"Right": 0, "Left": 1}
        assert np.isnan(hands.palm_score).all()
    assert not tracker.track(scene(ONE), rois=[])
    assert not searches


def test_a_box_without_an_angle_is_searched_for_its_nearest_palm(tracker):
    image = np.zeros((1000, 1000, 3), np.uint8)
    image[: toy.HEIGHT, : toy.WIDTH] = scene((64, 44, RIGHT), (128, 52, LEFT))
    assert not tracker.detect(image)
    hands = tracker.detect(image, rois=[(100, 50, 80, 80), (500, 500, 99, 99), (92, 50, 80, 80)])
    assert hands.handedness.tolist() == ["Left", "Right"]
    assert (hands.palm_score > 0.5).all()


@pytest.mark.parametrize("mirrored", [False, True])
def test_regions_out_are_where_tracking_looks_next(mirrored):
    tracker, later = open_tracker(mirrored=mirrored), scene((48, 41, RIGHT))
    rois = tracker.track(scene(ONE), rois=(44, 44, 60, 60, 0.7)).rois
    assert rois[0, 4] == pytest.approx(0.7, abs=1e-3)
    assert_allclose(tracker.detect(later, rois=rois).pixels, tracker.track(later).pixels, atol=0.02)


def test_smoothing_steadies_a_trembling_hand_and_keeps_the_raw_values():
    frames = [scene((44 + frame % 2, 44, RIGHT)) for frame in range(20)]
    plain, smooth = (list(map(open_tracker(smoothing=choice).track, frames)) for choice in (False, (0.5, 1)))
    for name in ("landmarks", "pixels", "world"):
        assert_array_equal([getattr(each, f"raw_{name}") for each in smooth], [getattr(each, name) for each in plain])
    plain_steps, smooth_steps = (abs(np.diff([centres(each)[0, 0] for each in run])) for run in (plain, smooth))
    assert smooth_steps.mean() < plain_steps.mean() / 4


def test_smoothing_goes_by_timestamps():
    def lag(timestamp):
        tracker = open_tracker(smoothing=True)
        tracker.track(scene(ONE), 0)
        hands = tracker.track(scene((47, 44, RIGHT)), timestamp)
        return (hands.raw_pixels - hands.pixels)[..., 0].mean()

    assert lag(0) == pytest.approx(3, abs=0.3)
    assert lag(0) > lag(1 / 30) == lag(None) > lag(1) > 0


def test_bgr(tracker):
    assert_same(open_tracker(bgr=True).detect(scene(ONE, OTHER)[..., ::-1].copy()), tracker.detect(scene(ONE, OTHER)))


def test_mirrored_input_keeps_the_side_and_mirrors_the_coordinates(tracker):
    plain, mirrored = tracker.detect(scene(ONE)), open_tracker(mirrored=True).detect(scene(ONE)[:, ::-1].copy())
    assert mirrored.handedness.tolist() == ["Right"]
    assert_allclose(mirrored.landmarks, plain.landmarks * (-1, 1, 1) + (1, 0, 0), atol=1e-6)
    assert_allclose(mirrored.world, plain.world * (-1, 1, 1))


def test_reset_starts_over(tracker):
    first = tracker.track(scene(ONE), timestamp=5)
    tracker.track(scene(ONE, OTHER))
    tracker.reset()
    assert_same(tracker.track(scene(ONE)), first)


@pytest.mark.parametrize(("timestamp", "scale"), [(1, 1), (3, 2)], ids=["earlier", "resized"])
def test_a_cut_starts_new_tracks(timestamp, scale):
    tracker = open_tracker(detect_every=9)
    tracker.track(scene(ONE), 2)
    assert tracker.track(scene(ONE, scale=scale), timestamp).ids.tolist() == [1]


@pytest.mark.parametrize("duplicate", [lambda tracker: pickle.loads(pickle.dumps(tracker)), copy.deepcopy])
def test_a_copy_carries_on_where_the_original_was(duplicate):
    tracker = HandTracker(io.BytesIO(toy.task()), 2, smoothing=True, device="cpu", report=lambda attempt: None)
    tracker.track(scene(OTHER))
    twin, later = duplicate(tracker), scene(ONE, (150, 50, LEFT))
    expected = tracker.track(later)
    tracker.close()
    assert_same(duplicate(twin.track(later)), expected)


def test_pictures_refused_frames_and_edited_results_leave_a_clip_alone():
    disturbed, calm = open_tracker(smoothing=True), open_tracker(smoothing=True)
    calm.track(scene(ONE))
    disturbed.track(scene(ONE)).pixels[:] = 0
    disturbed.detect(scene(OTHER))
    with pytest.raises(InputError):
        disturbed.track(np.full((9, 9), 255.0))
    assert_same(disturbed.track(scene((46, 44, RIGHT))), calm.track(scene((46, 44, RIGHT))))


def test_a_closed_tracker_says_so(tracker):
    tracker.close()
    with pytest.raises(Lite2OnnxError, match="tracker is closed"):
        tracker.detect(scene())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_hands": 0}, "num_hands must be a positive"),
        ({"detect_every": 1.5}, "detect_every must be a positive"),
        ({"min_tracking_confidence": 50}, "min_tracking_confidence must be a number from 0 to 1"),
        ({"smoothing": (0, 1)}, "smoothing is True, False, or"),
        ({"smoothing": "on"}, "smoothing is True, False, or"),
        ({"batch": 2}, "sets batch= itself"),
        ({"max_hands": 2}, "unknown option: max_hands"),
        ({"threads": 0}, "threads must be a positive"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(InputError, match=message):
        open_tracker(**options)


@pytest.mark.parametrize(
    ("keywords", "message"),
    [
        ({"timestamp": float("nan")}, "finite number of seconds"),
        ({"rois": [(0.5, 0.5, 0.2, 0.2)]}, "in pixels"),
        ({"rois": [(1, 2, 3)]}, r"shape \(1, 3\)"),
        ({"rois": [(1, 2, 3, np.inf)]}, "finite"),
        ({"rois": "left"}, "must be rows of"),
    ],
)
def test_bad_arguments(tracker, keywords, message):
    with pytest.raises(InputError, match=message):
        tracker.track(scene(), **keywords)


def test_bundles_of_other_models_are_refused():
    with pytest.raises(InvalidModelError, match=r"not a hand landmarker.* it has face_detector"):
        HandTracker(toy.bundle(face_detector=toy.detector()))
    with pytest.raises(InvalidModelError, match=r"hand_landmarks_detector: it should give float32\[1, 63\]"):
        HandTracker(toy.bundle(hand_detector=toy.detector(), hand_landmarks_detector=toy.detector()), device="cpu")


def test_a_nested_bundle_works_as_in_the_gesture_recognizer():
    assert len(HandTracker(toy.bundle(hand_landmarker=toy.task()), device="cpu").detect(scene(ONE))) == 1
