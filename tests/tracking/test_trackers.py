"""What all trackers promise, on models for which a disc is the subject. tests/hands has more of the loop's rules."""

import copy
import dataclasses
import functools
import json
import pickle
import pickletools
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import lite2onnx
from lite2onnx import FaceTracker, HandTracker, HolisticTracker, InputError, InvalidModelError, Limits, PoseTracker
from lite2onnx.tracking.choosing import open_tracker, tracker_for
from lite2onnx.tracking.face.transform import CanonicalFace
from tests.hands import toy
from tests.hands.toy import LEFT, RIGHT, scene
from tests.tracking import toys

ONE, OTHER = (44, 44, RIGHT), (148, 52, LEFT)
TASKS = {"hand": toy.task, "pose": toys.pose, "face": toys.face, "holistic": toys.holistic}
SEVERAL = ["hand", "pose", "face"]


@functools.cache
def _opened(subject, **options):
    if subject in SEVERAL:
        options.setdefault("count", 2)
    if subject in ("pose", "holistic"):
        options.setdefault("masks", True)
    return open_tracker(TASKS[subject](), device="cpu", smoothing=True, **options)


def tracker_of(subject, **options):
    tracker = _opened(subject, **options)
    tracker.reset()
    return tracker


def arrays(result, prefix=""):
    found = {}
    for field in dataclasses.fields(result):
        value = getattr(result, field.name)
        if dataclasses.is_dataclass(value):
            found |= arrays(value, f"{field.name}.")
        elif value is not None:
            found[prefix + field.name] = value
    return found


def assert_same(result, expected):
    assert arrays(result).keys() == arrays(expected).keys()
    for name, array in arrays(expected).items():
        assert_array_equal(arrays(result)[name], array, name, strict=True)


def moved(step, *discs):
    return scene(*((x + step, y, colour) for x, y, colour in discs or [ONE]))


def ids_by_place(result):
    return {"ONE" if x < 96 else "OTHER": number for x, number in zip(result.rois[:, 0], result.ids, strict=True)}


each_subject = pytest.mark.parametrize("subject", TASKS)


@pytest.mark.parametrize(("subject", "shape"), [("pose", toys.BODY[:33]), ("face", toys.MESH)])
def test_landmarks_are_where_the_subject_is(subject, shape):
    result = tracker_of(subject).detect(scene(ONE, OTHER))
    expected = toy.RADIUS * shape + [[[*ONE[:2], 0]], [[*OTHER[:2], 0]]]
    assert_allclose(result.pixels, expected, atol=0.8)
    assert_allclose(result.landmarks * (toy.WIDTH, toy.HEIGHT, toy.WIDTH), result.pixels, atol=1e-4)
    assert repr(result) == f"<{subject.title()}s: #0, #1>"


@each_subject
def test_no_subject_gives_empty_arrays_of_the_usual_kind(subject):
    tracker = tracker_of(subject)
    none, one = tracker.track(scene()), tracker.track(scene(ONE))
    assert (len(none), len(one)) == (0, 1)
    for name, array in arrays(one).items():
        assert len(array) == 1, name
        assert_array_equal(arrays(none)[name], array[:0], name, strict=True)


@pytest.mark.parametrize("subject", SEVERAL)
def test_results_name_and_connect_their_landmarks(subject):
    result = tracker_of(subject).detect(scene(ONE))
    assert len(set(result.names)) == result.landmarks.shape[1]
    assert set(np.ravel(result.connections)) <= set(range(len(result.names)))


@pytest.mark.parametrize("subject", SEVERAL)
def test_ids_last_while_subjects_come_and_go(subject):
    tracker = tracker_of(subject)
    clip = [[OTHER], [ONE, OTHER], [OTHER], [ONE, OTHER], [ONE], [ONE]]
    for step, discs in enumerate(clip):
        expected = {"ONE" if disc is ONE else "OTHER": int(disc is ONE) for disc in discs}
        assert ids_by_place(tracker.track(moved(step, *discs))) == expected


@pytest.mark.parametrize("subject", ["pose", "holistic"])
def test_a_neighbour_does_not_get_the_id_of_a_body_that_left(subject):
    tracker = tracker_of(subject)
    ids = [tracker.track(image).ids.tolist() for image in (scene(ONE), scene(), scene((76, 44, RIGHT)))]
    assert ids == [[0], [], [1]]


