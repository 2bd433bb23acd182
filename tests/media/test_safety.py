"""However a run fails, it leaves no input and no finished output worse than it found them."""

import errno
import hashlib
import json
import os
import shutil
import sys
import warnings
from pathlib import Path

import pytest

from lite2onnx import InputError, OutputError, track_clip, track_clips
from lite2onnx.footage.shoot import journal
from tests.media.clips import records_in, track, tracked, visible_files

CHECKPOINT = Path(".out.jsonl.checkpoint")
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links and POSIX permissions")


def full_disk(*_):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.mark.parametrize("name", ["out.jsonl", "out.csv", "out.npz"])
@pytest.mark.parametrize("accident", ["first write", "last move", "Ctrl-C", "cut clip"])
def test_a_rerun_that_fails_leaves_the_finished_output(monkeypatch, ctrl_c_at, capsys, name, accident):
    arguments = "-o", name, "--draw", "drawn.mp4"
    track("clip.mov", *arguments)
    Path("other.mov").write_bytes(Path("clip.mov").read_bytes())
    if accident == "cut clip":
        Path("other.mov").write_bytes(b"junk".join(Path("clip.mov").read_bytes().rsplit(b"\x89PNG", 1)))
    before = visible_files(".")
    with monkeypatch.context() as patch:
        if accident == "first write":
            patch.setattr(journal, "_write_all", full_disk)
        elif accident == "last move":
            real = Path.replace
            patch.setattr(
                Path, "replace", lambda draft, path: (full_disk if path.name[0] != "." else real)(draft, path)
            )
        elif accident == "Ctrl-C":
            ctrl_c_at(2)
        track("other.mov", *arguments, "--mirrored", status=130 if accident == "Ctrl-C" else 1)
    assert visible_files(".") == before
    capsys.readouterr()
    track("clip.mov", *arguments, "--resume")
    assert "finished earlier" in capsys.readouterr().out


@pytest.mark.parametrize("form", ["csv", "npz"])
def test_an_interrupted_rerun_resumes_and_then_replaces_the_output(ctrl_c_at, capsys, form):
    track("clip.mov", "-o", f"whole.{form}", "--smooth")
    track("photo.png", "-o", f"out.{form}")
    ctrl_c_at(2)
    track("clip.mov", "-o", f"out.{form}", "--smooth", status=130)
    assert f"out.{form} is left as it was" in capsys.readouterr().err
    track("clip.mov", "-o", f"out.{form}", "--smooth", "--resume")
    assert "resumed at frame 1" in capsys.readouterr().out
    assert Path(f"out.{form}").read_bytes() == Path(f"whole.{form}").read_bytes()
    assert [path.name for path in Path().glob(".out*")] == [f".out.{form}.checkpoint"]


@posix_only
def test_a_rerun_keeps_a_link_and_the_permissions():
    Path("real.jsonl").write_text("earlier")
    Path("real.jsonl").chmod(0o600)
    Path("out.jsonl").symlink_to("real.jsonl")
    track("clip.mov", "-o", "out.jsonl")
    assert Path("out.jsonl").is_symlink()
    assert (len(records_in("real.jsonl")), Path("real.jsonl").stat().st_mode & 0o777) == (4, 0o600)


@pytest.mark.parametrize("link", [None, pytest.param("symbolic", marks=posix_only)])
def test_no_drawing_falls_on_a_picture_of_another_clip(link):
    for folder in ("frames", "drawn"):
        Path(folder).mkdir()
    target = Path("drawn" if link else "frames")
    shutil.copy("photo.png", target / "photo.jpg")
    if link:
        Path("frames/1.jpg").symlink_to("../drawn/photo.jpg")
    with pytest.raises(OutputError, match="it is an input"):
        track_clips("toy.task", ["frames", "photo.png"], "out", draw=target)
    assert visible_files(target) == {"photo.jpg": Path("photo.png").read_bytes()}


def test_records_never_replace_footage(capsys):
    before = visible_files(".")
    track("photo.png", "-o", "clip.mov", status=1)
    assert "records would replace footage" in capsys.readouterr().err
    assert visible_files(".") == before


def sealed(**changes):
    stored = json.loads(CHECKPOINT.read_text()) | changes
    del stored["version"], stored["sha256"]
    digest = hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()
    return json.dumps({"version": 1, **stored, "sha256": digest})


@pytest.mark.parametrize(
    "text",
    [
        lambda: "[" * 200_000,
        lambda: '{"version":' * 200_000,
        lambda: '{"version": ' + "[" * 500 + "]" * 500 + "}",
        lambda: sealed(options=[]),
        lambda: sealed(frames="4"),
        lambda: sealed(stray=1),
    ],
)
def test_a_strange_checkpoint_is_damaged(capsys, text):
    track("photo.png", "-o", "out.jsonl")
    CHECKPOINT.write_text(text())
    track("photo.png", "-o", "out.jsonl", "--resume", status=1)
    assert "its checkpoint is damaged" in capsys.readouterr().err
    assert len(tracked("photo.png")) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="needs a file system that takes any name")
def test_control_codes_in_a_name_reach_no_terminal_through_csv(capsys):
    name = "\x1b]0;title\x07\x9b\u202e\xa0é.png"
    shutil.copy("photo.png", name)
    track(name, "--format", "csv")
    assert ",\\x1b]0;title\\x07\\x9b\\u202e\xa0é.png," in capsys.readouterr().out
    track(name, "-o", "out.csv")
    assert f",{name}," in Path("out.csv").read_text("utf-8")


@pytest.mark.parametrize("footage", ["clip.mov", "photo.png", "."])
def test_swapped_arguments_are_named(capsys, footage):
    track("toy.task", task=footage, status=1)
    assert f"the bundle comes first, and then the footage: give toy.task before {footage}" in capsys.readouterr().err
    for call in (track_clip, track_clips):
        with pytest.raises(InputError, match="the bundle comes first"):
            call(footage, "toy.task", "out")


def test_track_clip_leaves_the_warning_filters_alone():
    warnings.simplefilter("error", UserWarning)
    before = list(warnings.filters)
    track_clip("toy.task", "clip.mov", "out.jsonl", fps=0.1, device="cpu")
    assert warnings.filters == before


def test_two_hand_bundles_are_still_a_hand_tracker():
    shutil.copy("toy.task", "again.task")
    report = track_clip(["toy.task", "again.task"], "photo.png", "out.jsonl", device="cpu")
    assert (report.subjects, len(records_in("out.jsonl")[0]["hands"])) == ("hands", 2)
