"""Clocks and gauges."""

import os
import platform
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

_WARM_UP_SECONDS = 0.01


def interleaved(calls: Mapping[str, Callable[[], object]], seconds: float, burst: int = 5) -> dict[str, list[float]]:
    """Times in ms. Tools take turns, so that a busy moment hits all alike; each warms its caches before its burst."""
    times: dict[str, list[float]] = {name: [] for name in calls}
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline or min(map(len, times.values())) < 4 * burst:
        for name, call in calls.items():
            # Long enough, too, for the last tool's worker threads to stop spinning.
            warm = time.perf_counter() + _WARM_UP_SECONDS
            while time.perf_counter() < warm:
                call()
            for _ in range(burst):
                begun = time.perf_counter()
                call()
                times[name].append(1000 * (time.perf_counter() - begun))
    return times


def peak_memory_mb() -> float | None:
    """Of this process. None on Windows, whose standard library does not tell."""
    if sys.platform == "win32":
        return None
    if sys.platform == "linux":  # getrusage would count the parent's memory before the exec
        return _linux_status("VmHWM")
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def memory_mb() -> float | None:
    """Resident now on Linux, else the peak."""
    return _linux_status("VmRSS") if sys.platform == "linux" else peak_memory_mb()


def _linux_status(field: str) -> float:
    line = next(line for line in Path("/proc/self/status").read_text().splitlines() if line.startswith(field))
    return int(line.split()[1]) * 1024 / 1e6


def machine() -> str:
    cpu = platform.processor() or platform.machine()
    if (info := Path("/proc/cpuinfo")).exists():
        names = (line.partition(":")[2].strip() for line in info.read_text().splitlines() if "model name" in line)
        cpu = next(names, cpu)
    return f"{cpu}, {os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}"
