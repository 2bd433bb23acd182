"""`lite2onnx track`, on models for which a disc is a hand."""

import csv
import json
import sys
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from lite2onnx import HandTracker
from lite2onnx.cli import main
from lite2onnx.media.footage import open_footage
from tests.hands import toy
from tests.hands.toy import LEFT, RIGHT, scene

ONE, OTHER = (44, 36, RIGHT), (148, 52, LEFT)
FRAMES = [scene(ONE), scene(ONE, OTHER), scene(), scene(OTHER)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("toy.task").write_bytes(toy.task())
    write_clip("clip.mov", FRAMES)
    Image.fromarray(FRAMES[1]).save("photo.png")


def write_clip(name, frames, ticks=None, prepare=lambda stream: None):
    with av.open(name, "w") as container:
        stream = container.add_stream("png", 25, width=frames[0].shape[1], height=frames[0].shape[0], pix_fmt="rgb24")
        prepare(stream)
        for tick, pixels in zip(ticks or range(len(frames)), frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(pixels), format="rgb24")
            frame.pts, frame.time_base = tick, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def read_clip(name):
    with av.open(name) as container:
        return [(frame.time, frame.to_ndarray(format="rgb24")) for frame in container.decode(video=0)]


def track(*arguments, status=0):
    with pytest.raises(SystemExit) as stop:
        main(["track", "toy.task", *arguments, "--device", "cpu"])
    assert stop.value.code == status


def tracked(*arguments, status=0):
    track(*arguments, "-o", "out.jsonl", status=status)
    return [json.loads(line) for line in Path("out.jsonl").read_text().splitlines()]


def assert_upright(record):
    assert (record["width"], record["height"]) == (toy.WIDTH, toy.HEIGHT)
    centre = np.mean(record["hands"][0]["landmarks"], axis=0)[:2] * (toy.WIDTH, toy.HEIGHT)
    assert_allclose(centre, ONE[:2], atol=1)


def test_json_lines_hold_what_the_library_gives():
    records, tracker = tracked("clip.mov"), HandTracker(toy.task(), 2, device="cpu")
    assert [len(record["hands"]) for record in records] == [1, 2, 0, 1]
    assert records[2] == {"version": 1, "frame": 2, "time": 0.08, "file": None, "width": 192, "height": 96, "hands": []}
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
    assert {len(row) for row in rows} == {17 + 4 * 63}
    assert rows[3]["raw_world_z20"] == ""
    cells = [float(rows[2][name]) for name in ("roi_y", "y3", "world_x20", "raw_z1")]
    assert cells == [last["roi"][1], last["landmarks"][3][1], last["world"][20][0], last["raw_landmarks"][1][2]]


def test_standard_output_holds_records_alone(capsys):
    track("photo.png", "--num-hands", "1", "--format", "csv")
    header, row = capsys.readouterr().out.splitlines()
    assert header.startswith("version,frame,time,file,width,height,id,side,")
    assert row.startswith("1,0,0.0,photo.png,192,96,0,Right,")


def test_a_folder_goes_in_natural_order():
    Path("frames").mkdir()
    for name in ("f10.png", "F9.PNG", "f100.bmp", ".hidden.png"):
        Image.fromarray(FRAMES[0]).save(f"frames/{name}")
    Path("frames/notes.txt").touch()
    order = [(record["file"], record["time"]) for record in tracked("frames", "--fps", "10")]
    assert order == [("F9.PNG", 0), ("f10.png", 0.1), ("f100.bmp", 0.2)]


def test_a_photo_is_turned_as_its_exif_says():
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(FRAMES[0])).save("phone.jpg", exif=exif, quality=95)
    assert_upright(tracked("phone.jpg")[0])


def test_16_bit_grey_is_scaled_not_clipped():
    Image.fromarray(FRAMES[0][..., 1].astype(np.uint16) * 250 + 200).save("deep.png")
    assert_upright(tracked("deep.png")[0])


@pytest.mark.parametrize("flip", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_video_is_turned_as_its_display_matrix_says(quarters, flip):
    stored = np.rot90(FRAMES[0][:, :: -1 if flip else 1], -quarters)
    write_clip("phone.mov", [stored] * 2, prepare=lambda stream: stream.set_display_rotation(90 * quarters, hflip=flip))
    assert_upright(tracked("phone.mov")[1])


def test_tags_that_are_not_utf8_are_no_obstacle():
    write_clip("tagged.avi", FRAMES, prepare=lambda stream: stream.metadata.update(title="caf?!"))
    Path("tagged.avi").write_bytes(Path("tagged.avi").read_bytes().replace(b"caf?!", b"caf\xe9!"))
    assert_upright(tracked("tagged.avi")[0])


def test_bt709_keeps_its_colours():
    colour = (200, 40, 60)
    frame = av.VideoFrame.from_ndarray(np.full((96, 192, 3), colour, np.uint8), format="rgb24")
    with av.open("hd.mkv", "w") as container:
        stream = container.add_stream("libx264", 25, width=192, height=96, pix_fmt="yuv420p")
        stream.codec_context.colorspace = 1
        container.mux(stream.encode(frame.reformat(format="yuv420p", dst_colorspace="itu709")))
        container.mux(stream.encode())
    with open_footage(Path("hd.mkv"), None) as footage:
        assert_allclose(next(footage.shots).pixels[0, 0], colour, atol=3)


def test_avif_is_read():
    Image.fromarray(FRAMES[0]).save("photo.avif", quality=95)
    assert_upright(tracked("photo.avif")[0])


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
        ("clip.mov -o empty", "cannot write empty"),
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
