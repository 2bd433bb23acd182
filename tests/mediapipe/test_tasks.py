"""The tasks' running modes and errors, on models for which a disc is the subject."""

import threading

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from lite2onnx import InvalidModelError, Lite2OnnxError, PoseTracker
from lite2onnx import mediapipe as mp
from tests.hands import toy
from tests.hands.toy import RIGHT, scene
from tests.tracking import toys

vision = mp.tasks.vision
Mode = vision.RunningMode
DISC = scene((44, 44, RIGHT))
IMAGE = mp.Image(mp.ImageFormat.SRGB, DISC)


def opened(name="HandLandmarker", model=None, **keywords):
    base = mp.tasks.BaseOptions(model_asset_buffer=model or toy.task())
    return getattr(vision, name).create_from_options(getattr(vision, f"{name}Options")(base, **keywords))


def test_a_clip_gives_the_trackers_smoothed_numbers():
    frames = [scene((44 + step, 44, RIGHT)) for step in range(3)]
    task = opened("PoseLandmarker", toys.pose(), running_mode=Mode.VIDEO, output_segmentation_masks=True)
    with task, PoseTracker(toys.pose(), masks=True, smoothing=True, device="cpu") as tracker:
        for step, frame in enumerate(frames):
            result = task.detect_for_video(mp.Image(mp.ImageFormat.SRGB, frame), 50 * step)
            [pose] = tracker.track(frame, 0.05 * step)
        [landmarks] = result.pose_landmarks
        assert_array_equal([(each.x, each.y, each.z) for each in landmarks], pose.landmarks)
        assert_array_equal([each.to_pb2().visibility for each in landmarks], pose.visibility)
        assert_array_equal(result.segmentation_masks[0].numpy_view(), pose.mask)

        nobody = task.detect_for_video(mp.Image(mp.ImageFormat.SRGB, scene()), 200)
        assert nobody == vision.PoseLandmarkerResult([], [], None)
        with pytest.raises(ValueError, match="monotonically increasing"):
            task.detect_for_video(IMAGE, 200)


def test_results_of_a_turned_picture_fit_it_as_it_was_given():
    with opened("PoseLandmarker", toys.pose()) as task:
        [upright] = task.detect(IMAGE).pose_landmarks
        turned = mp.Image(mp.ImageFormat.SRGB, np.rot90(DISC))
        [lying] = task.detect(turned, vision.ImageProcessingOptions(rotation_degrees=90)).pose_landmarks
    assert_allclose([(each.x, each.y) for each in lying], [(each.y, 1 - each.x) for each in upright], atol=0.03)


def test_holistic_gives_the_parts_that_it_finds():
    keywords = {"min_hand_landmarks_confidence": 1, "output_face_blendshapes": True}
    with opened("HolisticLandmarker", toys.holistic(), **keywords) as task:
        result = task.detect(IMAGE)
    assert (len(result.pose_landmarks), len(result.face_landmarks), result.left_hand_landmarks) == (33, 478, [])
    assert result.face_blendshapes[25].category_name == "jawOpen"


def test_a_live_stream_skips_to_the_newest_picture_and_ends_with_it():
    is_busy, may_go_on = threading.Event(), threading.Event()
    seen = []

    def callback(result, image, ms):
        seen.append((ms, len(result.hand_landmarks), image))
        is_busy.set()
        may_go_on.wait(60)

    with opened(running_mode=Mode.LIVE_STREAM, result_callback=callback) as task:
        task.detect_async(IMAGE, 0)
        assert is_busy.wait(60)
        for ms in range(1, 20):
            task.detect_async(IMAGE, ms)
        may_go_on.set()
    assert seen == [(0, 1, IMAGE), (19, 1, IMAGE)]


def test_an_error_in_a_callback_reaches_the_caller():
    task = opened(running_mode=Mode.LIVE_STREAM, result_callback=lambda *result: 1 / 0)
    task.detect_async(IMAGE, 0)
    with pytest.raises(ZeroDivisionError):
        task.close()


def test_misuse_is_a_value_error_as_in_mediapipe():
    for keywords in ({"running_mode": Mode.LIVE_STREAM}, {"result_callback": print}):
        with pytest.raises(ValueError, match="result callback"):
            opened(**keywords)
    with pytest.raises(ValueError, match="model_asset_path"):
        vision.HandLandmarker.create_from_model_path(None)
    region = mp.tasks.components.containers.Rect(0, 0, 1, 1)
    with opened() as task:
        for call, message in [
            (lambda: task.detect_for_video(IMAGE, 0), "not initialized with the video mode"),
            (lambda: task.detect(DISC), "takes mp.Image"),
            (lambda: task.detect(IMAGE, vision.ImageProcessingOptions(region)), "region_of_interest"),
            (lambda: task.detect(IMAGE, vision.ImageProcessingOptions(rotation_degrees=45)), "multiple of 90"),
        ]:
            with pytest.raises(ValueError, match=message):
                call()
    with pytest.raises(ValueError, match="closed"):
        task.detect(IMAGE)


def test_an_output_that_the_bundle_cannot_give_is_refused():
    with pytest.raises(InvalidModelError, match="output_face_blendshapes"):
        opened("FaceLandmarker", toys.face(468), output_face_blendshapes=True)
    with pytest.raises(InvalidModelError, match="no gesture models"):
        opened("GestureRecognizer")


def test_the_device_is_the_keywords_then_the_variables_then_the_delegates(monkeypatch):
    def device(**keywords):
        base = mp.tasks.BaseOptions(model_asset_buffer=toy.task(), **keywords)
        with vision.HandLandmarker.create_from_options(vision.HandLandmarkerOptions(base)) as task:
            return task.device

    delegates = mp.tasks.BaseOptions.Delegate
    monkeypatch.setenv("LITE2ONNX_DEVICE", "abacus")
    with pytest.raises(Lite2OnnxError, match="abacus"):
        device(delegate=delegates.CPU)
    assert device(device="cpu") == "cpu"
    monkeypatch.delenv("LITE2ONNX_DEVICE")
    assert device(delegate=delegates.CPU) == "cpu"
    assert mp.tasks.BaseOptions(delegate=delegates.GPU)._network_options() == {"device": "gpu"}


def test_an_image_is_a_checked_copy(tmp_path):
    pixels = DISC.copy()
    image = mp.Image(image_format=mp.ImageFormat.SRGB, data=pixels)
    pixels[:] = 0
    assert_array_equal(image.numpy_view(), DISC)
    assert not image.numpy_view().flags.writeable
    with pytest.raises(ValueError, match=r"SRGB is uint8\[height, width, 3\], not float64"):
        mp.Image(mp.ImageFormat.SRGB, DISC / 255)

    file = tmp_path / "café.png"
    for stored, expected in [(DISC[..., ::-1], DISC), (DISC[..., 1].astype(np.uint16) * 257, DISC[..., 1])]:
        file.write_bytes(cv2.imencode(".png", stored)[1])
        assert_array_equal(mp.Image.create_from_file(file).numpy_view(), expected)
    file.write_bytes(b"")
    for bad in (file, tmp_path / "missing.png"):
        with pytest.raises(RuntimeError, match=bad.name):
            mp.Image.create_from_file(bad)
