"""How long a run takes."""

import statistics
import time
from collections.abc import Callable

_FEWEST_RUNS = 3
_MOST_RUNS = 30


def median_ms(run: Callable[[], object], seconds: float) -> float:
    """Of the runs that fit in about `seconds`."""
    times: list[float] = []
    while len(times) < _FEWEST_RUNS or (len(times) < _MOST_RUNS and sum(times) < 1000 * seconds):
        times.append(once_ms(run))
    return statistics.median(times)


def once_ms(run: Callable[[], object]) -> float:
    begun = time.perf_counter()
    run()
    return 1000 * (time.perf_counter() - begun)
