"""What `quantize=True` costs a hand or pose tracker: how far it moves landmarks, and how much more they shake.

    python -m bench.quantized_tracking TASK FOOTAGE...

Each FOOTAGE is a video, or a folder of frames. "Noise" is the float tracker on frames with 2 grey levels of it.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from lite2onnx.footage.media.footage import open_footage
from lite2onnx.model import Array
from lite2onnx.tracking.choosing import open_tracker
from lite2onnx.tracking.tracker import Tracker

_STILL_FRAMES = 20
_CROP_SIZES = {"hand": 224, "pose": 256}


def with_noise(frame: Array, seed: int) -> Array:
    noise = np.random.default_rng(seed).normal(0, 2, frame.shape)
    return np.asarray(np.clip(np.rint(frame + noise), 0, 255), np.uint8)


def moves(results: Sequence[Any], others: Sequence[Any], crop_size: int) -> Iterator[tuple[float, float]]:
    """For each frame in which both found a subject, its landmarks' mean distance: in crop pixels, and in the world."""
    for result, other in zip(results, others, strict=True):
        if len(result) and len(other):
            pixels = np.linalg.norm((result.pixels - other.pixels)[0, :, :2], axis=1).mean()
            metres = np.linalg.norm((result.world - other.world)[0], axis=1).mean()
            yield pixels * crop_size / result.rois[0, 2], 1000 * metres


def tracked(tracker: Tracker[Any, Any], frames: Sequence[Array]) -> list[Any]:
    tracker.reset()
    return [tracker.track(frame) for frame in frames]


def shake(tracker: Tracker[Any, Any], frame: Array) -> float:
    """The standard deviation of a landmark, in pixels, over one frame with fresh noise each time."""
    results = tracked(tracker, [with_noise(frame, seed) for seed in range(_STILL_FRAMES + 5)])[5:]
    points = [result.pixels[0, :, :2] for result in results if len(result)]
    return float(np.linalg.norm(np.std(points, axis=0), axis=1).mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("task", type=Path)
    parser.add_argument("footage", nargs="+", type=Path)
    arguments = parser.parse_args()
    exact = open_tracker(arguments.task, count=1, device="cpu", threads=1)
    quantized = open_tracker(arguments.task, count=1, device="cpu", threads=1, quantize=True, report=print)
    crop_size = _CROP_SIZES[exact.subject]
    for source in arguments.footage:
        with open_footage(source, None) as footage:
            frames = [shot.pixels for shot in footage.shots_from(0)]
        print(f"{source}, {len(frames)} frames")
        alone = [exact.detect(frame) for frame in frames]
        in_clip = tracked(exact, frames)
        noisy = [with_noise(frame, seed) for seed, frame in enumerate(frames)]
        for name, tracker, seen in (("quantized", quantized, frames), ("noise", exact, noisy)):
            pixels, millimetres = np.mean(list(moves(alone, [tracker.detect(x) for x in seen], crop_size)), axis=0)
            differing = sum(len(a) != len(b) for a, b in zip(in_clip, tracked(tracker, seen), strict=True))
            print(f"  {name}: {pixels:.2f} px of the crop, {millimetres:.1f} mm; found otherwise on {differing} frames")
        still = next(frame for frame, result in zip(frames, alone, strict=True) if len(result))
        print(f"  a still frame shakes by {shake(quantized, still):.2f} px, and by {shake(exact, still):.2f} in float")


if __name__ == "__main__":
    main()
