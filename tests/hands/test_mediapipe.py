"""The published models, against what MediaPipe 0.10.21 gave."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lite2onnx import HandTracker
from tests.hands import recordings
from tests.hands.recordings import distances
from tests.support.environment import require_webgpu, shared


@pytest.fixture(scope="module")
def opened():
    with HandTracker(recordings.task(), num_hands=2, device="cpu") as tracker:
        yield tracker


@pytest.fixture
def tracker(opened):
    opened.reset()
    return opened


@pytest.fixture(scope="module")
def two_hands(opened):
    opened.reset()
    frames = recordings.two_hand_clip()
    return [opened.track(frame.image) for frame in frames], frames


def assert_agrees(results, frames, mean, worst):
    errors = distances(results, frames)
    assert errors.mean() <= mean
    assert errors.max() <= worst
    for hands, frame in zip(results, frames, strict=True):
        depths = np.reshape(frame.field("landmarks"), (-1, 21, 3))[..., 2] * frame.facts["width"]
        assert_allclose(hands.pixels[..., 2], depths, atol=worst)
        assert_allclose(hands.world, np.reshape(frame.field("world_landmarks"), (-1, 21, 3)), atol=0.004)
        assert_allclose(hands.handedness_score, frame.field("score"), atol=0.03)


def test_photos(tracker):
    photos = recordings.photos()
    results = [tracker.detect(photo.image) for photo in photos]
    assert_agrees(results, photos, mean=0.05, worst=0.5)
    for hands, photo in zip(results, photos, strict=True):
        assert_allclose(hands.palm_score, [palm["score"] for palm in photo.facts["palms"]], atol=1e-3)


def test_clip(tracker):
    frames = recordings.clip()
    results = [tracker.track(frame.image, timestamp=frame.seconds) for frame in frames]
    assert_agrees(results, frames, mean=0.2, worst=3)


def test_two_hand_clip(two_hands):
    assert_agrees(*two_hands, mean=0.2, worst=3)


def test_each_hand_keeps_its_id_and_side_while_the_other_drops_out_and_returns(two_hands):
    seen = {
        (bool(pixels[0, 0] > 320), int(number), str(side))
        for hands in two_hands[0][2:]  # the very first frame is judged wrongly, and it takes two to outvote it
        for pixels, number, side in zip(hands.pixels, hands.ids, hands.side, strict=True)
    }
    assert seen == {(False, 0, "Right"), (True, 1, "Left")}


@pytest.mark.slow
def test_clip_on_webgpu():
    require_webgpu()
    frames = recordings.clip()[:2]
    with HandTracker(recordings.task(), num_hands=2, device="webgpu") as tracker:
        assert tracker.device == "webgpu"
        assert_agrees([tracker.track(frame.image) for frame in frames], frames, mean=0.2, worst=3)


def test_a_4k_frame_gives_the_same_hand(tracker):
    image = recordings.clip()[20].image
    small, large = tracker.detect(image), tracker.detect(image.repeat(6, axis=0).repeat(6, axis=1))
    assert large.landmarks.shape == (1, 21, 3)
    assert_allclose(large.landmarks[..., :2], small.landmarks[..., :2], atol=0.02)


@pytest.mark.parametrize("quarters", range(4))
def test_an_upright_box_will_do_whichever_way_the_hand_points(tracker, quarters):
    image = np.rot90(recordings.pixels(shared("hands/frames/040.jpg")), quarters)
    *_, settled = (tracker.track(image) for _ in range(5))  # a track's first frame is no yardstick
    boxed = tracker.detect(image, rois=settled.rois[:, :4])
    assert boxed.handedness.tolist() == settled.handedness.tolist() == ["Right"]
    assert abs(boxed.pixels - settled.pixels)[..., :2].mean() < 4


def test_a_portrait_has_no_hands(tracker):
    assert len(tracker.detect(recordings.pixels(shared("photos/grace_hopper.jpg")))) == 0
