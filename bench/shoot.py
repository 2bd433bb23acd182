"""Times `lite2onnx track --jobs N` against one clip at a time, and shows how its memory depends on the footage.

python -m bench.shoot hand_landmarker.task clip.mp4
"""

import argparse
import contextlib
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import psutil

from lite2onnx.footage.media.footage import open_footage
from lite2onnx.footage.shoot.settings import Settings

_CLIPS = 8


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=["time", "memory", "decoder"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if arguments.only in (None, "time"):
            compare_times(arguments.task, arguments.clip, Path(folder), arguments.jobs, arguments.rounds)
        if arguments.only in (None, "memory"):
            compare_memory(arguments.task, arguments.clip, Path(folder))
    if arguments.only in (None, "decoder"):
        compare_decoders(arguments.task, arguments.clip, arguments.rounds)


def compare_times(task: Path, clip: Path, folder: Path, jobs: int, rounds: int) -> None:
    """Whole commands, in turns, with start-up and the opening of the models."""
    shoot = _copies(clip, folder / "shoot", _CLIPS)
    seconds: dict[int, list[float]] = {1: [], jobs: []}
    for _ in range(rounds):
        for count, times in seconds.items():
            begun = time.perf_counter()
            command = _command(task, shoot, folder / str(count), f"--jobs={count}")
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
            times.append(time.perf_counter() - begun)
    alone, together = map(statistics.median, seconds.values())
    is_same = _records(folder / "1") == _records(folder / str(jobs))
    print(f"{_CLIPS} clips: {alone:.1f} s one at a time, {together:.1f} s in {jobs} jobs: {together / alone:.2f}")
    print("the records are the same" if is_same else "the records DIFFER")


def compare_memory(task: Path, clip: Path, folder: Path) -> None:
    sources = {
        "the clip": clip,
        "ten times the clips": _copies(clip, folder / "ten", 10),
        "ten times the frames": _repeated(clip, folder / "long.mkv", 10),
    }
    for name, source in sources.items():
        print(f"{name}: {_peak_megabytes(_command(task, source, folder / 'out', '--format=npz')):.0f} MB")


def compare_decoders(task: Path, clip: Path, rounds: int) -> None:
    """Decoding and tracking on one thread, with and without the decoder's frame threads, in turns."""
    seconds: dict[bool, list[float]] = {False: [], True: []}
    with Settings(task, {"device": "cpu", "threads": 1}, resume=False).open_tracker() as tracker:
        for _ in range(rounds):
            for frame_threads, times in seconds.items():
                tracker.reset()
                begun = time.perf_counter()
                with open_footage(clip, None, frame_threads=frame_threads) as footage:
                    for shot in footage.shots_from(0):
                        tracker.track(shot.pixels, shot.seconds)
                times.append(time.perf_counter() - begun)
    plain, threaded = map(statistics.median, seconds.values())
    print(f"{plain:.2f} s a frame at a time, {threaded:.2f} s with frame threads: {threaded / plain:.2f}")


def _command(task: Path, source: Path, output: Path, flag: str) -> list[str]:
    return [sys.executable, "-m", "lite2onnx", "track", str(task), str(source), "-o", f"{output}/", flag]


def _copies(clip: Path, folder: Path, count: int) -> Path:
    folder.mkdir()
    for number in range(count):
        shutil.copyfile(clip, folder / f"{number}{clip.suffix}")
    return folder


def _repeated(clip: Path, path: Path, count: int) -> Path:
    with av.open(str(path), "w") as output:
        with av.open(str(clip)) as source:
            stream = output.add_stream_from_template(source.streams.video[0])
            length = source.streams.video[0].duration or 0
        for repeat in range(count):
            with av.open(str(clip)) as source:
                for packet in source.demux(video=0):
                    if packet.pts is not None and packet.dts is not None:
                        packet.pts += repeat * length
                        packet.dts += repeat * length
                        packet.stream = stream
                        output.mux(packet)
    return path


def _records(folder: Path) -> dict[str, bytes]:
    return {path.name: path.read_bytes() for path in folder.glob("*.jsonl")}


def _peak_megabytes(command: list[str]) -> float:
    """Resident memory, sampled twenty times a second."""
    peak = 0
    with psutil.Popen(command, stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with contextlib.suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.05)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)
    return peak / 1e6


if __name__ == "__main__":
    main()
