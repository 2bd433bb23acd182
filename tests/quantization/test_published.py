"""`quantize=True` on published models, and on real pictures that did not calibrate them."""

import numpy as np
import pytest
from PIL import Image

from lite2onnx import HandTracker, PoseTracker, Runner
from tests.support.environment import shared

pytestmark = pytest.mark.slow


def read(path, size=None):
    picture = Image.open(path).convert("RGB")
    return np.asarray(picture.resize(size) if size else picture)


def test_a_tracked_hand_stays_within_a_pixel_of_its_crop():
    task = shared("bundles/hand_landmarker.task")
    attempts = []
    exact = HandTracker(task, device="cpu", threads=1)
    quantized = HandTracker(task, device="cpu", threads=1, quantize=True, report=attempts.append)
    palms, landmarks = (attempt.detail for attempt in attempts)
    assert "0 of 63 convolutions on integers" in palms and "PRELU" in palms
    assert "budget" not in landmarks
    moves = []
    for path in sorted(shared("hands/frames").iterdir())[::6]:
        expected, found = exact.detect(read(path)), quantized.detect(read(path))
        assert len(found) == len(expected) == 1
        pixels = np.linalg.norm((found.pixels - expected.pixels)[0, :, :2], axis=1).mean()
        moves.append(pixels * 224 / expected.rois[0, 2])
    assert 0 < np.mean(moves) < 0.7


def test_the_pose_tracker_keeps_its_landmark_network_in_float():
    attempts = []
    task = shared("bundles/pose_lite_standin.task")
    PoseTracker(task, device="cpu", threads=1, quantize=True, quantize_budget=0.2, report=attempts.append).close()
    assert ["on integers" in attempt.detail for attempt in attempts] == [True, False]


def test_a_classifier_keeps_the_labels_that_it_is_sure_of():
    model = shared("metadata/mobilenet_float.tflite")
    exact = Runner(model, "cpu", 1, io="pixels")
    quantized = Runner(model, "cpu", 1, io="pixels", quantize=True)
    assert quantized.quantization.on_integers
    labels = []
    for folder in ("metadata", "photos", "people/photos"):
        for path in sorted(shared(folder).glob("*.jpg")):
            pixels = read(path, (224, 224))[None]
            (expected,), (found,) = exact.run(pixels).values(), quantized.run(pixels).values()
            if expected.max() > 0.6:
                labels.append((found.argmax(), expected.argmax()))
    assert labels and all(found == expected for found, expected in labels)
