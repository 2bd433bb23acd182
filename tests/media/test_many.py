"""Many clips: in one process, in several, on any executor, and on a Dask cluster that the test starts."""

import contextlib
import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from lite2onnx import InputError
from lite2onnx.footage.shoot.api import track_clip, track_clips
from lite2onnx.footage.shoot.settings import Settings
from tests.media.clips import FRAMES, encode, lines_in, start, track, visible_files, wait_until, wandering, write_clip

FLAGS = "--smooth", "--detect-every", "10"


def write_shoot(*lengths):
    Path("shoot").mkdir()
    for number, length in enumerate(lengths):
        write_clip(f"shoot/take{number}.mov", wandering(length, phase=7 * number))


def writer_of(name, processes):
    (process,) = [each for each in processes if any(file.path.endswith(name) for file in each.open_files())]
    return process


@pytest.fixture
def openings(monkeypatch):
    calls = []
    original = Settings.open_tracker
    monkeypatch.setattr(Settings, "open_tracker", lambda settings: calls.append(1) or original(settings))
    return calls


def test_a_folder_of_videos_goes_on_past_a_bad_one(capsys, openings):
    write_shoot(5, 5)
    Path("shoot/bad.MP4").write_text("words")
    Path("shoot/poster.jpg").touch()
    track("shoot", "missing.mov", "--smooth", "-o", "out", status=1)
    out, err = capsys.readouterr()
    assert out.splitlines()[-3:] == [
        f"[3/4] {Path('out/take1.jsonl')}: hands in 5 of 5 frames",
        "[4/4] missing.mov: failed",
        "2 of 4 clips tracked",
    ]
    assert err.splitlines() == [
        "warning: only the videos in shoot are tracked, not poster.jpg",
        f"error: cannot read {Path('shoot/bad.MP4')}: it is damaged, or no picture or video of a known kind",
        "error: cannot read missing.mov: No such file or directory",
    ]
    assert len(openings) == 1
    assert sorted(visible_files("out")) == ["take0.jsonl", "take1.jsonl"]
    track("shoot/take1.mov", "--smooth", "-o", "alone.jsonl")
    assert Path("out/take1.jsonl").read_bytes() == Path("alone.jsonl").read_bytes()


def test_clips_of_one_name_get_outputs_of_their_own():
    for name in ("left/C1.mov", "right/c1.mov", "clip.avi"):
        Path(name).parent.mkdir(exist_ok=True)
        write_clip(name, FRAMES[:1])
    track("left", "right", "clip.mov", "clip.avi", "./clip.mov", "photo.png", "-o", "out", "--draw", "drawn")
    stems = ["clip_avi", "clip_mov", "left_C1", "right_c1"]
    assert set(visible_files("out")) == {f"{stem}.jsonl" for stem in [*stems, "photo"]}
    assert set(visible_files("drawn")) == {"photo.jpg", *(f"{stem}.mp4" for stem in stems)}


def test_a_bad_bundle_is_reported_once(capsys):
    Path("toy.task").write_text("words")
    track("clip.mov", "photo.png", "-o", "out", status=1)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("error: toy.task: ")


def test_from_python_on_any_executor(openings):
    write_shoot(5, 5, 5, 5)
    seen = []
    with ThreadPoolExecutor(2) as executor:
        clips = ["missing.mov", "shoot"]
        reports = track_clips("toy.task", clips, "out", executor=executor, progress=seen.append, device="cpu")
    assert len(openings) <= 2
    assert set(seen) == set(reports)
    assert "No such file" in reports[0].error
    alone = track_clip("toy.task", "shoot/take3.mov", "alone.jsonl", device="cpu")
    assert (alone.frames, alone.found, alone.subjects, alone.device, alone.error) == (5, 5, "hands", "cpu", None)
    assert (reports[4].source, reports[4].output.read_bytes()) == (alone.source, alone.output.read_bytes())


@pytest.mark.parametrize(
    ("keywords", "message"),
    [({"smooth": True}, "unknown option: smooth"), ({"format": "bvh"}, "jsonl, csv, npz"), ({"fps": 0}, "fps must")],
)
def test_mistakes_in_python(keywords, message):
    with pytest.raises(InputError, match=message):
        track_clip("toy.task", "clip.mov", "out.jsonl", **keywords)


def test_jobs_give_the_same_records_and_pass_warnings_on(capfd):
    write_shoot(*[4] * 8)
    write_clip("shoot/cut.avi", FRAMES)
    data = Path("shoot/cut.avi").read_bytes()
    Path("shoot/cut.avi").write_bytes(data[: data.rindex(b"\x89PNG") - 8])
    track("shoot", *FLAGS, "-o", "serial")
    capfd.readouterr()
    track("shoot", *FLAGS, "-o", "out", "--jobs", "2")
    (warning,) = capfd.readouterr().err.splitlines()
    assert "cut.avi announces 4 frames, but holds 3" in warning
    assert visible_files("out") == visible_files("serial")


