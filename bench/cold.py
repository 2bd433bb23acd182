"""One job in a fresh process, imports included: converting a model, or getting a first result from it."""

import json
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from bench.measure import peak_memory_mb
from bench.tools import TOOLS

_MOST_SECONDS = 600


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float | None


def in_fresh_process(job: str, tool: str, model: Path, converted: Path, inputs: Path | None = None) -> Cost | None:
    """None if the tool fails on this model."""
    command = [sys.executable, "-m", "bench.cold", job, tool, str(model), str(converted), str(inputs)]
    begun = time.time()
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=_MOST_SECONDS, check=True)
    except subprocess.SubprocessError:
        return None
    ended, peak_mb = json.loads(done.stdout.splitlines()[-1])
    return Cost(ended - begun, peak_mb)


def _work(job: str, name: str, model: str, converted: str, inputs: str) -> None:
    tool = TOOLS[name]
    if job == "convert" and tool.convert:
        tool.convert(Path(model), Path(converted))
    else:
        import numpy as np

        tool.load(Path(model), Path(converted), 1)(list(np.load(inputs).values()))
    print(json.dumps([time.time(), peak_memory_mb()]))


if __name__ == "__main__":
    _work(*sys.argv[1:])