@pytest.mark.parametrize("subject", SEVERAL)
@pytest.mark.parametrize("angle", [(), (0,)], ids=["boxes", "turned"])
def test_rows_say_which_of_the_rois_they_came_from(subject, angle):
    tracker = tracker_of(subject)
    rois = [(*box, *angle) for box in [(96, 80, 20, 20), (148, 52, 60, 60), (44, 44, 60, 60)]]
    result = tracker.track(scene(ONE, OTHER), rois=rois)
    assert result.roi_index.tolist() == [1, 2]
    assert list(ids_by_place(result)) == ["OTHER", "ONE"]
    assert tracker.track(scene(ONE, OTHER)).roi_index.tolist() == [-1, -1]


@pytest.mark.parametrize("subject", ["pose", "face"])
def test_each_of_several_subjects_is_smoothed_as_if_it_were_alone(subject):
    def run(*discs):
        tracker = tracker_of(subject)
        rois = [(x, y, 60, 60, 0) for x, y, _ in discs]
        return [tracker.track(moved(step % 2, *discs), rois=rois) for step in range(4)][-1]

    both = run(ONE, OTHER)
    assert abs(both.pixels - both.raw_pixels).max() > 0.05
    assert_allclose(both.pixels, np.concatenate([run(ONE).pixels, run(OTHER).pixels]), atol=1e-3)


@each_subject
def test_mirrored_bgr_frames(subject):
    image = scene(ONE)
    plain = arrays(tracker_of(subject).detect(image))
    mirrored = arrays(tracker_of(subject, mirrored=True, bgr=True).detect(image[:, ::-1, ::-1].copy()))
    for name, array in plain.items():
        match name.rpartition(".")[2].removeprefix("raw_"):
            case "landmarks":
                array = array * (-1, 1, 1) + (1, 0, 0)
            case "pixels":
                array = array * (-1, 1, 1) + (toy.WIDTH, 0, 0)
            case "world":
                array = array * (-1, 1, 1)
            case "rois":
                array = array * (-1, 1, 1, 1, -1) + (toy.WIDTH, 0, 0, 0, 0)
            case "masks":
                array = array[..., ::-1]
            case "transform":
                array = np.diag([-1, 1, 1, 1]) @ array @ np.diag([-1, 1, 1, 1])
            case _:
                assert_array_equal(mirrored[name], array, name)
                continue
        assert_allclose(mirrored[name], array, atol=1e-4, err_msg=name)


# State and pickles


@each_subject
def test_saved_state_resumes_a_clip_exactly(subject):
    tracker = tracker_of(subject)
    clip = [moved(0, ONE, OTHER), moved(1, ONE, OTHER), moved(2, OTHER), scene(), moved(3, ONE, OTHER), moved(1)]
    states, unbroken = [], []
    for image in clip:
        states.append(json.dumps(tracker._save_state(), allow_nan=False))
        unbroken.append(tracker.track(image))
    for start, state in enumerate(states):
        tracker._load_state(json.loads(state))
        for image, expected in zip(clip[start:], unbroken[start:], strict=True):
            assert_same(tracker.track(image), expected)


def _keys(data):
    """The names in plain data, in order."""
    if isinstance(data, dict) and "base64" not in data:
        return [name for key, value in data.items() for name in (key, *_keys(value))]
    return [name for item in data for name in _keys(item)] if isinstance(data, list) else []


def test_the_state_keeps_the_names_of_version_1():
    tracker = tracker_of("holistic")
    tracker.track(scene(ONE))
    state = tracker._save_state()
    assert state["version"] == 1
    assert " ".join(dict.fromkeys(_keys(state))) == (
        "version subject clip tracks id pose pixels world visibility presence score axis region crop_mask "
        "smoothed_pixels values raw speed time smoothed_world smoothed_axis face next_region smoothed blendshapes "
        "transform left_hand rightness votes gesture gesture_score right_hand mask detection_score roi_index missed "
        "next_id width height detector_wait"
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda state: state.update(version=2), "has version 2"),
        (lambda state: state.update(subject="face"), "state of a face tracker"),
        (lambda state: state["clip"].pop("time"), "damaged"),
        (lambda state: state["clip"]["tracks"][0]["subject"]["pixels"].update(base64="AAAA"), "damaged"),
        (lambda state: state["clip"]["tracks"][0]["subject"].update(next_region=[1]), "damaged"),
    ],
)
def test_bad_state_is_refused_and_changes_nothing(damage, message):
    tracker = tracker_of("hand")
    tracker.track(scene(ONE))
    state = tracker._save_state()
    damaged = copy.deepcopy(state)
    damage(damaged)
    with pytest.raises(InputError, match=message):
        tracker._load_state(damaged)
    assert tracker._save_state() == state


