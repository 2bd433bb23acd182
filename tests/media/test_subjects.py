"""`track` picks the tracker from the bundle, and its three formats hold what the library gives."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

import lite2onnx
from lite2onnx.footage.media.drawing import drawn
from lite2onnx.footage.media.records import Csv
from lite2onnx.footage.media.schema import Schema
from lite2onnx.footage.media.shot import Shot
from lite2onnx.tracking.choosing import open_tracker
from tests.media.clips import track, tracked
from tests.support.environment import shared

pytestmark = pytest.mark.slow


def rgb(path):
    with Image.open(path) as picture:
        return np.asarray(picture.convert("RGB"))


@pytest.mark.parametrize(
    ("bundle", "photo", "key", "column", "array"),
    [
        ("pose_lite_standin", "people/photos/yoga.jpg", "poses", "visibility32", "visibility"),
        ("face_landmarker", "people/photos/portrait.jpg", "faces", "transform33", "transform"),
        ("gesture_recognizer", "photos/hand_thumb_up.jpg", "hands", "gesture_score", "gesture_score"),
    ],
)
def test_each_bundle_gives_its_own_records(bundle, photo, key, column, array):
    task = shared(f"bundles/{bundle}.task")
    (record,) = tracked(shared(photo), "--draw", "drawn.png", task=task)
    with open_tracker(task, device="cpu") as tracker:
        result = tracker.detect(rgb(shared(photo)))
        schema = Schema(tracker._kind, tracker._empty_result(), with_raw=False, with_gestures=key == "hands")
    (subject,) = record[key]
    assert_allclose(subject["landmarks"], result.landmarks[0], atol=1e-5)
    assert_allclose(subject[array], getattr(result, array)[0], atol=1e-4)
    if key == "faces":
        assert subject["blendshapes"] == pytest.approx(
            dict(zip(result.blendshape_names, result.blendshapes[0], strict=True)), abs=1e-5
        )
    if key == "hands":
        assert subject["gesture"] == "Thumb_Up"

    lines = (Csv(schema).header() + Csv(schema).text(record)).splitlines()
    (row,) = csv.DictReader(lines, restkey="stray")
    assert (float(row[column]), row.get("stray")) == (np.ravel(subject[array])[-1], None)
    assert next(Csv(schema).read(lines))[key] == record[key]

    x, y, _ = result.pixels[0, 1].astype(int)
    assert (rgb("drawn.png")[y - 1 : y + 2, x - 1 : x + 2] == 255).all(axis=2).any()


def test_a_person_has_parts_that_may_be_missing():
    task = shared("bundles/holistic_standin.task")
    Path("frames").mkdir()
    shutil.copy(shared("people/photos/yoga.jpg"), "frames/0.jpg")
    shutil.copy(shared("people/photos/portrait.jpg"), "frames/1.jpg")
    Image.new("RGB", (64, 64)).save("frames/2.png")
    track("frames", "-o", "out.npz", task=task)
    with lite2onnx.HolisticTracker(task, device="cpu") as tracker:
        pictures = [rgb(path) for path in sorted(Path("frames").iterdir())]
        people = [tracker.track(picture) for picture in pictures]
        schema = Schema(tracker._kind, tracker._empty_result(), with_raw=False, with_gestures=False)
    assert [(len(person), len(person.left_hand)) for person in people] == [(1, 1), (1, 0), (0, 0)]

    with np.load("out.npz") as arrays:
        assert arrays["id"].tolist() == [[0, -1], [-1, 1], [-1, -1]]
        assert_allclose(arrays["left_hand_landmarks"][0, 0], people[0].left_hand.landmarks[0], atol=1e-5)
        assert_allclose(arrays["face_landmarks"][1, 1], people[1].face.landmarks[0], atol=1e-5)
        assert np.isnan(arrays["left_hand_landmarks"][1]).all()

    layout = Csv(schema)
    for picture, person in zip(pictures, people, strict=True):
        record = schema.record(Shot(0, 0.0, picture), person)
        (again,) = layout.read((layout.header() + layout.text(record)).splitlines())
        assert again["people"] == record["people"]
        assert np.array_equal(drawn(picture, again, schema), picture) == (not person)


def test_a_persons_parts_are_smoothed_on_request(capsys):
    task = shared("bundles/holistic_standin.task")
    Path("frames").mkdir()
    portrait = rgb(shared("people/photos/portrait.jpg"))
    for shift in (0, 4):
        Image.fromarray(np.roll(portrait, shift, axis=1)).save(f"frames/{shift}.bmp")
    face = tracked("frames", "--smooth-parts", task=task)[1]["people"][0]["face"]
    assert face["landmarks"] != face["raw_landmarks"]
    track("frames", "-o", "out.jsonl", "--resume", task=task, status=1)
    assert "part_smoothing was True" in capsys.readouterr().err
