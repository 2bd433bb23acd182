"""`verify`: checking an ONNX model, ours or another tool's, against the TFLite model that it came from."""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Unpack

import numpy as np
import onnx

from lite2onnx.backends import devices
from lite2onnx.backends.cpu import AS_WRITTEN
from lite2onnx.backends.device import Adapter, DeviceOptions
from lite2onnx.backends.session import feed_names, shape_of
from lite2onnx.backends.sessions import opener
from lite2onnx.conversion import translate
from lite2onnx.errors import DeviceError, InvalidModelError
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.options import InterfaceOptions, Options
from lite2onnx.program import load
from lite2onnx.reader import Source, read_bytes
from lite2onnx.targets import PLAIN
from lite2onnx.verification.agreement import TOLERANCE, checked_tolerance, compare
from lite2onnx.verification.arguments import fits
from lite2onnx.verification.graphs import copy_of, provenance_of
from lite2onnx.verification.oracle import Oracle
from lite2onnx.verification.probes import Sample, as_samples
from lite2onnx.verification.sessions import Opener
from lite2onnx.verification.verdict import Divergence, Verdict
from lite2onnx.verification.verifier import Verifier


@dataclass(frozen=True)
class Report:
    ok: bool
    device: str
    errors: Mapping[str, float] = field(default_factory=dict)
    """Each output's largest difference from the reference's, end to end. Quantized outputs count in steps."""
    reason: str = ""
    """Why it is not ok."""
    divergence: Divergence | None = None
    """The first operator that differs, in a graph that lite2onnx made."""
    stepwise: bool = False
    """Whether it was judged operator by operator. Then `errors` may be large and the graph still right."""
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
    tolerance: float = TOLERANCE,
    samples: Iterable[Sample] = (),
    limits: Limits = DEFAULT_LIMITS,
    **options: Unpack[InterfaceOptions],
) -> Report:
    """Run `onnx_model`, or a fresh conversion, on `device` and compare it with the NumPy reference.

    A model that lite2onnx made remembers its options. For another tool's, give those that describe it.
    """
    where = DeviceOptions.checked(device, adapter)
    devices.named(device)
    graph = None if onnx_model is None else load_onnx(onnx_model)
    origin = graph and provenance_of(graph)
    checked = Options.checked((vars(origin.options) if origin else {}) | dict(options))
    program = load(source, checked, limits)
    if graph is None:
        graph = translate(program, PLAIN)
    oracle, is_ours = Oracle(program), provenance_of(graph) is not None
    if not is_ours:
        graph = _in_model_order(graph, oracle)
    if fault := _interface_fault(graph, oracle):
        return Report(False, device, reason=fault)
    setup = devices.plain_setup(where)
    verifier = Verifier(oracle, as_samples(samples), checked_tolerance(tolerance))
    open_graph, open_as_written = (
        opener(graph, how, where.threads, len(oracle.outputs), has_state=is_ours) for how in (setup, AS_WRITTEN)
    )
    try:
        verdict = _judge(verifier, graph, open_graph)
        # Fused integer kernels ignore some of what the graph says, such as the axis of its scales. Others will not.
        if oracle.rounds and not verdict.fault and (divergence := verifier.trace(graph, open_as_written)):
            verdict = replace(verdict, fault=str(divergence), divergence=divergence)
    except DeviceError as error:
        return Report(False, device, reason=str(error))
    fault = verdict.fault
    if fault and origin and origin.source_sha256 != program.entry.model.sha256:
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
        _distance_from_quantized(verifier) if checked.dequantize else {},
    )


def _judge(verifier: Verifier, graph: onnx.ModelProto, open_graph: Opener) -> Verdict:
    verdict = verifier.judge(graph, open_graph(graph), open_graph)
    if verdict.fault:
        divergence = verdict.divergence or verifier.trace(graph, open_graph)
        return replace(verdict, fault=str(divergence or verdict.fault), divergence=divergence)
    if verdict.must_expose:
        verdict = verifier.by_outputs(open_graph(graph), verdict)
        fault = verdict.fault and f"each operator agrees, but once optimized as a whole, {verdict.fault}"
        return replace(verdict, fault=fault)
    if not verdict.stepwise and len(verdict.unproven) == len(verdict.errors) > 0 and provenance_of(graph) is None:
        return replace(verdict, fault="every input tried gave only zeros or NaN; pass samples of your own")
    return verdict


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


def _in_model_order(graph: onnx.ModelProto, oracle: Oracle) -> onnx.ModelProto:
    """Other tools may sort inputs and outputs. Names that match the signature's or the tensors' say which is which."""
    copy, model = copy_of(graph), oracle.entry.graph
    sides = (copy.graph.input, oracle.inputs, model.inputs), (copy.graph.output, oracle.outputs, model.outputs)
    for values, infos, indices in sides:
        for names in ([info.name for info in infos], [model.tensors[index].name for index in indices]):
            if len(set(names)) == len(names) and set(names) <= {value.name for value in values}:
                values.sort(
                    key=lambda value, names=names: names.index(value.name) if value.name in names else len(names)
                )
                break
    return copy


def _interface_fault(graph: onnx.ModelProto, oracle: Oracle) -> str:
    names = feed_names(graph)
    if len(names) != len(oracle.inputs):
        return f"it takes {len(names)} inputs, and the TFLite model {len(oracle.inputs)}"
    for value, info in zip((value for value in graph.graph.input if value.name in names), oracle.inputs, strict=True):
        shape = shape_of(value)
        if shape and not fits(info.shape, shape):
            hint = "give layout or shapes to describe it"
            return f"its input {value.name!r} has the shape {list(shape)}, for {info}; {hint}"
    return ""


def _distance_from_quantized(verifier: Verifier) -> dict[str, float]:
    floating = verifier.oracle
    quantized = Oracle(replace(floating.program, options=replace(floating.options, dequantize=False)))
    runs = [(quantized.run(probe.inputs), probe.expected) for probe in verifier.probes]
    return {
        info.name: max(compare(exact[k], rounded[k], 0).error for rounded, exact in runs)
        for k, info in enumerate(floating.outputs)
    }
