"""Opening a model on one device, in the first way that agrees with the reference."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import onnx

from lite2onnx.backends.capture import can_capture
from lite2onnx.backends.device import Device, DeviceOptions, Setup
from lite2onnx.backends.session import Session, shape_of
from lite2onnx.backends.sessions import opener
from lite2onnx.conversion import translate
from lite2onnx.errors import DeviceError
from lite2onnx.model import Shape
from lite2onnx.program import Program
from lite2onnx.runtime.attempt import Attempt
from lite2onnx.verification.graphs import with_outputs
from lite2onnx.verification.oracle import Oracle
from lite2onnx.verification.probes import Sample
from lite2onnx.verification.verdict import Verdict
from lite2onnx.verification.verifier import Verifier

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Outcome:
    attempt: Attempt
    session: Session | None = None
    """Open and verified, if the attempt was adopted."""
    output_shapes: tuple[Shape, ...] = ()
    unproven: tuple[str, ...] = ()

    def declined(self, reason: str) -> "Outcome":
        """Close a session that agrees, and is not wanted after all."""
        if self.session:
            self.session.close()
        return Outcome(replace(self.attempt, adopted=False, reason=reason))


class Trials:
    """The reference's probes and each form of the graph are made once, and only when a device needs them."""

    def __init__(self, program: Program, where: DeviceOptions, samples: Sequence[Sample], tolerance: float) -> None:
        self.oracle = Oracle(program)
        self.where = where
        self._samples = samples
        self._tolerance = tolerance
        self._translate = cache(partial(translate, program))

    @cached_property
    def verifier(self) -> Verifier:
        return Verifier(self.oracle, self._samples, self._tolerance)

    def attempt(self, device: Device) -> Outcome:
        try:
            setups = device.setups(self.where.adapter)
        except DeviceError as error:
            return Outcome(Attempt(device.name, False, str(error)))
        failures = []
        for setup in setups:
            if setup.capture and not can_capture(self._translate(setup.target)):
                continue
            outcome = self.attempt_setup(device, setup)
            if outcome.session:
                return outcome
            log.info("%s", outcome.attempt)
            failures.append(outcome)
        # One that ran and disagreed says more than one that did not open.
        return next((outcome for outcome in failures if outcome.attempt.max_diff is not None), failures[-1])

    def attempt_setup(self, device: Device, setup: Setup) -> Outcome:
        graph = self._translate(setup.target)
        outcome, verdict = self._judge(device, setup, graph, str(setup))
        if not verdict.must_expose:
            return outcome
        outcome.declined("")
        note = f"{setup.uncaptured} with inner tensors as outputs".strip()
        outcome, verdict = self._judge(device, setup.uncaptured, with_outputs(graph, verdict.must_expose), note)
        if verdict.must_expose:
            return outcome.declined("its results change with the inner tensors that are read")
        return outcome

    def _judge(self, device: Device, setup: Setup, graph: onnx.ModelProto, note: str) -> tuple[Outcome, Verdict]:
        verifier = self.verifier
        output_count = len(self.oracle.outputs)
        open_graph = opener(graph, setup, self.where.threads, output_count, has_state=True)
        session = None
        try:
            session = open_graph(graph)
            verdict = verifier.judge(graph, session, open_graph)
        except DeviceError as error:
            return Outcome(Attempt(device.name, False, detail=note), session).declined(str(error)), Verdict()

        facts = [note, session.placement]
        if verdict.stepwise:
            facts.append("checked operator by operator")
        max_diff = max(verdict.errors.values(), default=0)
        attempt = Attempt(device.name, True, max_diff=max_diff, detail=", ".join(filter(None, facts)))
        if verdict.fault:
            attempt = replace(attempt, _trace=partial(verifier.trace, graph, open_graph))
            return Outcome(attempt, session).declined(verdict.fault), verdict
        shapes = tuple(map(shape_of, graph.graph.output[:output_count]))
        return Outcome(attempt, session, shapes, verdict.unproven), verdict
