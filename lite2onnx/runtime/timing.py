"""How long a run takes."""

import statistics
import time
from collections.abc import Callable


def times_ms(run: Callable[[], object], seconds: float = 0, *, fewest: int = 3, most: int = 30) -> list[float]:
    """The time of each of the runs that fit in about `seconds`."""
    times: list[float] = []
    deadline = time.perf_counter() + seconds
    while len(times) < fewest or (len(times) < most and time.perf_counter() < deadline):
        begun = time.perf_counter()
        run()
        times.append(1000 * (time.perf_counter() - begun))
    return times


def median_ms(run: Callable[[], object], seconds: float = 0, *, fewest: int = 3) -> float:
    return statistics.median(times_ms(run, seconds, fewest=fewest))
