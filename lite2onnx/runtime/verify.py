"""`verify`: checking an ONNX model, ours or another tool's, against the TFLite model that it came from."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from functools import partial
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
from lite2onnx.conversion import quantized_for, quantizer, translate
from lite2onnx.conversion.quantizer import QuantizationReport
from lite2onnx.errors import DeviceError, InputError, InvalidModelError
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.options import InterfaceOptions, Options
from lite2onnx.program import Program, load
from lite2onnx.reader import Source, read_bytes
from lite2onnx.targets import TargetName
from lite2onnx.translate.open_sizes import warn_if_rigid
from lite2onnx.verification.agreement import TOLERANCE, checked_tolerance
from lite2onnx.verification.graphs import provenance_of
from lite2onnx.verification.matching import input_names, interface_fault, sort_edges, with_state
from lite2onnx.verification.outputs import compare_runs
from lite2onnx.verification.probes import Sample, as_samples
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx.verification.sessions import Opener, Session
from lite2onnx.verification.verdict import Divergence
from lite2onnx.verification.verifier import Verifier


@dataclass(frozen=True)
class Report:
    __module__ = "lite2onnx"
    ok: bool
    device: str
    errors: Mapping[str, float] = field(default_factory=dict)
    """Each output's largest difference from the reference's, end to end. Quantized outputs count in steps."""
    reason: str = ""
    """The fault, if one was found."""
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
    reordered: tuple[str, ...] = ()
    """Outputs in which near ties changed places, as in a detector's list. Their `errors` compare different entries."""
    quantization: QuantizationReport | None = None
    """With `quantize=True`, what runs on integers, and how far that moves each output."""

    @property
    def max_diff(self) -> float:
        return max(self.errors.values(), default=0.0 if self.ok else np.inf)

    def __bool__(self) -> bool:
        return self.ok

    def __str__(self) -> str:
        if not self.ok:
            return f"differs: {self.reason}"
        if self.reordered:
            return f"agrees on {self.device}; near ties changed places in {', '.join(map(repr, self.reordered))}"
        caveat = f", where the model's own rounding allows {max(self.drift.values()):.2g}" if self.drift else ""
        if self.quantization:
            caveat += f"; {self.quantization}"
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

    `device` may also be "gpu", or another runtime: "opencv", "openvino" or "tract". A model that lite2onnx made
    remembers its options. For another tool's, give those that describe it.
    """
    where = checked_device(device, adapter)
    given = as_samples(samples)
    program, graph = load_both(source, onnx_model, device, target, options, limits, lambda _: given)
    return verify_loaded(program, graph, where, given, tolerance)


def checked_device(device: str, adapter: Adapter) -> DeviceOptions:
    where = DeviceOptions.checked(device, adapter)
    if device not in (others := ("gpu", *RUNTIMES)):
        devices.named(device, others)
    return where


def load_both(
    source: Source,
    onnx_model: onnx.ModelProto | Source | None,
    device: str,
    target: TargetName | None,
    options: Mapping[str, object],
    limits: Limits,
    samples_of: Callable[[Program], Sequence[Sample]],
) -> tuple[Program, onnx.ModelProto]:
    """The model and a graph of our own to check: the one that is given, with its options, or a fresh conversion."""
    if onnx_model is None:
        program = load(source, Options.checked(options), limits)
        usual = "portable" if device in RUNTIMES else "cpu" if program.options.precision == "int8" else "plain"
        chosen = targets.named(target or usual)
        samples = samples_of(program) if program.options.quantize else ()
        return program, translate(quantized_for(chosen, program, samples), chosen)
    if target is not None:
        raise InputError("target chooses a fresh conversion, so it cannot be given with an ONNX model")
    graph = deepcopy(onnx_model) if isinstance(onnx_model, onnx.ModelProto) else load_onnx(onnx_model)
    origin = provenance_of(graph)
    remembered = origin.options.changed() if origin else {}
    program = load(source, Options.checked({**remembered, **options}), limits)
    warn_if_rigid(program)
    return program, graph


def verify_loaded(
    program: Program, graph: onnx.ModelProto, where: DeviceOptions, samples: Sequence[Sample], tolerance: float
) -> Report:
    """`verify`, for a caller that has read the model already. No other thread may use `graph` meanwhile."""
    tolerance = checked_tolerance(tolerance)
    if where.name == "gpu":
        return _on_first_gpu(partial(verify_loaded, program, graph, samples=samples, tolerance=tolerance), where)
    origin = provenance_of(graph)
    record = origin.quantization if origin else ""
    if program.options.quantize != bool(record):
        raise InputError(f"the ONNX model was {'made' if record else 'not made'} with lite2onnx's quantize=True")
    if origin is None or not record:
        return _verify_graph(program, graph, where, samples, tolerance)
    if origin.source_sha256 != program.entry.model.sha256:
        return _report("it was quantized from another file", graph, where)

    on_integers = quantizer.from_record(program, record)
    report = _verify_graph(on_integers, graph, where, samples, tolerance)
    if not report.ok:
        return report
    quantization = quantizer.measured_again(program, on_integers, samples)
    return replace(report, ok=not quantization.fault, reason=quantization.fault, quantization=quantization)


def _verify_graph(
    program: Program, graph: onnx.ModelProto, where: DeviceOptions, samples: Sequence[Sample], tolerance: float
) -> Report:
    origin = provenance_of(graph)
    target = targets.of(origin)
    reference = ReferenceModel(target.prepare(program))
    if origin is None:
        sort_edges(graph, reference)
    if fault := interface_fault(graph, reference, origin.state if origin else (), target.plain_inputs):
        return _report(fault, graph, where)

    open_graph = _opener(graph, reference, where)
    verifier = Verifier(reference, samples, tolerance)
    try:
        open_as_written = _opener(graph, reference, where, AS_WRITTEN)
        verdict = verifier.judge_file(graph, open_graph, open_as_written, on_cpu=where.name == "cpu")
    except DeviceError as error:
        return _report(str(error), graph, where)
    fault = verdict.fault
    if fault and origin and origin.source_sha256 != program.entry.model.sha256:
        fault += " (it was converted from another file)"
    return replace(
        _report(fault, graph, where),
        errors=verdict.errors,
        divergence=verdict.divergence,
        stepwise=verdict.stepwise,
        unproven=verdict.unproven,
        reordered=verdict.reordered,
        drift=verdict.drift,
        quantization_errors=_distance_from_quantized(verifier) if reference.options.dequantize else {},
    )


def _on_first_gpu(verify_on: Callable[[DeviceOptions], Report], where: DeviceOptions) -> Report:
    """The report of the first GPU that agrees, or else of the first that could be tried, with each one's reason."""
    tried = []
    reasons = []
    for device in devices.gpus():
        try:
            report = verify_on(replace(where, name=device.name))
        except DeviceError as error:
            reasons.append(str(error).removeprefix("cannot use "))
            continue
        if report.ok:
            return report
        tried.append(report)
        reasons.append(f"{device.name}: {report.reason}")
    if not tried:
        raise DeviceError(f"cannot use gpu: {'; '.join(reasons)}")
    return replace(tried[0], reason="; ".join(reasons))


def _report(fault: str, graph: onnx.ModelProto, where: DeviceOptions) -> Report:
    reason = other_runtimes.with_advice(fault, graph) if where.name in RUNTIMES else fault
    return Report(not fault, where.name, reason=reason)


def _opener(
    graph: onnx.ModelProto, reference: ReferenceModel, where: DeviceOptions, setup: Setup | None = None
) -> Opener:
    """Opens a file as its users will, unless a `setup` is given."""
    open_session: Callable[[onnx.ModelProto], Session]
    if setup is None and where.name in RUNTIMES:
        open_session = other_runtimes.opener(where.name)
    else:
        setup = setup or (DEFAULT_SESSION if where.name == "cpu" else devices.plain_setup(where))
        open_session = opener(graph, setup, where.threads)
    inputs = input_names(graph, reference)
    return lambda which: with_state(open_session(which), which, inputs)


def load_onnx(source: Source) -> onnx.ModelProto:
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
    rounded = [quantized.run(probe.inputs) for probe in probes]
    return compare_runs(floating.outputs, [probe.expected for probe in probes], rounded, 0).errors