def _modules_named(pickled):
    return {text for _, text, _ in pickletools.genops(pickled) if isinstance(text, str) and "lite2onnx" in text}


@each_subject
def test_pickles_carry_on_and_name_nothing_private(subject):
    tracker = tracker_of(subject)
    result = tracker.track(scene(ONE))
    pickled = pickle.dumps((tracker, result))
    assert _modules_named(pickled) == {"lite2onnx"}
    twin, twin_result = pickle.loads(pickled)
    assert_same(twin_result, result)
    assert_same(twin.track(moved(2)), tracker.track(moved(2)))


class Labelled(PoseTracker):
    def __init__(self, label):
        super().__init__(toys.pose(), device="cpu", limits=Limits(nesting=3))
        self.subject = label


def test_a_copy_of_a_subclass_keeps_its_attributes_and_limits():
    twin = copy.deepcopy(Labelled("camera 2"))
    assert (twin.subject, twin._networks.options["limits"]) == ("camera 2", Limits(nesting=3))


def test_a_newer_pickle_is_refused():
    tracker = tracker_of("face")
    for value in (tracker, tracker.detect(scene())):
        with pytest.raises(InputError, match="has version 2"):
            object.__new__(type(value)).__setstate__({**value.__getstate__(), "version": 2})


# Timestamps


def test_milliseconds_get_one_warning():
    tracker = tracker_of("pose")
    with pytest.warns(UserWarning, match="33 apart; if they are milliseconds") as caught:
        for timestamp in (1000, 1033, 1067):
            tracker.track(scene(ONE), timestamp)
    assert [warning.filename for warning in caught] == [__file__]


def test_a_late_start_and_a_pause_are_not_milliseconds():
    tracker = tracker_of("pose")
    with warnings.catch_warnings(action="error"):
        assert all(tracker.track(scene(ONE), timestamp) for timestamp in (1.7e9, 1.7e9 + 0.5, 1.7e9 + 60))


# What only one tracker has


def test_a_mask_covers_its_own_body():
    masks = tracker_of("pose").detect(scene(ONE, OTHER)).masks
    for mask, disc in zip(masks, (ONE, OTHER), strict=True):
        assert np.count_nonzero((mask > 0.5) != (scene(disc)[..., 1] > 0)) < 30


def test_masks_are_not_computed_unless_asked_for():
    tracker = PoseTracker(toys.pose(), device="cpu")
    assert tracker.detect(scene(ONE)).masks is None
    assert len(tracker._pipeline._network.outputs) == 4


def test_a_face_has_what_its_bundle_allows_and_is_asked_for():
    faces = FaceTracker(toys.face(), device="cpu", blendshapes=False, transform=False).detect(scene(ONE))
    assert (len(faces), faces.blendshapes, faces.transform) == (1, None, None)
    faces = FaceTracker(toys.face(468), device="cpu").detect(scene(ONE))
    assert (faces.landmarks.shape, faces.blendshapes, faces.transform.shape) == ((1, 468, 3), None, (1, 4, 4))
    assert (len(faces.names), np.max(faces.connections)) == (468, 466)


def test_the_transform_undoes_a_projection():
    turn = np.array([[np.cos(0.4), 0, np.sin(0.4)], [0, 1, 0], [-np.sin(0.4), 0, np.cos(0.4)]])
    x, y, z = (toys.CANONICAL @ turn.T + (5, -3, -60)).T
    focal_length = 240 / np.tan(np.radians(63 / 2))
    pixels = focal_length * np.column_stack([x / -z, y / z, z / z.mean() - 1]) + (320, 240, 0)
    matrix = CanonicalFace(toys.canonical_face()).transform(pixels, 640, 480)
    assert_allclose(matrix[:3, :3], turn, atol=0.01)
    assert_allclose(matrix[:, 3], (5, -3, -60, 1), rtol=0.01)


