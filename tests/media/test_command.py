"""`lite2onnx track` on one clip, with models for which a disc is a hand."""

import csv
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from lite2onnx import HandTracker
from tests.hands import toy
from tests.hands.toy import scene
from tests.media.clips import FRAMES, ONE, OTHER, read_clip, records_in, track, tracked, visible_files, write_clip


def test_json_lines_hold_what_the_library_gives():
    records, tracker = tracked("clip.mov"), HandTracker(toy.task(), 2, device="cpu")
    assert [len(record["hands"]) for record in records] == [1, 2, 0, 1]
    frame = {"version": 1, "frame": 2, "time": 0.08, "file": None, "width": 192, "height": 96, "hands": []}
    assert records[2] == frame | {"start_time": 0, "timecode": None, "creation_time": None}
    fields = "id side handedness handedness_score presence palm_score roi landmarks world"
    assert list(records[0]["hands"][0]) == fields.split()
    for record, hands in zip(records, map(tracker.track, FRAMES), strict=True):
        for index, hand in enumerate(record["hands"]):
            assert (hand["id"], hand["side"]) == (hands.ids[index], hands.side[index])
            assert_allclose([hand["landmarks"], hand["world"]], [hands.landmarks[index], hands.world[index]], atol=1e-6)


def test_csv_holds_the_same_as_json_lines():
    last = tracked("clip.mov", "--smooth")[1]["hands"][1]
    track("clip.mov", "--smooth", "-o", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines(), restkey="stray", restval="short"))
    assert [(row["frame"], row["id"]) for row in rows] == [("0", "0"), ("1", "0"), ("1", "1"), ("2", ""), ("3", "1")]
    assert {len(row) for row in rows} == {17 + 4 * 63 + 3}
    assert rows[3]["raw_world_z20"] == ""
    cells = [float(rows[2][name]) for name in ("roi_y", "y3", "world_x20", "raw_z1")]
    assert cells == [last["roi"][1], last["landmarks"][3][1], last["world"][20][0], last["raw_landmarks"][1][2]]


def test_standard_output_holds_records_alone(capsys):
    track("photo.png", "--num-hands", "1", "--format", "csv")
    header, row = capsys.readouterr().out.splitlines()
    assert header.startswith("version,frame,time,file,width,height,id,side,")
    assert row.startswith("1,0,0.0,photo.png,192,96,0,Right,")


def test_npz_holds_the_same_by_frame_and_track():
    records = tracked("clip.mov", "--smooth")
    track("clip.mov", "--smooth", "-o", "out.npz")
    with np.load("out.npz") as arrays:
        assert arrays["id"].tolist() == [[0, -1], [0, 1], [-1, -1], [-1, 1]]
        assert arrays["side"][:2].tolist() == [["Right", ""], ["Right", "Left"]]
        assert arrays["time"].tolist() == [record["time"] for record in records]
        assert (arrays["version"], arrays["start_time"], arrays["names"][0]) == (1, 0, "wrist")
        assert np.isnan(arrays["landmarks"][arrays["id"] < 0]).all()
        for record in records:
            for hand in record["hands"]:
                for name in ("landmarks", "raw_world", "roi", "presence"):
                    assert_allclose(arrays[name][record["frame"], hand["id"]], hand[name], rtol=1e-6)
    assert [path.name for path in Path().glob(".out.npz*")] == [".out.npz.checkpoint"]


def test_npz_of_a_clip_without_hands():
    write_clip("nobody.mov", [scene()] * 2)
    track("nobody.mov", "-o", "out.npz")
    with np.load("out.npz") as arrays:
        assert arrays["landmarks"].shape == (2, 0, 21, 3)


def test_tracks_share_columns_in_an_npz_that_would_be_huge(monkeypatch, capsys):
    monkeypatch.setattr("lite2onnx.footage.media.arrays.LARGEST_ARRAY", 100)
    write_clip("turns.mov", [scene(ONE), scene(ONE, OTHER), scene(OTHER), scene(OTHER, (96, 76, ONE[2]))])
    track("turns.mov", "-o", "out.npz")
    with np.load("out.npz") as arrays:
        assert arrays["id"].tolist() == [[0, -1], [0, 1], [-1, 1], [2, 1]]
    assert "3 tracks, so later ones reuse columns" in capsys.readouterr().err


def test_records_hold_a_videos_own_start():
    tags = {"timecode": "10:20:30:04", "creation_time": "2024-05-06T07:08:09.000000Z"}
    write_clip("late.mov", FRAMES, ticks=range(50, 54), prepare=lambda stream: stream.container.metadata.update(tags))
    last = tracked("late.mov")[-1]
    assert last.items() >= ({"time": 0.12, "start_time": 2} | tags).items()


def test_a_time_lapse_gets_no_warning(capsys):
    assert tracked("clip.mov", "--fps", "0.1")[1]["time"] == 10
    assert not capsys.readouterr().err


def test_the_cache_is_on_unless_turned_off(monkeypatch):
    monkeypatch.setenv("LITE2ONNX_CACHE", "cache")
    without = tracked("photo.png", "--no-cache")
    assert not Path("cache").exists()
    assert tracked("photo.png") == without
    assert list(Path("cache").iterdir())


