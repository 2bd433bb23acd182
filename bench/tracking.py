"""Time whole frames of a tracker, from array to result, in turns with MediaPipe's landmarker for the same bundle.

MediaPipe 0.10.21 needs NumPy 1, so it runs in an environment of its own:

    python -m venv ../mediapipe && ../mediapipe/bin/pip install mediapipe==0.10.21
    python bench/tracking.py pose_landmarker_full.task FRAMES --mediapipe ../mediapipe/bin/python

FRAMES is a video or a folder of frames, with one subject in view throughout. With one thread on the CPU, both sides are
held to one core, where the system allows it, and the clock is CPU time. Otherwise it is the wall clock.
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
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias
from unittest import mock

import numpy as np
from PIL import Image

from lite2onnx.footage.media.footage import open_footage
from lite2onnx.tracking.choosing import open_tracker, tracker_for
from lite2onnx.tracking.tracker import Tracker
from lite2onnx.tracking.vision import crop

PEER_VERSION = "0.10.21"  # later ones send usage metrics
FRAMES = 48
WARM_UP = 5
WORKER = str(Path(__file__).with_name("mediapipe_worker.py"))


class Pass(NamedTuple):
    """For each frame of a clip, the time that it took and the subjects found in it."""

    seconds: list[float]
    counts: list[int]


Contender: TypeAlias = Callable[[], Pass]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--mediapipe", metavar="PYTHON", help=f"an interpreter that has mediapipe {PEER_VERSION}")
    parser.add_argument("--count", type=int, default=1, help="the most subjects to find")
    parser.add_argument("--detect-every", type=int, default=1, help="MediaPipe has no such setting")
    parser.add_argument("--scale", type=float, default=1, help="enlarge the frames")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--quantize", action="store_true")
    parser.add_argument("--rounds", type=int, default=9)
    return parser.parse_args()


def main() -> None:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    arguments = parse_arguments()
    on_one_core = arguments.threads == 1 and arguments.device == "cpu"
    if on_one_core and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])  # MediaPipe's process inherits it
    clock = "process_time" if on_one_core else "perf_counter"
    subject = tracker_for(arguments.task).subject
    tracker = open_tracker(
        arguments.task,
        count=arguments.count,
        detect_every=arguments.detect_every,
        smoothing=subject != "hand" and arguments.count == 1,  # when MediaPipe does
        device=arguments.device,
        threads=arguments.threads,
        quantize=arguments.quantize,
    )
    with tracker, tempfile.TemporaryDirectory() as folder, mediapipe(arguments.mediapipe) as peer:
        clip = Path(folder, "frames.npy")
        np.save(clip, read_frames(arguments.frames, arguments.scale))
        contenders: dict[str, Contender] = {}
        if peer:
            request = {"subject": subject, "task": str(arguments.task), "count": arguments.count}
            contenders["MediaPipe"] = partial(peer, {**request, "frames": str(clip), "clock": clock})
        run = partial(run_pass, tracker, clip, getattr(time, clock))
        if crop.opencv():
            contenders["with OpenCV"] = run
        contenders["without OpenCV"] = mock.patch.object(crop, "opencv", lambda: None)(run)
        report(measure(contenders, arguments.rounds))


def read_frames(source: Path, scale: float) -> np.ndarray:
    """With the first one repeated, to warm up on."""
    frames = []
    with open_footage(source, None) as footage:
        for shot in itertools.islice(footage.shots_from(0), FRAMES):
            picture = Image.fromarray(shot.pixels)
            frames.append(np.asarray(picture.resize((round(scale * picture.width), round(scale * picture.height)))))
    return np.stack(frames[:1] * WARM_UP + frames)


def run_pass(tracker: Tracker[Any, Any], clip: Path, clock: Callable[[], float]) -> Pass:
    done = Pass([], [])
    tracker.reset()
    for frame in np.load(clip):
        start = clock()
        done.counts.append(len(tracker.track(frame)))
        done.seconds.append(clock() - start)
    return done


def has_peer(python: str) -> bool:
    ask = "from importlib.metadata import version; print(version('mediapipe'))"
    try:
        return subprocess.run([python, "-c", ask], capture_output=True, text=True).stdout.strip() == PEER_VERSION
    except OSError:
        return False


@contextlib.contextmanager
def mediapipe(python: str | None) -> Iterator[Callable[[dict[str, object]], Pass] | None]:
    if not python or not has_peer(python):
        print(f"Skipped: mediapipe {PEER_VERSION}; name an interpreter that has it with --mediapipe.\n")
        yield None
        return
    with worker_process(python, WORKER) as ask:
        yield ask


@contextlib.contextmanager
def worker_process(*command: str) -> Iterator[Callable[[dict[str, object]], Pass]]:
    with (
        tempfile.TemporaryFile("w+") as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, text=True) as worker,
    ):

        def ask(request: dict[str, object]) -> Pass:
            assert worker.stdin and worker.stdout
            print(json.dumps(request), file=worker.stdin, flush=True)
            if not (answer := worker.stdout.readline()):
                log.seek(0)
                raise SystemExit(f"the worker failed:\n{log.read()[-2000:]}")
            return Pass(*json.loads(answer))

        yield ask


def measure(contenders: dict[str, Contender], rounds: int) -> dict[str, float]:
    """In ms: each frame's median over the rounds, then the mean over frames, so that the detector's count in full."""
    passes = defaultdict(list)
    for _ in range(rounds):
        for name, run in contenders.items():
            seconds, counts = run()
            if set(counts) != {1}:
                raise SystemExit(f"{name} did not see exactly one subject in every frame")
            passes[name].append(seconds[WARM_UP:])
    return {name: 1e3 * float(np.median(seconds, axis=0).mean()) for name, seconds in passes.items()}


def report(milliseconds: dict[str, float]) -> None:
    peer = milliseconds.get("MediaPipe")
    for name, own in milliseconds.items():
        share = f"   {own / peer:.2f} of MediaPipe's" if peer else ""
        print(f"{name:16}{own:6.1f} ms a frame{share}")


if __name__ == "__main__":
    main()
