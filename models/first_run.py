"""Bring Google's hand and pose models into this folder as bundles. Convert, verify and time the two for hands."""

import os
import statistics
import sys
import time
from pathlib import Path

import numpy as np

import lite2onnx
from lite2onnx.cli.fetch import fill_cache, write_files
from lite2onnx.runtime import published

FOLDER = Path(__file__).resolve().parent
HAND_MODELS = published.BUNDLES["hand_landmarker"]
BUNDLES = {f"{name}.task": name for name in published.BUNDLES}


def fetch() -> None:
    """What `lite2onnx fetch` does, and then copies in this folder."""
    fill_cache(wheel=None, pose_bundles={})
    files = {file: published.read(name) for models in published.BUNDLES.values() for file, name in models.items()}
    for file, name in BUNDLES.items():
        if not (FOLDER / file).exists():  # it may be one of Google's, which the user put there
            files[file] = published.bundle(name)
    write_files(FOLDER, files)


def convert_and_time(path: Path) -> str:
    model = lite2onnx.convert(path)
    if not (report := lite2onnx.verify(path, model)).ok:
        sys.exit(f"{path.name} {report}")
    lite2onnx.save(model, path.with_suffix(".onnx"))
    with lite2onnx.Runner(path) as runner:
        image = np.random.default_rng(0).random([size or 1 for size in runner.inputs[0].shape], np.float32)
        seconds = []
        for _ in range(20):
            begun = time.perf_counter()
            runner.run(image)
            seconds.append(time.perf_counter() - begun)
        ms = 1000 * statistics.median(seconds)
        max_diff = runner.attempts[-1].max_diff
        return f"{path.with_suffix('.onnx').name:30}{runner.device:10}{ms:6.1f} ms   max |diff| {max_diff:.1e}"


if __name__ == "__main__":
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    try:
        fetch()
    except lite2onnx.Lite2OnnxError as error:
        sys.exit(str(error))
    for model in HAND_MODELS:
        print(convert_and_time(FOLDER / model))
    print(f"For the trackers, in {FOLDER.name}/: {', '.join(BUNDLES)}")
