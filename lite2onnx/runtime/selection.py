"""Choosing among the devices."""

import math
import statistics
import time
from collections.abc import Iterator
from dataclasses import replace

from lite2onnx.backends import devices
from lite2onnx.backends.sessions import opener as opener
from lite2onnx.errors import VerificationError
from lite2onnx.runtime.attempt import Attempt as Attempt  # version 0.1's pickles look for it here
from lite2onnx.runtime.trials import Outcome, Trials

POLICIES = ("auto", "fastest", "reference")
"""What `device=` takes besides the name of a device."""

_FEWEST_RUNS = 3
_MOST_RUNS = 30
_TIMING_SECONDS = 0.5


def check_name(name: str) -> None:
    if name not in POLICIES:
        devices.named(name, POLICIES)


def choose(trials: Trials) -> Iterator[Outcome]:
    """An outcome for each device that is tried. At most one has a session."""
    name = trials.where.name
    if name not in POLICIES:
        yield trials.attempt(devices.named(name))
        return
    try:
        if name == "auto":
            yield from _first_that_agrees(trials)
        if name == "fastest":
            yield from _fastest(trials)
    except VerificationError as error:
        yield Outcome(Attempt("cpu", False, str(error)))


def _first_that_agrees(trials: Trials) -> Iterator[Outcome]:
    for device in devices.installed():
        outcome = trials.attempt(device)
        yield outcome
        if outcome.session:
            return


def _fastest(trials: Trials) -> Iterator[Outcome]:
    outcomes = [_timed(trials.attempt(device), trials) for device in devices.installed()]
    best = min(outcomes, key=lambda outcome: outcome.attempt.ms or math.inf)
    for outcome in outcomes:
        if outcome.session and outcome is not best:
            yield outcome.declined(f"it agrees, but {best.attempt.device} is faster")
        else:
            yield outcome


def _timed(outcome: Outcome, trials: Trials) -> Outcome:
    if outcome.session is None:
        return outcome
    inputs = trials.verifier.probes[0].inputs
    seconds: list[float] = []
    while len(seconds) < _FEWEST_RUNS or (len(seconds) < _MOST_RUNS and sum(seconds) < _TIMING_SECONDS):
        begun = time.perf_counter()
        outcome.session.run(inputs)
        seconds.append(time.perf_counter() - begun)
    outcome.session.reset()
    return replace(outcome, attempt=replace(outcome.attempt, ms=1000 * statistics.median(seconds)))
