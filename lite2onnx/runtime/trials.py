"""Opening a model on one device, in the first way that agrees with the reference."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import onnx

from lite2onnx.backends import build
from lite2onnx.backends.capture import can_capture, is_straight
from lite2onnx.backends.device import (
    CPU_PROVIDER,
    UPDATE_DRIVER,
    Capture,
    Device,
    DeviceOptions,
    Remedy,
    Setup,
    Unavailable,
    Unsuitable,
    check_not_forked,
)
from lite2onnx.backends.placement import objection_to_launches
from lite2onnx.backends.session import Runs, Session
from lite2onnx.backends.sessions import opener
from lite2onnx.conversion import translate
from lite2onnx.errors import DeviceError, Lite2OnnxError
from lite2onnx.model import Shape
from lite2onnx.program import Program, load
from lite2onnx.runtime.attempt import Attempt
from lite2onnx.runtime.batches import BatchSizes, has_open_batch, options_for
from lite2onnx.runtime.cache import Cache
from lite2onnx.runtime.edges import QuantizedEdges, with_real_edges
from lite2onnx.runtime.timing import median_ms
from lite2onnx.targets import Target
from lite2onnx.verification.graphs import shape_of, with_outputs
from lite2onnx.verification.probes import Sample
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx.verification.verdict import Divergence
from lite2onnx.verification.verifier import Verifier

log = logging.getLogger(__name__)

_RACE_SECONDS = 0.1
_CLEAR_GAIN = 0.95
"""A rival must take less than this share of the time, or noise would choose, and results vary from start to start."""


@dataclass(frozen=True)
class Request:
    """What a Runner was asked for."""

    program: Program
    where: DeviceOptions
    samples: Sequence[Sample]
    tolerance: float
    source: bytes = b""
    """The file, for loading it again with other options."""
    cache: Cache | None = None


@dataclass(frozen=True)
class Outcome:
    attempt: Attempt
    session: Runs | None = None
    """Open and verified, if the attempt was adopted."""
    setup: Setup | None = None
    output_shapes: tuple[Shape, ...] = ()
    unproven: tuple[str, ...] = ()
    must_expose: tuple[str, ...] = ()
    remedy: Remedy = ()
    is_guess: bool = False
    """The remedy is the usual one, but the cause may lie in the model."""
    is_unsuitable: bool = False
    """The device was not adopted, though nothing is wrong with it."""

    @property
    def reason_and_remedy(self) -> str:
        if not self.remedy:
            return self.attempt.reason
        return f"{self.attempt.reason.rstrip('.')}. To mend that: {', then '.join(self.remedy)}"

    def declined(self, reason: str, remedy: Remedy = (), *, is_unsuitable: bool = False) -> "Outcome":
        if self.session:
            self.session.close()
        attempt = replace(self.attempt, adopted=False, reason=reason)
        return Outcome(attempt, remedy=remedy, is_unsuitable=is_unsuitable)


class Trials:
    """The reference's probes and each form of the graph are made once, and only when a device needs them."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.reference = ReferenceModel(request.program)
        self._latest_graph: dict[Target, onnx.ModelProto] = {}

    @cached_property
    def verifier(self) -> Verifier:
        return Verifier(self.reference, self.request.samples, self.request.tolerance, self.request.cache)

    def attempt(self, device: Device, *, must_pay: bool = False) -> Outcome:
        """With `must_pay`, a GPU is declined if the work would be placed so that the CPU alone does better."""
        if self.request.program.options.precision == "int8" and device.name != "cpu":
            reason = "precision='int8' needs the CPU's integer kernels"
            return Outcome(Attempt(device.name, False, reason), is_unsuitable=True)
        adapter = self.request.where.adapter
        try:
            setups = device.setups(adapter)
            check_not_forked(setups[0].lock)
        except Unavailable as error:
            return Outcome(Attempt(device.name, False, str(error)), remedy=error.remedy)
        if must_pay and device.name != "cpu" and (objection := objection_to_launches(self.graph(setups[0]).graph)):
            return Outcome(Attempt(device.name, False, objection), is_unsuitable=True)
        failures = []
        for setup in setups:
            if setup.capture and not can_capture(self.graph(setup)):
                continue
            outcome = self.attempt_setup(device, setup, must_pay=must_pay)
            if outcome.session:
                outcome = self._against_rival(device, setup, outcome)
                return self._for_each_batch(device, setups[0].capture, outcome)
            if outcome.is_unsuitable:
                return outcome
            log.info("%s", outcome.attempt)
            failures.append(outcome)
        # One that ran and disagreed says more than one that did not open.
        failure = next((outcome for outcome in failures if outcome.attempt.max_diff is not None), failures[-1])
        if cause := device.explain_failure(adapter):
            return failure.declined(str(cause), cause.remedy)
        disagrees = failure.attempt.max_diff is not None and device.name != "cpu"
        return replace(failure, remedy=UPDATE_DRIVER if disagrees else device.remedy_for_failure(), is_guess=True)

    def attempt_setup(self, device: Device, setup: Setup, *, must_pay: bool = False) -> Outcome:
        graph = self.graph(setup)
        outcome = self._judge(device, setup, graph, must_pay)
        if not outcome.must_expose:
            return outcome
        exposed = with_outputs(graph, outcome.must_expose)
        outcome.declined("its results change when its inner tensors are read")
        setup = setup.uncaptured.but(f"{setup.note} with inner tensors as outputs".strip(), rival=None)
        outcome = self._judge(device, setup, exposed, must_pay)
        if outcome.must_expose:
            return outcome.declined("its results change with the inner tensors that are read")
        return outcome

    def graph(self, setup: Setup) -> onnx.ModelProto:
        if setup.target not in self._latest_graph:
            self._latest_graph.clear()  # first, since a graph can take gigabytes
            self._latest_graph[setup.target] = translate(_program_for(setup, self.request.program), setup.target)
        return self._latest_graph[setup.target]

    def median_ms(self, session: Runs, seconds: float) -> float:
        milliseconds = median_ms(partial(session.run, self.verifier.probes[0].inputs), seconds)
        session.reset()
        return milliseconds

    def trace(self, setup: Setup) -> Divergence | None:
        graph = self.graph(setup)
        return self.verifier.trace(graph, self._opener(graph, setup), on_cpu=setup.provider == CPU_PROVIDER)

    def _opener(self, graph: onnx.ModelProto, setup: Setup) -> Callable[[onnx.ModelProto], Session | QuantizedEdges]:
        inputs = self.reference.inputs
        outputs = self.reference.outputs
        open_graph = opener(graph, setup, self.request.where.threads, len(outputs), has_state=True)
        if setup.provider == CPU_PROVIDER:
            return open_graph
        return lambda which: QuantizedEdges(open_graph(which), which, inputs, outputs)

    def _judge(self, device: Device, setup: Setup, graph: onnx.ModelProto, must_pay: bool) -> Outcome:
        verifier = self.verifier
        open_graph = self._opener(graph, setup)
        outcome = Outcome(Attempt(device.name, True, detail=str(setup)), setup=setup)
        try:
            session = open_graph(graph)
            outcome = replace(outcome, session=session)
            if must_pay and session.placement.objection:
                raise Unsuitable(session.placement.objection)
            way = f"{build.description()} {self.request.where} {setup.identity()}"
            verdict = verifier.judge(graph, session, open_graph, on_cpu=device.name == "cpu", device_key=way)
        except DeviceError as error:
            return outcome.declined(str(error), is_unsuitable=isinstance(error, Unsuitable))

        facts = [str(setup), str(session.placement)]
        if verdict.stepwise:
            facts.append("checked operator by operator")
        if self.request.program.options.precision == "float16":
            facts += [f"{name!r} within {error:.2g} of float32" for name, error in verdict.errors.items()]
        max_diff = max(verdict.errors.values(), default=0)
        attempt = Attempt(device.name, True, max_diff=max_diff, detail=", ".join(filter(None, facts)))
        if verdict.fault:
            attempt = replace(attempt, _trace=partial(_trace, self.request, setup))
            return replace(outcome, attempt=attempt).declined(verdict.fault)
        shapes = tuple(map(shape_of, graph.graph.output[: len(self.reference.outputs)]))
        return Outcome(attempt, session, setup, shapes, verdict.unproven, verdict.must_expose)

    def _against_rival(self, device: Device, setup: Setup, outcome: Outcome) -> Outcome:
        if not setup.rival or not any(node.op_type == "Conv" for node in self.graph(setup).graph.node):
            return outcome
        rival = self.attempt_setup(device, replace(setup.rival, capture=setup.capture))
        if not (rival.session and outcome.session):
            log.info("%s", rival.attempt)
            return outcome
        try:
            rival_ms = self.median_ms(rival.session, _RACE_SECONDS)
            rival_wins = rival_ms < _CLEAR_GAIN * self.median_ms(outcome.session, _RACE_SECONDS)
        except DeviceError as error:  # it may have left the whole device in a bad state
            rival.session.close()
            return outcome.declined(str(error), device.remedy_for_failure())
        loser = outcome if rival_wins else rival
        log.info("%s", loser.declined("it agrees, but is not the faster way").attempt)
        return rival if rival_wins else outcome

    def _for_each_batch(self, device: Device, capture: Capture | None, outcome: Outcome) -> Outcome:
        """If only an open batch stands in the way of capture, capture a batch of 1 now, and others as they come."""
        if not (capture and outcome.session and outcome.setup and has_open_batch(self.reference.inputs)):
            return outcome
        if not is_straight(self.graph(outcome.setup)):
            return outcome
        setup = replace(outcome.setup, capture=capture)
        sizes = BatchSizes(
            outcome.session, self.reference.inputs, partial(_captured_batch, self.request, device, setup)
        )
        sizes.session_for(1)
        if not sizes.captured_sizes:
            return outcome
        detail = f"captured for each batch size, {outcome.attempt.detail}".removesuffix(", ")
        return replace(outcome, attempt=replace(outcome.attempt, detail=detail), session=sizes, setup=setup)

    def attempt_capture(self, device: Device, setup: Setup) -> Outcome:
        """Captured, or not at all."""
        graph = self.graph(setup)
        if not can_capture(graph):
            return Outcome(Attempt(device.name, False, "an output's size depends on the inputs' values"))
        outcome = self._judge(device, setup, graph, must_pay=False)
        if outcome.must_expose:
            return outcome.declined("its results change when its inner tensors are read")
        return outcome


def _program_for(setup: Setup, program: Program) -> Program:
    if setup.provider != CPU_PROVIDER:
        return with_real_edges(program)
    if program.options.precision == "int8" and setup.target.name != "cpu":  # only the tuned graph has those kernels
        return replace(program, options=replace(program.options, precision="float32"))
    return program


def _trace(request: Request, setup: Setup) -> Divergence | None:
    """From the start, so that an `Attempt` keeps neither a graph nor probes alive."""
    return Trials(request).trace(setup)


def _captured_batch(request: Request, device: Device, setup: Setup, size: int) -> Runs | None:
    try:
        program = load(request.source, options_for(request.program, size), request.program.limits)
        outcome = Trials(replace(request, program=program, samples=())).attempt_capture(device, setup)
    except Lite2OnnxError as error:
        log.info("a batch of %d is not captured: %s", size, error)
        return None
    log.info("a batch of %d on %s", size, outcome.attempt)
    return outcome.session