@pytest.mark.slow
def test_jobs_survive_a_dead_worker_ctrl_c_and_a_kill():
    write_shoot(600, 60)
    track("shoot", *FLAGS, "-o", "serial")
    arguments = "shoot", *FLAGS, "-o", "out", "--jobs", "2", "--resume"

    process = start(*arguments)
    wait_until(lambda: lines_in("out/take0.jsonl") > 20, process)
    process.kill()
    process.communicate(timeout=30)  # the workers hold its pipes until they are gone
    assert lines_in("out/take0.jsonl") < 300

    if os.name == "posix":
        process = start(*arguments, start_new_session=True, preexec_fn=allow_ctrl_c)
        wait_until(lambda: lines_in("out/take0.jsonl") > 150, process)
        os.killpg(process.pid, signal.SIGINT)
        assert (process.communicate(timeout=30)[1], process.returncode) == ("interrupted\n", 130)

    process = start(*arguments)
    wait_until(lambda: lines_in("out/take0.jsonl") > 320, process)
    writer_of("take0.jsonl", psutil.Process(process.pid).children(recursive=True)).kill()
    assert process.communicate(timeout=120)[1] == "warning: a worker process died; another takes its place\n"
    assert process.returncode == 0
    assert visible_files("out") == visible_files("serial")


def allow_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextlib.contextmanager
def dask_cluster(folder, workers=2):
    """A scheduler and its workers on loopback, in another working directory than the command's."""
    processes = []

    def launch(program, *arguments):
        command = [sys.executable, "-m", f"distributed.cli.dask_{program}", "--host", "127.0.0.1", "--no-dashboard"]
        command += ["--dashboard-address", "127.0.0.1:0", "--scheduler-file", "scheduler.json", *arguments]
        processes.append(psutil.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))

    def address():
        with contextlib.suppress(FileNotFoundError, ValueError):
            return json.loads((folder / "scheduler.json").read_text())["address"]

    try:
        launch("scheduler", "--port", "0")
        wait_until(address, processes[0])
        for _ in range(workers):
            launch("worker", "--nthreads", "1", "--no-nanny", "--local-directory", ".")
        yield address(), processes
    finally:
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
            process.wait()


@pytest.mark.slow
def test_a_dask_worker_dies_in_the_middle_of_a_clip(tmp_path_factory):
    write_shoot(400, 30, 30)
    Path("shoot/bad.mov").write_text("words")
    track("shoot", *FLAGS, "-o", "serial", status=1)
    with dask_cluster(tmp_path_factory.mktemp("cluster")) as (address, [_, *workers]):
        process = start("shoot", *FLAGS, "-o", "out", "--scheduler", address)
        wait_until(lambda: lines_in("out/take0.jsonl") > 110, process)
        writer_of("take0.jsonl", workers).kill()
        out, err = process.communicate(timeout=180)
    assert "take0.jsonl: hands in 400 of 400 frames, resumed at frame" in out
    assert (process.returncode, out.splitlines()[-1]) == (1, "3 of 4 clips tracked")
    assert "bad.mov: it is damaged" in err.splitlines()[-1]
    assert visible_files("out") == visible_files("serial")


@pytest.mark.slow
def test_a_lost_scheduler_is_named(tmp_path_factory):
    with dask_cluster(tmp_path_factory.mktemp("cluster"), workers=0) as (address, [scheduler]):
        process = start("clip.mov", "-o", "out/", "--scheduler", address)
        assert "no workers yet" in process.stderr.readline()
        scheduler.kill()
        lines = process.communicate(timeout=120)[1].splitlines()
    assert process.returncode == 1
    assert all(line.startswith("error: ") for line in lines)
    assert f"the connection to the Dask scheduler at {address} was lost" in lines[-1]


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
def test_a_pool_that_forks_after_a_clip_was_tracked():
    """FFmpeg converts colours on threads, which a forked process does not have."""
    script = """if True:
        import multiprocessing, signal, lite2onnx
        from concurrent.futures import ProcessPoolExecutor
        lite2onnx.track_clip("toy.task", "yuv.mkv", "first.jsonl", device="cpu", threads=1)
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork"), signal.alarm, [60]) as pool:
            [report] = lite2onnx.track_clips("toy.task", "yuv.mkv", "out", executor=pool, device="cpu")
        print(report.error, report.frames)
    """
    encode("yuv.mkv", "libx264", FRAMES)
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "None 4\n"


def test_without_dask_it_says_what_to_install(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "distributed", None)
    track("clip.mov", "-o", "out/", "--scheduler", "unused", status=1)
    assert "pip install distributed" in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's account of a process's peak memory")
def test_memory_does_not_grow_with_the_frames_or_the_clips():
    def peak_megabytes(*arguments):
        script = """if True:
            import atexit, pathlib, runpy
            atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text()))
            runpy.run_module("lite2onnx", run_name="__main__")
        """
        command = [sys.executable, "-c", script, "track", "toy.task", *arguments, *FLAGS, "--format", "npz"]
        status = subprocess.run(
            [*command, "--device", "cpu", "-o", "out/"], capture_output=True, text=True, check=True
        ).stdout
        return int(status.partition("VmHWM:")[2].split()[0]) / 1024

    write_shoot(*[2] * 30)
    write_clip("short.mov", wandering(80))
    write_clip("long.mov", wandering(800))
    track("photo.png")  # fills the cache, so that both runs open their models alike
    few = peak_megabytes("short.mov", "shoot/take0.mov", "shoot/take1.mov")
    assert peak_megabytes("long.mov", "shoot") < few + 5
