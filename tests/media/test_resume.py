"""An interrupted run, resumed, gives the records of an unbroken one, or is refused with the reason."""

import itertools
import json
import os
import random
import shutil
import sys
from pathlib import Path

import av
import numpy as np
import pytest

from lite2onnx.footage.shoot import journal, output
from tests.hands import toy
from tests.media.clips import lines_in, read_clip, start, track, visible_files, wait_until, wandering, write_clip

FLAGS = "--smooth", "--detect-every", "7"
CHECKPOINT = Path(".out.jsonl.checkpoint")


@pytest.fixture
def short_clip(monkeypatch):
    monkeypatch.setattr(output, "_CHECKPOINT_FRAMES", 10)
    monkeypatch.setattr(output, "_CHECKPOINT_SECONDS", 1000)
    write_clip("take.mov", wandering(32, phase=11))


@pytest.fixture
def interrupted(short_clip, ctrl_c_at, capsys):
    ctrl_c_at(13)
    track("take.mov", "-o", "out.jsonl", status=130)
    assert capsys.readouterr().err.strip() == "interrupted"


@pytest.mark.parametrize("form", [pytest.param("jsonl", marks=pytest.mark.slow), "csv", "npz"])
def test_records_and_drawing_equal_those_of_an_unbroken_run(short_clip, ctrl_c_at, capsys, form):
    track("take.mov", *FLAGS, "-o", f"whole.{form}", "--draw", "whole.mp4")
    arguments = "take.mov", *FLAGS, "-o", f"out.{form}", "--draw", "out.mp4", "--resume"
    ctrl_c_at(23)
    track(*arguments, status=130)
    track(*arguments)
    assert "resumed at frame 20" in capsys.readouterr().out
    assert Path(f"out.{form}").read_bytes() == Path(f"whole.{form}").read_bytes()
    for (_, frame), (_, expected) in zip(read_clip("out.mp4"), read_clip("whole.mp4"), strict=True):
        assert np.array_equal(frame, expected)

    written = Path(f"out.{form}").stat().st_mtime_ns
    track(*arguments)
    assert "hands in 32 of 32 frames, finished earlier" in capsys.readouterr().out
    assert Path(f"out.{form}").stat().st_mtime_ns == written


def test_finished_clips_are_skipped_and_the_others_go_on(short_clip, ctrl_c_at, capsys):
    clips = "clip.mov", "take.mov", "photo.png"
    track(*clips, "-o", "whole")
    ctrl_c_at(13)
    track(*clips, "-o", "out", status=130)
    capsys.readouterr()
    track(*clips, "-o", "out", "--resume")
    endings = [line.rpartition("frame")[2] for line in capsys.readouterr().out.splitlines()[:3]]
    assert endings == ["s, finished earlier", " 10", ""]
    assert visible_files("out") == visible_files("whole")


def edit(path, old, new):
    Path(path).write_bytes(Path(path).read_bytes().replace(old, new, 1))


def another_model():
    models = {"hand_landmarks_detector": toy.landmarker(), "hand_detector": toy.detector()}
    Path("toy.task").write_bytes(toy.bundle(**models))


def another_clip_with_the_same_date():
    before = Path("take.mov").stat()
    edit("take.mov", b"Lavf", b"Lavg")
    os.utime("take.mov", ns=(before.st_atime_ns, before.st_mtime_ns + (os.name == "nt") * 1000))


@pytest.mark.parametrize(
    ("change", "flags", "reason"),
    [
        (another_clip_with_the_same_date, [], "the clip has changed"),
        (another_model, [], "the model has changed"),
        (None, ["--smooth"], "the options have changed: smoothing was False, and is now True"),
        (None, ["--quantize"], "the options have changed: quantize was"),
        (None, ["--format", "csv"], "format was jsonl, and is now csv"),
        (lambda: edit("out.jsonl", b"Right", b"Wrong"), [], "its records were changed"),
        (lambda: os.truncate("out.jsonl", 50), [], "its records were changed"),
        (lambda: os.truncate(CHECKPOINT, 50), [], "its checkpoint is damaged"),
        (lambda: edit(CHECKPOINT, b'"frames": 10', b'"frames": 11'), [], "its checkpoint is damaged"),
        (lambda: edit(CHECKPOINT, b'"version": 1', b'"version": 2'), [], "has version 2"),
    ],
)
def test_a_refusal_gives_the_reason_and_changes_nothing(interrupted, capsys, change, flags, reason):
    if change:
        change()
    before = Path("out.jsonl").read_bytes(), CHECKPOINT.read_bytes()
    track("take.mov", "-o", "out.jsonl", "--resume", *flags, status=1)
    assert reason in capsys.readouterr().err
    assert (Path("out.jsonl").read_bytes(), CHECKPOINT.read_bytes()) == before


