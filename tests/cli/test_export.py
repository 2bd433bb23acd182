import json
from pathlib import Path

import pytest
from PIL import Image

from lite2onnx.tracking.export.checks import verifier
from tests.export.host import Host
from tests.hands import toy
from tests.tracking import toys


@pytest.fixture(autouse=True)
def files(folder, monkeypatch):
    monkeypatch.setattr(verifier, "SCENES", 1)
    for name, task in {"hand": toy.task, "pose": toys.pose, "face": toys.face, "holistic": toys.holistic}.items():
        Path(f"{name}.task").write_bytes(task())
    Image.fromarray(toy.scene((40, 50, toy.RIGHT))).save("photo.png")


def test_two_hands_by_default_into_a_folder_of_the_bundles_name(cli, folder):
    out = cli("export", "hand.task", "--bgr", "--samples", "photo.png").assert_ok()
    assert "landmarks         float32[2, 21, 3]" in out
    assert "verified on cpu against the NumPy tracker, on seeded data, and on 1 frame with 1 hand" in out
    assert Host(folder / "hand").detect(toy.scene((40, 50, toy.RIGHT))[..., ::-1].copy()).side.tolist() == ["Right"]


def test_the_flags_reach_the_graphs(cli):
    flags = "--masks --smooth --mirrored --size 64x48 --target cpu --detect-every 3 --min-presence 0.7 --json -o a/b/"
    described = json.loads(cli("export", "pose.task", *flags.split()).assert_ok())
    assert described == json.loads(Path("a/b/tracker.json").read_text())
    track = described["graphs"]["track"]
    assert list(track["inputs"]) == ["frame", "regions", "filters", "elapsed"]
    assert (track["inputs"]["frame"]["shape"], track["outputs"]["masks"]["shape"]) == ([48, 64, 3], [1, 32, 32])
    assert (described["target"], described["detect_every"]) == ("cpu", 3)
    assert (described["options"]["min_presence"], described["options"]["mirrored"]) == (0.7, True)


@pytest.mark.slow
def test_a_face_without_its_extras(cli):
    out = cli("export", "face.task", "--num-faces", 3, "--no-blendshapes", "--no-transform").assert_ok()
    assert ("float32[3, 478, 3]" in out, "blendshapes" in out, "transform" in out) == (True, False, False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("holistic.task", "holistic.task: a holistic tracker cannot be exported"),
        ("missing.task", "cannot read missing.task"),
        ("hand.task --masks", "this is a hand tracker, and --masks is for a pose tracker"),
        ("face.task --num-hands 2", "this is a face tracker, and --num-hands is for a hand tracker"),
        ("hand.task -o photo.png", "it is a file, not a folder"),
        ("hand.task --samples missing.jpg", "cannot read missing.jpg"),
        ("hand.task --samples photo.png --size 64x48", "photo.png is 192x96, and --size is 64x48"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(cli, listing, arguments, cause):
    before = listing()
    cli("export", *arguments.split()).assert_fails(cause)
    assert listing() == before


def test_a_size_that_is_none(cli):
    result = cli("export", "hand.task", "--size", "640")
    assert (result.status, "such as 640x480" in result.err) == (2, True)
