"""Deciding whether a session or a file may be trusted. docs/verification.md states the contract."""

from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cached_property

import onnx

from lite2onnx.errors import DeviceError
from lite2onnx.verification import plan, saved
from lite2onnx.verification.baseline import Baseline
from lite2onnx.verification.checks import drift, named
from lite2onnx.verification.checks.bounds import Bounds
from lite2onnx.verification.checks.evidence import Evidence, run_probes
from lite2onnx.verification.checks.inspection import Inspector
from lite2onnx.verification.checks.stepwise import Disagreement
from lite2onnx.verification.checks.ties import reordered_outputs
from lite2onnx.verification.graphs import casts_to_float16, digest_of
from lite2onnx.verification.probes import Probe, Sample, bound_samples, find_probes
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx.verification.sessions import Opener, State
from lite2onnx.verification.verdict import Divergence, Verdict


class Verifier:
    """Finds a model's probes once, and judges any number of graphs on them.

    Each method's `open_graph` opens a graph on the device under test, and `on_cpu` says that this is ONNX Runtime's
    CPU provider, whose rounding is known.
    """

    def __init__(
        self, reference: ReferenceModel, samples: Sequence[Sample], tolerance: float, cache: saved.Store | None = None
    ) -> None:
        self.reference = reference
        self._tolerance = tolerance
        self._samples = bound_samples(reference, samples)
        # No key could cover what a user's code does, and strings could be stored only by pickling.
        has_strings = any(info.dtype.hasobject for info in (*reference.inputs, *reference.outputs))
        self._cache = None if reference.has_user_kernels or has_strings else cache
        self._baseline = self._find_baseline(at_least_two=False)

    @property
    def probes(self) -> Sequence[Probe]:
        return self._baseline.probes

    def judge(
        self, graph: onnx.ModelProto, session: State, open_graph: Opener, *, on_cpu: bool, device_key: str = ""
    ) -> Verdict:
        """Judge `session`, which is `graph` opened. `device_key` names all of the device that could change results."""
        evidence = self._gather(session, self._inspector(graph, open_graph, on_cpu))
        checks = list(plan.for_session(evidence))
        if self._cache is None or not device_key or not _is_stepwise(checks) or evidence.baseline.all_zero:
            return _verdict(evidence, checks)

        arrays = [array for probe in evidence.probes for array in probe.inputs]
        arrays += [array for run in evidence.results for array in run[: len(self.reference.outputs)]]
        parts = digest_of(graph), device_key, on_cpu, evidence.replays, self._tolerance
        key = saved.key_of("results", *parts, arrays=arrays)
        if self._cache.read(key) is not None:  # these very results were traced through this graph before
            verdict = _verdict(evidence, [])
            return replace(verdict, stepwise=True, reordered=reordered_outputs(evidence, verdict.errors))
        verdict = _verdict(evidence, checks)
        if not verdict.fault and not verdict.must_expose:
            self._cache.write(key, {})
        return verdict

    def judge_file(
        self, graph: onnx.ModelProto, open_graph: Opener, open_as_written: Opener, *, on_cpu: bool
    ) -> Verdict:
        """Judge a graph that will be used as it is. `open_as_written` opens it on the CPU, with no optimization."""
        with closing(open_graph(graph)) as session:
            evidence = self._gather(session, self._inspector(graph, open_graph, on_cpu))
        as_written = self._inspector(graph, open_as_written, on_cpu=True)
        verdict = _verdict(evidence, list(plan.for_file(evidence, as_written)))
        if verdict.fault and not verdict.divergence:
            with suppress(DeviceError):  # a runtime may refuse the graph with all its tensors as outputs
                if found := self.trace(graph, open_graph, on_cpu=on_cpu):
                    return replace(verdict, fault=str(found), divergence=found)
        return verdict

    def trace(self, graph: onnx.ModelProto, open_graph: Opener, *, on_cpu: bool = False) -> Divergence | None:
        """The first operator that differs, if the graph says where its tensors are."""
        inspector = self._inspector(graph, open_graph, on_cpu)
        try:
            if inspector.locations:
                inspector.follow(self._within_range(self.probes, graph), inspector.locations)
        except Disagreement as found:
            return found.divergence
        return None

    def _inspector(self, graph: onnx.ModelProto, open_graph: Opener, on_cpu: bool) -> Inspector:
        return Inspector(self.reference, graph, open_graph, Bounds(self.reference, self._tolerance, on_cpu=on_cpu))

    def _gather(self, session: State, inspector: Inspector) -> Evidence:
        replays = session.warm_up_runs > 0
        baseline = self._baseline_for_replay if replays else self._baseline
        probes = self._within_range(baseline.probes, inspector.graph)
        return Evidence(baseline, inspector, probes, run_probes(session, probes), replays)

    def _within_range(self, probes: Sequence[Probe], graph: onnx.ModelProto) -> Sequence[Probe]:
        """A graph in float16 is not held to a guessed scale that float16 cannot reach."""
        if not any(probe.is_extra for probe in probes) or not casts_to_float16(graph):
            return probes
        return [probe for probe in probes if not (probe.is_extra and drift.overflows_float16(self.reference, probe))]

    def _find_baseline(self, *, at_least_two: bool) -> Baseline:
        key = saved.probes_key(self.reference, self._samples, at_least_two) if self._cache else ""
        probes = saved.read_probes(self._cache, key, self.reference) if self._cache else []
        if not probes:
            probes = find_probes(self.reference, self._samples, at_least_two=at_least_two)
            if self._cache:
                saved.write_probes(self._cache, key, probes)
        return Baseline(self.reference, probes, self._tolerance)

    @cached_property
    def _baseline_for_replay(self) -> Baseline:
        """It takes two probes to tell a replayed result from a stale one."""
        return self._baseline if len(self.probes) > 1 else self._find_baseline(at_least_two=True)


def _verdict(evidence: Evidence, checks: Sequence[plan.Check]) -> Verdict:
    """Run the checks in order, up to the first that finds a fault."""
    # An absolute error at a guessed scale says little, so it counts only if nothing else shows a fault.
    usual = evidence.only([not probe.is_extra for probe in evidence.probes]).end_to_end
    counted = evidence.end_to_end if evidence.end_to_end.fault and not usual.fault else usual
    outputs = evidence.baseline.reference.outputs
    unproven = tuple(outputs[position].name for position in evidence.baseline.all_zero)
    verdict = Verdict(errors=counted.errors, unproven=unproven, stepwise=_is_stepwise(checks))
    for check in checks:
        try:
            verdict = check(evidence, verdict)
        except Disagreement as found:
            verdict = replace(verdict, fault=str(found), divergence=found.divergence)
        if verdict.fault:
            return verdict
    return replace(verdict, reordered=reordered_outputs(evidence, verdict.errors)) if verdict.stepwise else verdict


def _is_stepwise(checks: Sequence[plan.Check]) -> bool:
    return named.each_operator in checks or named.float_stretches in checks
