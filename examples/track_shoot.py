"""Track several clips in two processes, and read the arrays. Run it again, and it skips what is finished.

python examples/track_shoot.py hand_landmarker.task takes clip.mp4 photo.jpg
"""

import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np

import lite2onnx


def main(task: str, folder: str, *clips: str) -> None:
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        reports = lite2onnx.track_clips(task, clips, folder, executor=pool, format="npz", resume=True)

    for report in reports:
        if report.error:
            print(report.error, file=sys.stderr)
            continue
        with np.load(report.output) as arrays:
            is_present = arrays["id"] >= 0  # [frames, tracks]
            landmarks = arrays["landmarks"]  # [frames, tracks, points, 3]
        for track in range(is_present.shape[1]):
            path = landmarks[is_present[:, track], track, 0, :2]
            print(f"{report.source}: track {track} is in {len(path)} frames, from {path[0]} to {path[-1]}")


if __name__ == "__main__":  # the workers import this file too
    main(*sys.argv[1:])