def test_a_finished_clip_is_not_passed_off_as_made_with_other_options(capsys):
    track("clip.mov", "-o", "out.jsonl")
    track("clip.mov", "-o", "out.jsonl", "--resume", "--mirrored", status=1)
    assert "mirrored was False" in capsys.readouterr().err
    Path("out.jsonl").unlink()
    track("clip.mov", "-o", "out.jsonl", "--resume", "--mirrored")
    assert lines_in("out.jsonl") == 4


def test_a_copy_of_the_whole_folder_resumes_on_other_threads(interrupted, tmp_path_factory, monkeypatch, capsys):
    assert CHECKPOINT.stat().st_size < 20_000  # no models
    monkeypatch.chdir(shutil.copytree(".", tmp_path_factory.mktemp("elsewhere") / "copy", copy_function=shutil.copy))
    track("take.mov", "-o", "out.jsonl", "--resume", "--threads", "2")
    assert "resumed at frame 10" in capsys.readouterr().out


def test_two_runs_never_write_one_file(interrupted, monkeypatch, capsys):
    monkeypatch.setattr(journal, "_LOCK_SECONDS", 0)
    other = journal.Journal(Path("out.jsonl"), Path("out.jsonl"))
    track("take.mov", "-o", "out.jsonl", status=1)
    other.close()
    assert "another process is writing it" in capsys.readouterr().err
    assert lines_in("out.jsonl") == 13


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.parametrize("output", ["out.csv", pytest.param("-", marks=pytest.mark.slow)])
def test_a_full_disk_leaves_whole_rows(output):
    import resource

    def fill_early():
        resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000))
        if output == "-":
            os.dup2(os.open("out.csv", os.O_WRONLY | os.O_CREAT), 1)

    write_clip("take.mov", wandering(20))
    track("take.mov", "-o", "whole.csv")
    process = start("take.mov", "-o", output, "--format", "csv", "--no-cache", preexec_fn=fill_early)
    message, *others = process.communicate()[1].splitlines()
    assert not others, message
    assert (process.returncode, message.rpartition(": ")[2]) == (1, "File too large")
    rows = Path("out.csv").read_bytes()
    assert 25_000 < len(rows) < 30_000
    assert rows.endswith(b"\n")
    assert Path("whole.csv").read_bytes().startswith(rows)
    track("take.mov", "-o", "out.csv", "--resume")
    assert Path("out.csv").read_bytes() == Path("whole.csv").read_bytes()


@pytest.mark.slow
def test_killed_at_random_moments():
    write_clip("take.mov", wandering(600))
    track("take.mov", *FLAGS, "-o", "whole.jsonl")
    whole = Path("whole.jsonl").read_bytes()
    moments = [random.randrange(low, low + 120) for low in (1, 130, 260)]
    print("killed after frames", moments)
    for moment in moments:
        process = start("take.mov", *FLAGS, "-o", "out.jsonl", "--resume")
        wait_until(lambda: lines_in("out.jsonl") >= moment, process)  # noqa: B023
        process.kill()
        process.communicate()
        assert whole.startswith(Path("out.jsonl").read_bytes())
    assert not json.loads(CHECKPOINT.read_text())["is_finished"]
    track("take.mov", *FLAGS, "-o", "out.jsonl", "--resume")
    assert Path("out.jsonl").read_bytes() == whole


@pytest.mark.slow
@pytest.mark.parametrize("name", ["drawn.mp4", "drawn.mkv"])
def test_a_drawn_clip_plays_up_to_about_the_kill(name):
    write_clip("take.mov", wandering(400))
    process = start("take.mov", "-o", "out.jsonl", "--draw", name)
    wait_until(lambda: lines_in("out.jsonl") >= 70, process)
    process.kill()
    process.communicate()
    assert 0 <= lines_in("out.jsonl") - len(read_clip(name)) <= 16  # half a second, and the frames under way


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's resource limits")
@pytest.mark.parametrize("missing_bytes", [100, pytest.param(20_000, marks=pytest.mark.slow)])
def test_a_drawn_clip_plays_after_a_full_disk(capsys, missing_bytes):
    """With only a little missing, it is the index at the end that does not fit."""
    import resource

    write_clip("take.mov", wandering(60))
    track("take.mov", *FLAGS, "-o", os.devnull, "--draw", "whole.mp4")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (Path("whole.mp4").stat().st_size - missing_bytes, usual[1]))
    try:
        track("take.mov", *FLAGS, "-o", os.devnull, "--draw", "drawn.mp4", status=1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert "cannot write drawn.mp4: File too large" in capsys.readouterr().err
    with av.open("drawn.mp4") as container:
        share = Path("drawn.mp4").stat().st_size / Path("whole.mp4").stat().st_size
        assert next(itertools.islice(container.decode(video=0), int(60 * share) - 15, None))
