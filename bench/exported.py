"""Time whole frames of an exported tracker in a bare ONNX Runtime, in turns with the Python tracker that it came from.

    python bench/exported.py hand_landmarker.task FRAMES --count 2

FRAMES is a video or a folder of frames, with one subject in view throughout. For `--subjects N`, which by default
fills every slot, the middle of each frame is repeated N times side by side. Both sides get one thread, and the clock is
CPU time.
"""

import argparse
import itertools
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime as ort

from lite2onnx.footage.media.footage import open_footage
from lite2onnx.tracking.choosing import open_tracker

FRAMES = 24


class Host:
    """The loop that any host writes. Calling it gives the number of subjects in a frame."""

    def __init__(self, folder: str) -> None:
        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        paths = (Path(folder, f"{name}.onnx") for name in ("detect", "track"))
        self._detect, self._track = (ort.InferenceSession(path, options, ["CPUExecutionProvider"]) for path in paths)
        self._regions = np.zeros(self._track.get_inputs()[1].shape, np.float32)

    def __call__(self, frame: np.ndarray) -> int:
        if not self._regions.any(axis=1).all():
            [self._regions] = self._detect.run(None, {"frame": frame, "regions": self._regions})
        *_, self._regions = self._track.run(None, {"frame": frame, "regions": self._regions})
        return int(self._regions.any(axis=1).sum())


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("frames", type=Path)
    parser.add_argument("--count", type=int, default=1, help="the slots")
    parser.add_argument("--subjects", type=int, help="how many are in view")
    parser.add_argument("--size", type=int, nargs=2, default=(640, 480), metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--targets", nargs="+", default=["cpu", "portable"])
    parser.add_argument("--rounds", type=int, default=5)
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    subjects = arguments.subjects or arguments.count
    frames = read_frames(arguments.frames, arguments.size, subjects)
    with open_tracker(arguments.task, count=arguments.count, device="cpu", threads=1) as tracker:
        contenders: dict[str, Callable[[Any], int]] = {"Python": lambda frame: len(tracker.track(frame))}
        for target in arguments.targets:
            with tempfile.TemporaryDirectory() as folder:
                tracker.export(folder, target=target)
                contenders[target] = Host(folder)
        milliseconds = measure(contenders, frames, subjects, arguments.rounds)
    for name, own in milliseconds.items():
        print(f"{name:10}{own:6.1f} ms a frame   {own / milliseconds['Python']:.2f} of Python's")


def read_frames(source: Path, size: tuple[int, int], subjects: int) -> list[np.ndarray]:
    """From the middle of the clip on, and then backwards, so that they can be repeated without a cut."""
    width, height = size
    with open_footage(source, None) as footage:
        shots = itertools.islice(footage.shots_from((footage.count or 0) // 2), FRAMES // 2)
        pictures = [Image.fromarray(shot.pixels) for shot in shots]
    parts = [np.asarray(ImageOps.fit(picture, (width // subjects, height))) for picture in pictures]
    frames = [np.tile(part, (1, subjects, 1)) for part in parts]
    return frames + frames[::-1]


def measure(
    contenders: dict[str, Callable[[Any], int]], frames: list[np.ndarray], subjects: int, rounds: int
) -> dict[str, float]:
    """The median in ms, after a round to warm up on."""
    seconds: dict[str, list[float]] = {name: [] for name in contenders}
    for is_timed in [False] + [True] * rounds:
        for name, count_in in contenders.items():
            for frame in frames:
                start = time.process_time()
                found = count_in(frame)
                if not is_timed:
                    continue
                seconds[name].append(time.process_time() - start)
                if found != subjects:
                    raise SystemExit(f"{name} saw {found} subjects in a frame, not {subjects}")
    return {name: 1e3 * float(np.median(times)) for name, times in seconds.items()}


if __name__ == "__main__":
    main()
