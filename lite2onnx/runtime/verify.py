"""`verify`: checking an ONNX model, ours or another tool's, against the TFLite model that it came from."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Unpack

import numpy as np
import onnx

from lite2onnx import targets
from lite2onnx.backends import devices
from lite2onnx.backends.device import Adapter, DeviceOptions, Setup
from lite2onnx.backends.devices.cpu import AS_WRITTEN, DEFAULT_SESSION
from lite2onnx.backends.other_runtimes import RUNTIMES
from lite2onnx.backends.other_runtimes import session as other_runtimes
from lite2onnx.backends.sessions import opener
from lite2onnx.conversion import translate
from lite2onnx.errors import DeviceError, InputError, InvalidModelError
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.options import InterfaceOptions, Options
from lite2onnx.program import Program, load
from lite2onnx.reader import Source, read_bytes
from lite2onnx.targets import Target, TargetName
from lite2onnx.verification.agreement import TOLERANCE, checked_tolerance
from lite2onnx.verification.graphs import copy_of, provenance_of
from lite2onnx.verification.matching import input_names, interface_fault, sort_edges
from lite2onnx.verification.outputs import compare_outputs, largest_errors
from lite2onnx.verification.probes import Sample, as_samples
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx.verification.sessions import Opener, Session, with_state
from lite2onnx.verification.verdict import Divergence, Verdict
from lite2onnx.verification.verifier import Verifier


@dataclass(frozen=True)
class Report:
    __module__ = "lite2onnx"
    ok: bool
    device: str
    errors: Mapping[str, float] = field(default_factory=dict)
    """Each output's largest difference from the reference's, end to end. Quantized outputs count in steps."""
    reason: str = ""
    """Why it is not ok."""
    divergence: Divergence | None = None
    """The first operator that differs, in a graph that lite2onnx made."""
    stepwise: bool = False
    """Whether the outputs could not settle it, and the operators did. Then `errors` may rightly be large."""
    unproven: tuple[str, ...] = ()
    """Outputs that were only zeros or NaN on every input tried."""
    drift: Mapping[str, float] = field(default_factory=dict)
    """For a quantized graph that had to be judged by its outputs alone: the error that each was allowed."""
    quantization_errors: Mapping[str, float] = field(default_factory=dict)
    """With `dequantize=True`, each output's largest distance from the quantized model's."""

    @property
    def max_diff(self) -> float:
        return max(self.errors.values(), default=0.0 if self.ok else np.inf)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        if not self.ok:
            return f"differs: {self.reason}"
        caveat = f", where the model's own rounding allows {max(self.drift.values()):.2g}" if self.drift else ""
        return f"agrees on {self.device}, max |diff| {self.max_diff:.2g}{caveat}"


def verify(
    source: Source,
    onnx_model: onnx.ModelProto | str | os.PathLike[str] | bytes | IO[bytes] | None = None,
    *,
    device: str = "cpu",
    adapter: Adapter = None,
    target: TargetName | None = None,
    tolerance: float = TOLERANCE,
    samples: Iterable[Sample] = (),
    limits: Limits = DEFAULT_LIMITS,
    **options: Unpack[InterfaceOptions],
) -> Report:
    """Run `onnx_model`, or a fresh conversion for `target`, on `device` and compare it with the NumPy reference.

    `device` may also be another runtime: "opencv", "openvino" or "tract". A model that lite2onnx made remembers its
    options. For another tool's, give those that describe it.
    """
    where = DeviceOptions.checked(device, adapter)
    if device not in RUNTIMES:
        devices.named(device, tuple(RUNTIMES))
    if onnx_model is None:
        program = load(source, Options.checked(options), limits)
        graph = translate(program, fresh_target(target, device, program.options))
    elif target is None:
        graph = copy_of(onnx_model) if isinstance(onnx_model, onnx.ModelProto) else load_onnx(onnx_model)
        origin = provenance_of(graph)
        remembered = origin.options.changed() if origin else {}
        program = load(source, Options.checked(remembered | dict(options)), limits)
    else:
        raise InputError("target chooses a fresh conversion, so it cannot be given with an ONNX model")

    return verify_loaded(program, graph, where, as_samples(samples), tolerance)


def verify_loaded(
    program: Program, graph: onnx.ModelProto, where: DeviceOptions, samples: Sequence[Sample], tolerance: float
) -> Report:
    """`verify`, for a caller that has read the model already. No other thread may use `graph` meanwhile."""
    reference = ReferenceModel(targets.of(provenance_of(graph)).prepare(program))
    report = _File(graph, reference, where).check(samples, checked_tolerance(tolerance))
    if where.name in RUNTIMES:
        return replace(report, reason=other_runtimes.with_advice(report.reason, graph))
    return report


def fresh_target(name: TargetName | None, device: str, options: Options) -> Target:
    """The target that `verify` converts for if it is given no file."""
    usual = "portable" if device in RUNTIMES else "cpu" if options.precision == "int8" else "plain"
    return targets.named(name or usual)


class _File:
    """An ONNX model, opened as its users will open it."""

    def __init__(self, graph: onnx.ModelProto, reference: ReferenceModel, where: DeviceOptions) -> None:
        self._reference = reference
        self._where = where
        self._origin = origin = provenance_of(graph)
        self._graph = graph
        if origin is None:
            sort_edges(graph, reference)
        self._state = origin.state if origin else ()
        self._is_portable = targets.of(origin).plain_inputs

    def check(self, samples: Sequence[Sample], tolerance: float) -> Report:
        device = self._where.name
        if fault := interface_fault(self._graph, self._reference, self._state, self._is_portable):
            return Report(False, device, reason=fault)
        open_graph = self._opener(device)
        verifier = Verifier(self._reference, samples, tolerance)
        try:
            verdict = self._judge(verifier, open_graph)
        except DeviceError as error:
            return Report(False, device, reason=str(error))
        fault = verdict.fault
        if fault and self._origin and self._origin.source_sha256 != self._reference.entry.model.sha256:
            fault += " (it was converted from another file)"
        return Report(
            not fault,
            device,
            verdict.errors,
            fault,
            verdict.divergence,
            verdict.stepwise,
            verdict.unproven,
            verdict.drift,
            _distance_from_quantized(verifier) if self._reference.options.dequantize else {},
        )

    def _judge(self, verifier: Verifier, open_graph: Opener) -> Verdict:
        graph = self._graph
        on_cpu = self._where.name == "cpu"
        with closing(open_graph(graph)) as session:
            verdict = verifier.judge(graph, session, open_graph, on_cpu=on_cpu)
            if verdict.must_expose and not verdict.fault:
                verdict = verifier.judge_unexposed(graph, session, open_graph, verdict)
        if verdict.fault:
            with suppress(DeviceError):  # a runtime may refuse the graph with all its tensors as outputs
                if not verdict.divergence and (found := verifier.trace(graph, open_graph, on_cpu=on_cpu)):
                    return replace(verdict, fault=str(found), divergence=found)
            return verdict
        if self._origin is None and len(verdict.unproven) == len(verdict.errors) > 0:
            return replace(verdict, fault="every input tried gave only zeros or NaN; pass samples of your own")
        # Fused kernels ignore some of what a graph says, such as the axis of its scales. Other runtimes will not.
        return verifier.audit(graph, self._opener(AS_WRITTEN), verdict)

    def _opener(self, how: str | Setup) -> Opener:
        """For a device by its name, or one way of opening a session."""
        open_session: Callable[[onnx.ModelProto], Session]
        if isinstance(how, str) and how in RUNTIMES:
            open_session = other_runtimes.opener(how)
        else:
            if isinstance(how, str):
                how = DEFAULT_SESSION if how == "cpu" else devices.plain_setup(self._where)
            open_session = opener(self._graph, how, self._where.threads)
        inputs = input_names(self._graph, self._reference)
        return lambda graph: with_state(open_session(graph), graph, inputs)


def load_onnx(source: onnx.ModelProto | Source) -> onnx.ModelProto:
    if isinstance(source, onnx.ModelProto):
        return source
    data = read_bytes(source)
    try:
        graph = onnx.load_model_from_string(data)
        if not graph.graph.output:
            raise ValueError("it has no outputs")
        if isinstance(source, str | os.PathLike):
            onnx.load_external_data_for_model(graph, os.fspath(Path(source).parent))
    except Exception as error:  # protobuf's and onnx's errors share no narrower base
        raise InvalidModelError(f"the ONNX model cannot be read: {error}") from error
    return graph


def _distance_from_quantized(verifier: Verifier) -> dict[str, float]:
    floating = verifier.reference
    quantized = ReferenceModel(replace(floating.program, options=replace(floating.options, dequantize=False)))
    if not quantized.rounds:
        return {info.name: 0.0 for info in floating.outputs}
    probes = [probe for probe in verifier.probes if not probe.is_extra]
    comparisons = [compare_outputs(floating, probe.expected, quantized.run(probe.inputs), 0) for probe in probes]
    return dict(zip((info.name for info in floating.outputs), largest_errors(comparisons), strict=True))
