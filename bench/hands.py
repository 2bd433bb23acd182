"""Time whole frames of `HandTracker` beside MediaPipe's HandLandmarker, in turns on the same cores.

MediaPipe 0.10.21 needs NumPy 1, so it runs in an environment of its own:

    python -m venv ../mediapipe && ../mediapipe/bin/pip install mediapipe==0.10.21
    python bench/hands.py hand_landmarker.task FRAMES --mediapipe ../mediapipe/bin/python

FRAMES is a video or a folder of frames, with one hand in view throughout.
"""

import argparse
import contextlib
import itertools
import json
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from PIL import Image

import lite2onnx
from lite2onnx.cli.footage import open_footage

PEER_VERSION = "0.10.21"  # later ones send usage metrics
FRAMES, WARM_UP = 60, 5
SIZES = {"360p": (640, 360), "1080p": (1920, 1080)}

Pass: TypeAlias = tuple[list[float], list[int]]
"""The seconds that each frame took, and the hands found in it."""


class Scenario(NamedTuple):
    title: str
    size: str
    num_hands: int
    detect_every: int = 1
    """MediaPipe has no such setting: it looks on every frame."""


SCENARIOS = (
    Scenario("a tracked hand", "360p", 1),
    Scenario("a tracked hand", "1080p", 1),
    Scenario("one hand of two, `detect_every=5`", "360p", 2, 5),
    Scenario("one hand of two, `detect_every=5`", "1080p", 2, 5),
    Scenario("one hand of two", "360p", 2),
)


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--mediapipe", metavar="PYTHON", help=f"an interpreter that has mediapipe {PEER_VERSION}")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=9)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder, mediapipe(arguments.mediapipe, arguments.task) as peer:
        clips = save_clips(arguments.frames, Path(folder))
        contenders: dict[tuple[Scenario, str], Callable[[], Pass]] = {}
        for scenario in SCENARIOS:
            if peer:
                contenders[scenario, "MediaPipe"] = partial(peer, clips[scenario.size], scenario.num_hands)
            for threads in arguments.threads:
                tracker = lite2onnx.HandTracker(
                    arguments.task,
                    scenario.num_hands,
                    detect_every=scenario.detect_every,
                    device=arguments.device,
                    threads=threads,
                )
                contenders[scenario, f"`threads={threads}`"] = partial(run_pass, tracker, clips[scenario.size])
        report(measure(contenders, arguments.rounds))


def save_clips(source: Path, folder: Path) -> dict[str, Path]:
    with open_footage(source, None) as footage:
        pictures = [Image.fromarray(shot.pixels) for shot in itertools.islice(footage.shots, FRAMES)]
    for name, size in SIZES.items():
        np.save(folder / f"{name}.npy", np.stack([np.asarray(picture.resize(size)) for picture in pictures]))
    return {name: folder / f"{name}.npy" for name in SIZES}


def run_pass(tracker: "lite2onnx.HandTracker", clip: Path) -> Pass:
    frames, seconds, counts = np.load(clip), [], []
    tracker.reset()
    for frame in (*[frames[0]] * WARM_UP, *frames):
        start = time.perf_counter()
        counts.append(len(tracker.track(frame)))
        seconds.append(time.perf_counter() - start)
    return seconds[WARM_UP:], counts[WARM_UP:]


@contextlib.contextmanager
def mediapipe(python: str | None, task: Path) -> Iterator[Callable[[Path, int], Pass] | None]:
    ask_version = "from importlib.metadata import version; print(version('mediapipe'))"
    version = ""
    with contextlib.suppress(OSError):
        if python:
            version = subprocess.run([python, "-c", ask_version], capture_output=True, text=True).stdout.strip()
    if not python or version != PEER_VERSION:
        print(f"Skipped: mediapipe {PEER_VERSION}; name an interpreter that has it with --mediapipe.\n")
        yield None
        return
    command, pipe = [python, str(Path(__file__).with_name("mediapipe_worker.py"))], subprocess.PIPE
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, text=True) as worker,
    ):

        def ask(clip: Path, num_hands: int) -> Pass:
            assert worker.stdin and worker.stdout
            print(json.dumps([str(task), str(clip), num_hands, WARM_UP]), file=worker.stdin, flush=True)
            if not (answer := worker.stdout.readline()):
                log.seek(0)
                raise SystemExit(f"MediaPipe failed:\n{log.read()[-2000:]}")
            seconds, counts = json.loads(answer)
            return seconds, counts

        yield ask


def measure(
    contenders: dict[tuple[Scenario, str], Callable[[], Pass]], rounds: int
) -> dict[tuple[Scenario, str], float]:
    """Each frame's median over the rounds, then the mean over frames, so that the detector's frames count in full."""
    passes = defaultdict(list)
    for _, ((scenario, name), run) in itertools.product(range(rounds), contenders.items()):
        seconds, counts = run()
        if set(counts) != {1}:
            raise SystemExit(f"{name} did not see exactly one hand in every frame at {scenario.size}")
        passes[scenario, name].append(seconds)
    return {key: 1e3 * float(np.median(seconds, axis=0).mean()) for key, seconds in passes.items()}


def report(milliseconds: dict[tuple[Scenario, str], float]) -> None:
    names = list(dict.fromkeys(name for _, name in milliseconds))
    _row(["ms a frame (share of MediaPipe's)", *names])
    _row(["---"] * (1 + len(names)))
    for scenario in SCENARIOS:
        peer, cells = milliseconds.get((scenario, "MediaPipe")), []
        for name in names:
            own = milliseconds[scenario, name]
            cells.append(f"{own:.1f} ({own / peer:.2f})" if peer and name != "MediaPipe" else f"{own:.1f}")
        _row([f"{scenario.title}, {scenario.size}", *cells])
    for large in (scenario for scenario in SCENARIOS if scenario.size == "1080p"):
        growth = (milliseconds[large, name] / milliseconds[large._replace(size="360p"), name] for name in names)
        _row([f"{large.title}, 1080p over 360p", *(f"{ratio:.2f}" for ratio in growth)])


def _row(cells: Sequence[str]) -> None:
    print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
