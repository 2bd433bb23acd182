"""Opening a model on one device, in the first setup that agrees with the reference."""

import logging
import math
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial

import onnx

from lite2onnx.backends import build
from lite2onnx.backends.device import (
    CPU_PROVIDER,
    UPDATE_DRIVER,
    Capture,
    Device,
    DeviceOptions,
    Setup,
    Unavailable,
    Unsuitable,
    check_not_forked,
)
from lite2onnx.backends.devices.cpu import Cpu, int8_products_saturate
from lite2onnx.backends.sessions import opener
from lite2onnx.backends.sessions.capture import can_capture, is_straight
from lite2onnx.backends.sessions.edges import with_model_types
from lite2onnx.backends.sessions.placement import Placement, objection_to_launches
from lite2onnx.conversion import translate
from lite2onnx.conversion.quantizer import quantized, report_of
from lite2onnx.errors import DeviceError, InputError, Lite2OnnxError, VerificationError
from lite2onnx.model import Model
from lite2onnx.program import Program, program_of
from lite2onnx.runtime.attempt import NEAR_TIES, Attempt
from lite2onnx.runtime.batches import BatchSizes, has_open_batch, options_for
from lite2onnx.runtime.cache import Cache
from lite2onnx.runtime.outcomes import Adopted, Declined, Outcome, withdraw
from lite2onnx.runtime.timing import median_ms
from lite2onnx.targets import Target
from lite2onnx.verification.graphs import shape_of, with_outputs
from lite2onnx.verification.matching import with_state
from lite2onnx.verification.probes import Sample
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx.verification.sessions import Opener, Session, State
from lite2onnx.verification.verdict import Divergence, Verdict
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
    cache: Cache | None = None
    model: Model | None = None
    """As it was read, before any option. It is needed to fix an open batch."""


