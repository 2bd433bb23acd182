"""The shared pictures and clips of people, with what MediaPipe 0.10.21 found in them."""

import functools
import hashlib
import runpy
from dataclasses import replace

import numpy as np

from lite2onnx.tracking.vision.regions import Region
from tests.support.environment import require, shared

BUNDLES = {
    "pose_full": "pose_landmarker_full",
    "pose_lite": "pose_lite_standin",
    "face": "face_landmarker",
    "hand": "hand_landmarker",
    "gesture": "gesture_recognizer",
    "holistic": "holistic_standin",
}
PHOTOS = {"mean": 0.1, "worst": 2, "depth": 0.3}
STEPPED = {"mean": 0.05, "worst": 2, "depth": 0.15}
"""The gates against MediaPipe, in pixels."""


def task(kind):
    return shared(f"bundles/{BUNDLES[kind]}.task")


@functools.lru_cache(maxsize=2)
def frames(source):
    """Each is (name, timestamp in ms, RGB)."""
    return runpy.run_path(str(shared("people/clips.py")))["load"](source)


def photo(name):
    return next(rgb for file, _, rgb in frames("photos") if file == f"{name}.jpg")


class Recording:
    """Named as in "face.thumb.video1": the task, the pictures, and the mode with the count."""

    def __init__(self, name):
        self.kind, source, mode = name.split(".")
        self.count = int(mode[-1])
        with np.load(shared(f"people/answers/{name}.npz")) as file:
            self._arrays = dict(file)
        self.images = [rgb for _, _, rgb in frames(source)]
        self.seconds = (self._arrays["timestamp_ms"] / 1000).tolist()
        digests = [hashlib.sha256(image.tobytes()).hexdigest() for image in self.images]
        require(digests == self._arrays["rgb_sha256"].tolist(), "this Pillow decodes other pixels than MediaPipe saw")

    def __getitem__(self, field):
        """A row for each subject of each frame."""
        return self._arrays[field]

    def at(self, frame, field, part=""):
        return self[part + field][self[f"{part}frame"] == frame]

    def regions(self, frame, field, part=""):
        return [Region(*row) for row in self.at(frame, field, part).tolist()]

    def detect(self, tracker):
        return [tracker.detect(image) for image in self.images]

    def track(self, tracker):
        tracker.reset()
        return list(map(tracker.track, self.images, self.seconds))

    def step(self, tracker, monkeypatch, part="", before_frame=lambda frame: None):
        """Track, but start each frame from MediaPipe's regions, so that rounding errors do not feed back."""
        associate = tracker._pipeline.associate

        def from_recorded_regions(candidates):
            carried = self.regions(len(results) - 1, "next_roi", part)
            tracked = [replace(own, region=region) for own, region in zip(candidates, carried, strict=False)]
            return associate(tracked + candidates[len(tracked) :])

        monkeypatch.setattr(tracker._pipeline, "associate", from_recorded_regions)
        tracker.reset()
        results = []
        for frame, (image, seconds) in enumerate(zip(self.images, self.seconds, strict=True)):
            before_frame(frame)
            results.append(tracker.track(image, seconds))
        return results

    def offsets(self, results, part=""):
        """From MediaPipe's landmarks to ours, in pixels, once the counts have been seen to agree."""
        frame_of_row = self[f"{part}frame"]
        assert [len(each) for each in results] == np.bincount(frame_of_row, minlength=len(results)).tolist()
        scale = self["size"][frame_of_row][:, None, [0, 1, 0]]
        return (joined(results, "landmarks") - self[f"{part}landmarks"]) * scale

    def assert_close(self, results, part="", *, mean, worst, depth=np.inf):
        offsets = self.offsets(results, part)
        distances = np.linalg.norm(offsets[..., :2], axis=-1)
        print(f"{part}{len(offsets)} subjects: mean {distances.mean():.4f} px, worst {distances.max():.3f} px")
        assert distances.mean() <= mean
        assert distances.max() <= worst
        assert abs(offsets[..., 2]).mean() <= depth


def joined(results, field):
    return np.concatenate([getattr(each, field) for each in results])


def assert_one_id_for_each_stay(results, middle):
    """In a clip of two halves, whoever is seen in two frames running has the same id in both."""
    stays = 0
    last = {}
    for subjects in results:
        is_right = (subjects.rois[:, 0] > middle).tolist()
        now = {side: set(subjects.ids[np.equal(is_right, side)].tolist()) for side in is_right}
        for side in now.keys() & last.keys():
            assert min(last[side]) in now[side]
            stays += 1
        last = now
    assert stays > len(results) / 2