def test_an_unknown_extension_gets_a_warning(capsys):
    track("clip.mov", "-o", "out.bvh")
    assert ".bvh is not among the formats (.jsonl, .csv, .npz)" in capsys.readouterr().err
    assert len(records_in("out.bvh")) == 4
    track("clip.mov", "-o", "out.bvh", "--format", "csv")
    assert not capsys.readouterr().err


def test_a_trailing_slash_makes_a_folder():
    track("clip.mov", "-o", "new/takes/", "--format", "csv", "--draw", "new/drawn/")
    assert [*visible_files("new/takes"), *visible_files("new/drawn")] == ["clip.csv", "clip.mp4"]


def test_text_stays_text_in_a_spreadsheet():
    names = ["'=a.png", "'b.png", "+c.png", "-d.png", "=1+1.jpg", "@e.png", "f,=g.png"]
    Path("frames").mkdir()
    for name in names:
        Image.fromarray(FRAMES[0]).save(Path("frames", name))
    track("frames", "-o", "out.csv")
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [row["file"] for row in rows] == [
        "''=a.png",
        "'b.png",
        "'+c.png",
        "'-d.png",
        "'=1+1.jpg",
        "'@e.png",
        "f,=g.png",
    ]
    assert rows[0]["world_x1"].startswith("-")
    assert [record["file"] for record in tracked("frames")] == names


def test_draws_on_a_picture():
    wrist = tracked("photo.png", "--draw", "drawn.png")[0]["hands"][0]["landmarks"][0]
    with Image.open("drawn.png") as picture:
        assert picture.getpixel((int(wrist[0] * toy.WIDTH), int(wrist[1] * toy.HEIGHT))) == (255, 255, 255)


@pytest.mark.parametrize("name", ["drawn.mp4", "drawn.mkv", "drawn.webm"])
def test_a_drawn_clip_keeps_uneven_times_and_survives_odd_sides(name):
    write_clip("odd.mov", [frame[:-1, :-1] for frame in FRAMES], ticks=[0, 1, 5, 6])
    times = [record["time"] for record in tracked("odd.mov", "--draw", name)]
    drawn_times, frames = zip(*read_clip(name), strict=True)
    assert_allclose([times, drawn_times], [[0, 0.04, 0.2, 0.24]] * 2, atol=1e-3)
    assert [bool(frame[FRAMES[1].max(axis=2) == 0].max() > 150) for frame in frames] == [True, True, False, True]


def test_the_frames_so_far_survive_an_interruption(monkeypatch):
    original = HandTracker.track

    def interrupted(tracker, image, timestamp):
        if timestamp > 0.1:
            assert len(Path("out.jsonl").read_text().splitlines()) == 3
            raise KeyboardInterrupt
        return original(tracker, image, timestamp)

    monkeypatch.setattr(HandTracker, "track", interrupted)
    assert len(tracked("clip.mov", "--draw", "drawn.mp4", status=130)) == len(read_clip("drawn.mp4")) == 3


def test_the_frames_before_damage_are_kept(capsys):
    before, _, after = Path("clip.mov").read_bytes().rpartition(b"\x89PNG")
    Path("clip.mov").write_bytes(before + b"junk" + after)
    assert len(tracked("clip.mov", status=1)) == 3
    assert "clip.mov is damaged or cut short after 3 frames" in capsys.readouterr().err
    track("clip.mov", "-o", "out.npz", status=1)
    with np.load("out.npz") as arrays:
        assert arrays["frame"].tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.mp4", "cannot read missing.mp4: No such file"),
        ("missing.jpg", "cannot read missing.jpg: No such file"),
        ("junk.mp4", "no picture or video"),
        ("junk.png", "no picture or video"),
        ("cut.png", "cannot read cut.png"),
        ("empty", "holds no pictures"),
        ("clip.mov -o clip.mov", "it is an input"),
        ("clip.mov -o toy.task", "it is an input"),
        ("clip.mov -o photo.png/", "it is a file, not a folder"),
        ("clip.mov --smooth-parts", "has no parts to smooth"),
        ("clip.mov --num-faces 2", "takes no number of faces"),
        ("clip.mov photo.png", "the output must be a folder"),
        ("clip.mov photo.png -o -", "name a folder for them"),
        ("clip.mov photo.png -o out --draw a.mp4", "--draw must be a folder"),
        ("clip.mov photo.png -o out --draw .", "drawings could replace footage"),
        ("clip.mov -o - --format npz", "cannot go to standard output"),
        ("clip.mov -o - --resume", "not standard output"),
        ("photo.png --draw photo.png", "it is an input"),
        ("clip.mov -o a.mp4 --draw a.mp4", "the same file"),
        ("clip.mov --draw nowhere/a.mp4", "there is no folder nowhere"),
        ("clip.mov --draw a.png", "the input is a clip"),
        ("photo.png --draw a.mp4", "the input is a picture"),
    ],
)
def test_mistakes_are_named_and_change_no_file(capsys, arguments, message):
    Path("empty").mkdir()
    Path("cut.png").write_bytes(Path("photo.png").read_bytes()[:100])
    for name in ("junk.mp4", "junk.png", "old.jsonl"):
        Path(name).write_text("words")
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    track("-o", "old.jsonl", *arguments.split(), status=1)
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


def test_without_the_extra_it_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "av", None)
    track("clip.mov", status=1)
    assert "pip install av pillow" in capsys.readouterr().err
