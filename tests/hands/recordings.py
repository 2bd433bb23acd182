"""The shared pictures and clips, with what MediaPipe 0.10.21 found in them."""

import hashlib
import json
from typing import NamedTuple

import numpy as np
from PIL import Image

from tests.support.environment import require, shared


class Recorded(NamedTuple):
    image: np.ndarray
    facts: dict

    @property
    def seconds(self):
        return self.facts["timestamp_ms"] / 1000

    def field(self, name):
        return [hand[name] for hand in self.facts["hands"]]


def task():
    return shared("bundles/hand_landmarker.task")


def photos():
    return [_recorded(pixels(shared(f"photos/{name}")), facts) for name, facts in _json("photos")["images"].items()]


def clip():
    return list(map(_recorded, _frames(), _json("video")["frames"]))


def two_hand_clip():
    frames = [frame[:, 100:420] for frame in _frames()]
    images = np.concatenate([frames, np.flip(frames, axis=(0, 2))], axis=2)
    images[30:36, :, :320] = images[:8, :, 320:] = images[45:50, :, 320:] = 128
    return list(map(_recorded, images, _json("video_two_hands")["frames"]))


def distances(results, recordings):
    """From each landmark to MediaPipe's, in pixels, once count, order and sides have been seen to agree."""
    assert [hands.handedness.tolist() for hands in results] == [each.field("handedness") for each in recordings]
    errors = []
    for hands, each in zip(results, recordings, strict=True):
        height, width, _ = each.image.shape
        difference = (hands.landmarks - np.reshape(each.field("landmarks"), (-1, 21, 3))) * (width, height, width)
        errors.append(np.linalg.norm(difference[..., :2], axis=-1))
    return np.concatenate(errors)


def _frames():
    return [pixels(path) for path in sorted(shared("hands/frames").iterdir())]


def pixels(path):
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB"))


def _json(name):
    return json.loads(shared(f"hands/{name}.json").read_text())


def _recorded(image, facts):
    same = hashlib.sha256(image.tobytes()).hexdigest() == facts["rgb_sha256"]
    require(same, "this Pillow decodes other pixels than MediaPipe was given")
    return Recorded(image, facts)
