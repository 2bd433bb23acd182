"""Trying devices in turn, and keeping a session that agrees with the reference."""

import logging
import math
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial

import onnx

from lite2onnx.backends.capture import CapturedSession, can_capture
from lite2onnx.backends.devices import Adapter, Device, Setup, setups_of
from lite2onnx.backends.session import Session, feed_names
from lite2onnx.conversion import translate
from lite2onnx.errors import DeviceError
from lite2onnx.verification.oracle import Oracle
from lite2onnx.verification.probes import Sample
from lite2onnx.verification.stepwise import Divergence
from lite2onnx.verification.verifier import Opener, Verifier

log = logging.getLogger(__name__)

_TIMED_RUNS, _TIMING_SECONDS = 30, 0.5


@dataclass(frozen=True)
class Attempt:
    """What came of trying one device."""

    device: str
    adopted: bool
    reason: str = ""
    """Why it was not adopted."""
    max_diff: float | None = None
    """The largest difference of any output from the reference's, if it ran. Quantized outputs count in steps."""
    detail: str = ""
    """How it was opened and checked."""
    ms: float | None = None
    """The median time of a run, with `device="fastest"`."""
    _trace: Callable[[], Divergence | None] | None = field(default=None, repr=False, compare=False)

    def explain(self) -> Divergence | None:
        """For a device that disagreed, run it again and find the first operator that does."""
        return self._trace() if self._trace else None

    def __str__(self) -> str:
        facts = [
            self.detail,
            "" if self.max_diff is None else f"max |diff| {self.max_diff:.2g}",
            "" if self.ms is None else f"{self.ms:.3g} ms",
        ]
        known = ", ".join(filter(None, facts))
        outcome = "adopted" if self.adopted else f"not adopted: {self.reason}"
        return f"{self.device}: {outcome}" + (f" ({known})" if known else "")

    def __reduce__(self) -> tuple[type["Attempt"], tuple[object, ...]]:
        return Attempt, (self.device, self.adopted, self.reason, self.max_diff, self.detail, self.ms)


@dataclass(frozen=True)
class Outcome:
    attempt: Attempt
    session: Session | None = None
    graph: onnx.ModelProto | None = None
    unproven: tuple[str, ...] = ()


def opener(graph: onnx.ModelProto, setup: Setup, threads: int, output_count: int, has_state: bool) -> Opener:
    """Opens `graph`, and copies of it that have further inputs or outputs, which are never captured."""
    state_count = len(graph.graph.input) - len(feed_names(graph)) if has_state else 0

    def open_graph(which: onnx.ModelProto) -> Session:
        if setup.captures_on and which is graph:
            return CapturedSession(graph, setup, threads, setup.captures_on)
        return Session(which, setup.uncaptured or setup, threads, output_count, state_count)

    return open_graph


class Trials:
    """The reference's probes and each form of the graph are made once, and only when a device needs them."""

    def __init__(
        self, oracle: Oracle, samples: Sequence[Sample], tolerance: float, threads: int, adapter: Adapter
    ) -> None:
        self._oracle, self._threads, self._adapter = oracle, threads, adapter
        self._translate = cache(partial(translate, oracle.program))
        self._verifier = cache(partial(Verifier, oracle, samples, tolerance))

    def attempt(self, device: Device) -> Outcome:
        try:
            setups = setups_of(device, self._adapter)
        except DeviceError as error:
            return Outcome(Attempt(device.name, False, str(error)))
        failures = []
        for setup in setups:
            if setup.captures_on and not can_capture(self._graph(setup)):
                continue
            outcome = self._attempt(device, setup)
            if outcome.session:
                return outcome
            log.info("%s", outcome.attempt)
            failures.append(outcome)
        # One that ran and disagreed says more than one that did not open.
        return next((outcome for outcome in failures if outcome.attempt.max_diff is not None), failures[-1])

    def _graph(self, setup: Setup) -> onnx.ModelProto:
        return self._translate(setup.target)

    def _attempt(self, device: Device, setup: Setup) -> Outcome:
        graph, verifier = self._graph(setup), self._verifier()
        open_graph = opener(graph, setup, self._threads, len(self._oracle.outputs), has_state=True)
        try:
            session = open_graph(graph)
            verdict = verifier.judge(graph, session, open_graph)
        except DeviceError as error:
            return Outcome(Attempt(device.name, False, str(error), detail=setup.note))
        note = f"{(setup.uncaptured or setup).note} with inner tensors as outputs" if verdict.stand_in else setup.note
        method = "checked operator by operator" if verdict.stepwise else ""
        detail = ", ".join(filter(None, [note.strip(), session.placement, method]))
        attempt = Attempt(
            device.name, not verdict.fault, verdict.fault, max(verdict.errors.values(), default=0), detail
        )
        if verdict.fault or verdict.stand_in:
            session.close()
        if verdict.fault:
            return Outcome(replace(attempt, _trace=partial(verifier.trace, graph, open_graph)))
        return Outcome(attempt, verdict.stand_in or session, graph, verdict.unproven)

    def fastest(self, devices: Sequence[Device]) -> list[Outcome]:
        """Every device's outcome. Only the quickest of those that agree keeps its session."""
        outcomes = [self._timed(self.attempt(device)) for device in devices]
        best = min(outcomes, key=lambda outcome: math.inf if outcome.attempt.ms is None else outcome.attempt.ms)
        for position, outcome in enumerate(outcomes):
            if outcome.session and outcome is not best:
                outcome.session.close()
                reason = f"it agrees, but {best.attempt.device} is faster"
                outcomes[position] = Outcome(replace(outcome.attempt, adopted=False, reason=reason))
        return outcomes

    def _timed(self, outcome: Outcome) -> Outcome:
        if outcome.session is None:
            return outcome
        inputs = self._verifier().probes[0].inputs
        seconds: list[float] = []
        while len(seconds) < 3 or (len(seconds) < _TIMED_RUNS and sum(seconds) < _TIMING_SECONDS):
            begun = time.perf_counter()
            outcome.session.run(inputs)
            seconds.append(time.perf_counter() - begun)
        outcome.session.reset()
        return replace(outcome, attempt=replace(outcome.attempt, ms=1000 * statistics.median(seconds)))