@pytest.mark.parametrize("geometry", [b"", b"\xff" * 9, toys.canonical_face()[:-3], toys.canonical_face([4, 8])])
def test_a_damaged_canonical_face_is_named(geometry):
    with pytest.raises(InvalidModelError, match=r"\.binarypb is damaged"):
        FaceTracker(toys.face(geometry=geometry), device="cpu")


def test_holistic_hands_take_their_side_and_their_wrist_from_the_body():
    person = tracker_of("holistic").detect(scene(ONE))
    assert repr(person) == "<Holistic: pose, face, left_hand, right_hand>"
    for side, hand in (("Left", person.left_hand), ("Right", person.right_hand)):
        assert hand.side.tolist() == hand.handedness.tolist() == [side]
        assert_allclose(hand.world[:, 0], person.pose.world[:, person.pose.names.index(f"{side.lower()}_wrist")])


def test_a_missing_part_is_an_empty_result():
    thresholds = {"min_face_detection_confidence": 1, "min_hand_landmarks_confidence": 1}
    person = HolisticTracker([toys.pose(), toys.face(), toy.task()], device="cpu", **thresholds).track(scene(ONE))
    assert repr(person) == "<Holistic: pose>"
    assert (person.face.blendshapes.shape, person.left_hand.landmarks.shape) == ((0, 52), (0, 21, 3))


def test_separate_bundles_do_not_give_one_hand_to_both_arms():
    person = HolisticTracker([toys.pose(), toys.face(), toy.task()], device="cpu").detect(scene(ONE))
    assert len(person.left_hand) + len(person.right_hand) == 1


def test_holistic_takes_one_region():
    tracker = tracker_of("holistic")
    assert tracker.detect(scene(ONE, OTHER), rois=[(148, 52, 60, 60, 0)]).face.roi_index.tolist() == [0]
    with pytest.raises(InputError, match="follows one person, but rois has 2 rows"):
        tracker.detect(scene(), rois=[(9, 9, 9, 9)] * 2)


# Bundles


def test_the_content_of_a_bundle_picks_the_tracker():
    tasks = [*(task() for task in TASKS.values()), [toys.pose(), toys.face(), toy.task()]]
    assert list(map(tracker_for, tasks)) == [HandTracker, PoseTracker, FaceTracker, HolisticTracker, HolisticTracker]
    with pytest.raises(InvalidModelError, match="nor a pose, face or holistic one: it has segmenter"):
        tracker_for(toy.bundle(segmenter=toy.detector()))


@pytest.mark.parametrize(
    ("tracker", "task", "message"),
    [
        (PoseTracker, toys.face, "not a pose landmarker.* it has face_detector"),
        (FaceTracker, toy.task, "not a face landmarker.* it has hand_detector"),
        (HolisticTracker, lambda: [toys.pose(), toys.face()], "no model called 'hand_landmarks_detector'"),
        (
            HolisticTracker,
            lambda: [toys.pose(), toys.face(), toy.bundle(hand_landmarks_detector=toy.landmarker())],
            "needs hand_roi_refinement or hand_detector",
        ),
        (
            PoseTracker,
            lambda: [toy.bundle(pose_landmarks_detector=toy.landmarker()), toys.pose()],
            "pose_landmarks_detector: it should give at least 5 outputs",
        ),
    ],
)
def test_bundles_of_other_models_are_refused(tracker, task, message):
    with pytest.raises(InvalidModelError, match=message):
        tracker(task(), device="cpu")


@pytest.mark.parametrize(
    ("subject", "options", "message"),
    [
        ("pose", {"count": 0}, "num_poses must be a positive"),
        ("face", {"min_presence": 2}, "min_face_presence_confidence must be a number from 0 to 1"),
        ("face", {"masks": True}, "unknown option: masks"),
        ("holistic", {"count": 2}, "follows one person, not 2"),
        ("holistic", {"min_tracking": 0.1}, "no threshold for tracking"),
    ],
)
def test_bad_options(subject, options, message):
    with pytest.raises(lite2onnx.InputError, match=message):
        open_tracker(TASKS[subject](), **options)