class Trials:
    """The reference's probes and each form of the graph are made once, and only when a device needs them."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.reference = ReferenceModel(request.program)
        self._latest_graph: dict[Target, onnx.ModelProto] = {}

    @cached_property
    def verifier(self) -> Verifier:
        return Verifier(self.reference, self.request.samples, self.request.tolerance, self.request.cache)

    @cached_property
    def quantized(self) -> "Trials | None":
        """With `quantize=True`, the trials of the model on integers. Only the CPU makes them: GPUs keep to floats."""
        request = self.request
        if not request.program.options.quantize or request.program.quantization:
            return None
        program = quantized(request.program, request.samples, request.cache, has_vnni=not int8_products_saturate())
        return Trials(replace(request, program=program))

    def attempt(self, device: Device, *, must_pay: bool = False) -> Outcome:
        """With `must_pay`, a GPU is declined if the work would be placed so that the CPU alone does better."""
        trials = self.quantized if device.name == "cpu" and self.quantized else self
        return trials._attempt(device, must_pay)

    def _attempt(self, device: Device, must_pay: bool) -> Outcome:
        if self.request.program.options.precision == "int8" and device.name != "cpu":
            return _unsuitable(device, "precision='int8' needs the CPU's integer kernels")
        try:
            setups = self.setups(device)
            check_not_forked(setups[0].lock)
        except Unavailable as error:
            return Declined(Attempt(device.name, False, str(error)), error.remedy)
        if must_pay and device.name != "cpu" and (objection := objection_to_launches(self.graph(setups[0]).graph)):
            return _unsuitable(device, objection)

        if setups[0].sizes == "only fixed" and any(None in info.shape for info in self.reference.inputs):
            return self._attempt_fixed_batches(device, must_pay)

        failures = []
        for setup in setups:
            if setup.capture and not can_capture(self.graph(setup)):
                continue
            outcome = self.attempt_setup(device, setup, must_pay=must_pay)
            if isinstance(outcome, Adopted):
                return self._sped_up(device, setup, outcome, setups[0].capture)
            if outcome.is_unsuitable:
                return outcome
            log.info("%s", outcome.attempt)
            failures.append(outcome)
        return self._explained(device, failures)

    def setups(self, device: Device) -> list[Setup]:
        is_float16 = self.request.program.options.precision == "float16"
        return (device.float16_setups if is_float16 else device.setups)(self.request.where.adapter)

    def attempt_setup(self, device: Device, setup: Setup, *, must_pay: bool = False) -> Outcome:
        """A graph that agrees only while some inner tensors are outputs is opened again with those."""
        graph = self.graph(setup)
        outcome = self._judge(device, setup, graph, must_pay)
        if isinstance(outcome, Adopted) and outcome.must_expose:
            outcome.state.close()
            setup = setup.but(f"{setup.note} with inner tensors as outputs".strip(), capture=None, rival=None)
            outcome = self._judge(device, setup, with_outputs(graph, outcome.must_expose), must_pay)
        if isinstance(outcome, Adopted) and outcome.must_expose:
            return withdraw(outcome, "its results change with the inner tensors that are read")
        return outcome

    def graph(self, setup: Setup) -> onnx.ModelProto:
        if setup.target not in self._latest_graph:
            self._latest_graph.clear()  # first, since a graph can take gigabytes
            self._latest_graph[setup.target] = translate(self.request.program, setup.target)
        return self._latest_graph[setup.target]

    def median_ms(self, state: State, seconds: float = 0, *, fewest: int = 3) -> float:
        milliseconds = median_ms(partial(state.run, self.verifier.probes[0].inputs), seconds, fewest=fewest)
        state.reset()
        return milliseconds

    def opener(self, graph: onnx.ModelProto, setup: Setup) -> Opener:
        open_session = opener(graph, setup, self.request.where.threads)
        return lambda opened: self._with_state(open_session(opened), opened, setup)

    def _with_state(self, session: Session, graph: onnx.ModelProto, setup: Setup) -> State:
        if setup.provider != CPU_PROVIDER:
            session = with_model_types(session, graph, self.reference.inputs, self.reference.outputs)
        return with_state(session, graph)

    def _judge(self, device: Device, setup: Setup, graph: onnx.ModelProto, must_pay: bool) -> Outcome:
        verifier = self.verifier
        device_key = f"{build.description()} {self.request.where} {setup.identity()}"
        with ExitStack() as unless_adopted:
            try:
                session = opener(graph, setup, self.request.where.threads)(graph)
                unless_adopted.callback(session.close)
                if must_pay and session.placement.objection:
                    raise Unsuitable(session.placement.objection)
                state = self._with_state(session, graph, setup)
                open_graph = self.opener(graph, setup)
                verdict = verifier.judge(graph, state, open_graph, on_cpu=device.name == "cpu", device_key=device_key)
            except DeviceError as error:
                attempt = Attempt(device.name, False, str(error), detail=str(setup))
                return Declined(attempt, is_unsuitable=isinstance(error, Unsuitable))
            attempt = self._describe(device, setup, session.placement, verdict)
            if verdict.fault:
                return Declined(replace(attempt, _trace=partial(_trace, self.request, setup)))
            unless_adopted.pop_all()
        edges = zip(self.reference.outputs, map(shape_of, graph.graph.output), strict=False)
        shapes = tuple(shape[:-1] if info.dtype.kind == "c" else shape for info, shape in edges)
        return Adopted(attempt, state, setup, shapes, verdict.unproven, verdict.must_expose)

    def _describe(self, device: Device, setup: Setup, placement: Placement, verdict: Verdict) -> Attempt:
        facts = [str(setup), str(placement)]
        if verdict.stepwise:
            facts.append("checked operator by operator")
        if verdict.reordered:
            facts.append(NEAR_TIES)
        if self.request.program.options.precision == "float16":
            facts += [f"{name!r} within {error:.2g} of float32" for name, error in verdict.errors.items()]
        if self.request.program.quantization:
            facts.append(str(report_of(self.request.program)))
        elif self.request.program.options.quantize:
            facts.append("in float, since quantize is for the CPU")
        max_diff = max(verdict.errors.values(), default=0)
        return Attempt(device.name, not verdict.fault, verdict.fault, max_diff, ", ".join(filter(None, facts)))

    def _explained(self, device: Device, failures: Sequence[Declined]) -> Declined:
        """One answer for a device whose setups all failed. One that ran says more than one that did not open."""
        disagreements = [failure for failure in failures if failure.attempt.max_diff is not None]
        attempt = (disagreements[0] if disagreements else failures[-1]).attempt
        if cause := device.explain_failure(self.request.where.adapter):
            return Declined(replace(attempt, reason=str(cause)), cause.remedy)
        remedy = UPDATE_DRIVER if disagreements and device.name != "cpu" else device.remedy_for_failure()
        return Declined(attempt, remedy, is_guess=True)

    def _sped_up(self, device: Device, setup: Setup, adopted: Adopted, capture: Capture | None) -> Outcome:
        has_convolutions = any(node.op_type == "Conv" for node in self.graph(setup).graph.node)
        if setup.rival and has_convolutions and self.request.where.name == "fastest":
            rival = self.attempt_setup(device, replace(setup.rival, capture=setup.capture))
            try:
                adopted = self._faster_of(adopted, rival)
            except DeviceError as error:  # the rival may have left the whole device in a bad state
                return withdraw(adopted, str(error), device.remedy_for_failure())
        if not has_open_batch(self.reference.inputs) or not is_straight(self.graph(adopted.setup)):
            return adopted
        if capture or setup.sizes == "best fixed":
            fixed = replace(adopted.setup, capture=capture)
            sizes = BatchSizes(adopted.state, self.reference.inputs, self._batch_opener(device, fixed))
            sizes.session_for(1)
            if sizes.fixed_sizes:
                note = f"{'captured' if capture else 'opened'} for each batch size, {adopted.attempt.detail}"
                return _by_batch_size(adopted, sizes, replace(adopted.attempt, detail=note.removesuffix(", ")), fixed)
        return adopted

    def _faster_of(self, usual: Adopted, rival: Outcome) -> Adopted:
        if isinstance(rival, Declined):
            log.info("%s", rival.attempt)
            return usual
        rival_ms = self.median_ms(rival.state, _RACE_SECONDS)
        rival_wins = rival_ms < _CLEAR_GAIN * self.median_ms(usual.state, _RACE_SECONDS)
        winner, loser = (rival, usual) if rival_wins else (usual, rival)
        log.info("%s", withdraw(loser, "it agrees, but is not the faster setup").attempt)
        return winner

    def _attempt_fixed_batches(self, device: Device, must_pay: bool) -> Outcome:
        """The device never sees an open size. The CPU takes each batch that has no session of its own."""
        if not has_open_batch(self.reference.inputs) or self.reference.is_stateful:
            return _unsuitable(device, "it takes only fixed sizes; give them with shapes=")
        try:
            single = _trials_for_batch(self.request, 1).attempt(device, must_pay=must_pay)
        except (InputError, VerificationError) as error:
            return _unsuitable(device, f"it takes only fixed sizes, and a batch of 1 will not do: {error}")
        if isinstance(single, Declined):
            return single
        general = self._attempt(Cpu(), must_pay=False)
        if isinstance(general, Declined):
            return withdraw(single, f"other batch sizes need the CPU: {general.attempt.reason}", is_unsuitable=True)
        sizes = BatchSizes(general.state, self.reference.inputs, self._batch_opener(device, single.setup), math.inf)
        sizes.keep(1, single.state)
        note = f"opened for each batch size, with the CPU for rare ones, {single.attempt.detail}".removesuffix(", ")
        return _by_batch_size(general, sizes, replace(single.attempt, detail=note), single.setup)

    def _batch_opener(self, device: Device, setup: Setup) -> Callable[[int], State | None]:
        return partial(_open_batch, self.request, device, setup)


def _by_batch_size(general: Adopted, sizes: BatchSizes, attempt: Attempt, setup: Setup) -> Adopted:
    return replace(general, attempt=attempt, state=sizes.as_state(len(general.output_shapes)), setup=setup)


def _unsuitable(device: Device, reason: str) -> Declined:
    return Declined(Attempt(device.name, False, reason), is_unsuitable=True)


def _trace(request: Request, setup: Setup) -> Divergence | None:
    """The trials start afresh, so that an `Attempt` keeps neither a graph nor probes alive."""
    trials = Trials(request)
    graph = trials.graph(setup)
    return trials.verifier.trace(graph, trials.opener(graph, setup), on_cpu=setup.provider == CPU_PROVIDER)


def _trials_for_batch(request: Request, size: int) -> Trials:
    assert request.model
    program = program_of(request.model, options_for(request.program, size), request.program.limits)
    return Trials(replace(request, program=program, samples=()))


def _open_batch(request: Request, device: Device, setup: Setup, size: int) -> State | None:
    try:
        trials = _trials_for_batch(request, size)
        if setup.capture and not can_capture(trials.graph(setup)):
            raise Unsuitable("an output's size depends on the inputs' values")
        outcome = trials.attempt_setup(device, setup)
    except Lite2OnnxError as error:
        log.info("a batch of %d gets no session of its own: %s", size, error)
        return None
    log.info("a batch of %d on %s", size, outcome.attempt)
    return outcome.state if isinstance(outcome, Adopted) else None
