"""What verification adds to opening a model on the CPU, and what the cache saves.

    python -m bench.opening MODEL.tflite BUNDLE.task ...

Each opening is the first in a fresh process, imports aside. The figures are seconds, the least of the rounds.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np

from bench.measure import machine, peak_memory_mb


def _open(model: Path, folder: str) -> dict[str, float | None]:
    from lite2onnx import Runner

    cache = folder or False
    begun = time.perf_counter()
    if model.suffix == ".task":
        runners = list(Runner.from_task(model, device="cpu", threads=1, cache=cache).values())
    else:
        runners = [Runner(model, device="cpu", threads=1, cache=cache)]
    opened = time.perf_counter()
    peak_mb = peak_memory_mb()
    for runner in runners:
        runner.run(*(np.zeros([size or 1 for size in info.shape], info.dtype) for info in runner.inputs))
    return {"open": opened - begun, "run": time.perf_counter() - opened, "peak_mb": peak_mb}


def _in_fresh_process(model: Path, cache: str) -> Any:
    command = [sys.executable, "-m", "bench.opening", "--one", cache, str(model)]
    return json.loads(subprocess.run(command, capture_output=True, text=True, check=True).stdout)


def _row(model: Path, rounds: int) -> str:
    cold = []
    cached = []
    for _ in range(rounds):
        with tempfile.TemporaryDirectory() as folder:
            cold.append(_in_fresh_process(model, ""))
            _in_fresh_process(model, folder)
            cached.append(_in_fresh_process(model, folder))
    first = min(cost["open"] for cost in cold)
    later = min(cost["open"] for cost in cached)
    run = min(cost["run"] for cost in cold + cached)
    memory = f"{cold[0]['peak_mb']:.0f}" if cold[0]["peak_mb"] else ""
    return f"| {model.stem} | {first:.2f} | {later:.2f} | {later / first:.2f} | {run:.3f} | {memory} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("models", nargs="+", type=Path)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--one", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.one is not None:
        print(json.dumps(_open(arguments.models[0], arguments.one)))
        return
    print(machine(), end="\n\n")
    print(
        "| model | without the cache, s | from the cache, s | ratio | one run, s | peak MB |\n|---|---|---|---|---|---|"
    )
    for model in arguments.models:
        print(_row(model, arguments.rounds), flush=True)


if __name__ == "__main__":
    main()
