"""Deciding whether a session may be trusted. docs/verification.md states the contract."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import onnx

from lite2onnx.model import Array
from lite2onnx.verification import saved
from lite2onnx.verification.checks import drift
from lite2onnx.verification.checks.bounds import Bounds
from lite2onnx.verification.checks.inspection import Inspector
from lite2onnx.verification.checks.stepwise import Disagreement
from lite2onnx.verification.graphs import casts_to_float16, digest_of, with_outputs
from lite2onnx.verification.outputs import Comparison, by_output, compare_outputs, first_fault, largest_errors
from lite2onnx.verification.plan import Plan, make_plan
from lite2onnx.verification.probes import Probe, Sample, bound_samples, find_probes
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx.verification.sessions import Opener, State
from lite2onnx.verification.verdict import Divergence, Verdict

Runs: TypeAlias = Sequence[Sequence[Array]]
"""The outputs for each probe."""


class Verifier:
    """It plans a model's checks once, and judges any number of sessions by that plan.

    Each method's `open_graph` opens a graph on the device under test, and `on_cpu` says that this is ONNX Runtime's
    CPU provider, whose rounding is known.
    """

    def __init__(
        self, reference: ReferenceModel, samples: Sequence[Sample], tolerance: float, cache: saved.Store | None = None
    ) -> None:
        self.reference = reference
        self.tolerance = tolerance
        self._samples = bound_samples(reference, samples)
        self._cache = None if reference.has_user_kernels else cache  # no key could cover what their code does
        self._names = [info.name for info in reference.outputs]
        self.plan = self._make_plan(at_least_two=False)

    @property
    def probes(self) -> Sequence[Probe]:
        return self.plan.probes

    def judge(
        self,
        graph: onnx.ModelProto,
        session: State,
        open_graph: Opener,
        *,
        on_cpu: bool = False,
        device_key: str = "",
    ) -> Verdict:
        """Run `session`, which is `graph` opened. `device_key` names all of the device that could change results."""
        plan = self._plan_for_replay if session.warm_up_runs else self.plan
        probes = self._within_range(plan.probes, graph)
        results = _run(session, probes)
        comparisons = self._compare(results, [probe.expected for probe in probes])
        verdict = Verdict(
            fault=first_fault(comparisons),
            errors=self._errors(probes, comparisons),
            unproven=tuple(self._names[position] for position in plan.all_zero),
        )
        if session.warm_up_runs and not (plan.outputs_vary or _are_recomputed(results)):
            return replace(verdict, fault="the outputs vary too little to tell a replayed result from a stale one")

        are_conclusive = all(any(difference.is_conclusive for difference in y) for y in by_output(comparisons))
        if not verdict.fault and not are_conclusive:
            plan = replace(plan, checks_operators=True)
        if not verdict.fault and not plan.checks_operators:
            return verdict
        plan = replace(plan, probes=probes)
        inspector = self._inspector(graph, open_graph, on_cpu)
        if not inspector.locations:
            return self._judge_by_outputs(plan, results, verdict)
        if self._cache is None or not device_key or plan.all_zero:
            return self._judge_by_operators(plan, results, inspector, verdict)

        # These very results were traced through the graph before, if the key is there.
        arrays = [array for probe in probes for array in probe.inputs]
        arrays += [array for run in results for array in run[: len(self._names)]]
        key = saved.key_of("results", digest_of(graph), device_key, on_cpu, self.tolerance, arrays=arrays)
        if self._cache.read(key) is not None:
            return replace(verdict, fault="", stepwise=True)
        verdict = self._judge_by_operators(plan, results, inspector, verdict)
        if not verdict.fault and not verdict.must_expose:
            self._cache.write(key, {})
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

    def audit(self, graph: onnx.ModelProto, open_as_written: Opener, verdict: Verdict) -> Verdict:
        """Check the graph itself, down to single weights, on the CPU and with no optimization."""
        inspector = self._inspector(graph, open_as_written, on_cpu=True)
        try:
            if inspector.locations:
                inspector.isolate(self._within_range(self.probes, graph))
        except Disagreement as found:
            return replace(verdict, fault=str(found), divergence=found.divergence)
        return verdict

    def judge_unexposed(self, graph: onnx.ModelProto, session: State, open_graph: Opener, verdict: Verdict) -> Verdict:
        """For a graph that must be used as it is, though it passed only with `verdict.must_expose` as outputs.

        Optimized as a whole, it may round some ties the other way. It may not differ by more than that explains.
        """
        probes = self._within_range(self.probes, graph)
        results = _run(session, probes)
        with closing(open_graph(with_outputs(graph, verdict.must_expose))) as exposed:
            verified = [run[: len(self._names)] for run in _run(exposed, probes)]
        expected = [probe.expected for probe in probes]
        moved = drift.with_other_roundings(self.reference, probes) if self.reference.rounds else expected
        allowed = drift.allowed_drift(self.reference, probes, moved)
        fault = first_fault(self._compare(results, verified, allowed))
        for position, name in enumerate(self._names if self.reference.rounds else ()):
            usual = 3 * drift.count_differing(moved, expected, position) + 10
            if drift.count_differing(results, verified, position) > usual:
                fault = fault or f"output {name!r} is off in too many of its elements for rounding"
        if fault:
            return replace(verdict, fault=f"each operator agrees, but once optimized as a whole, {fault}")
        return replace(verdict, drift=dict(zip(self._names, allowed, strict=True)))

    def _make_plan(self, *, at_least_two: bool) -> Plan:
        key = saved.probes_key(self.reference, self._samples, at_least_two) if self._cache else ""
        probes = saved.read_probes(self._cache, key, self.reference) if self._cache else []
        if not probes:
            probes = find_probes(self.reference, self._samples, at_least_two=at_least_two)
            if self._cache:
                saved.write_probes(self._cache, key, probes)
        return make_plan(self.reference, probes, self.tolerance)

    @cached_property
    def _plan_for_replay(self) -> Plan:
        """It takes two probes to tell a replayed result from a stale one."""
        return self.plan if len(self.probes) > 1 else self._make_plan(at_least_two=True)

    def _inspector(self, graph: onnx.ModelProto, open_graph: Opener, on_cpu: bool) -> Inspector:
        return Inspector(self.reference, graph, open_graph, Bounds(self.reference, self.tolerance, on_cpu=on_cpu))

    def _within_range(self, probes: Sequence[Probe], graph: onnx.ModelProto) -> list[Probe]:
        """A graph in float16 is not held to a guessed scale that float16 cannot reach."""
        if not any(probe.is_extra for probe in probes) or not casts_to_float16(graph):
            return list(probes)
        return [probe for probe in probes if not (probe.is_extra and drift.overflows_float16(self.reference, probe))]

    def _compare(self, actual: Runs, expected: Runs, allowed: Sequence[float] = ()) -> list[Comparison]:
        runs = zip(actual, expected, strict=True)
        return [compare_outputs(self.reference, found, wanted, self.tolerance, allowed) for found, wanted in runs]

    def _errors(self, probes: Sequence[Probe], comparisons: Sequence[Comparison]) -> dict[str, float]:
        """An absolute error at a guessed scale says little, so it counts only if nothing else shows a fault."""
        usual = [comparison for probe, comparison in zip(probes, comparisons, strict=True) if not probe.is_extra]
        counted = comparisons if first_fault(comparisons) and not first_fault(usual) else usual
        return dict(zip(self._names, largest_errors(counted), strict=True))

    def _without_unstable(self, plan: Plan, results: Runs) -> tuple[list[Probe], Runs]:
        """Far from its own scale, a model may amplify rounding so much that no two runtimes agree on its outputs."""
        probes = []
        kept = []
        for probe, outputs in zip(plan.probes, results, strict=True):
            is_suspect = (
                probe.is_extra and compare_outputs(self.reference, outputs, probe.expected, self.tolerance).fault
            )
            if not (is_suspect and drift.amplifies(self.reference, probe, self.tolerance)):
                probes.append(probe)
                kept.append(outputs)
        return probes, kept

    def _judge_by_outputs(self, plan: Plan, results: Runs, verdict: Verdict) -> Verdict:
        """For a graph that does not say where its tensors are."""
        if not verdict.fault:
            return verdict
        probes, results = self._without_unstable(plan, results)
        allowed = []
        if self.reference.rounds:
            allowed = drift.allowed_drift(self.reference, probes, drift.with_other_roundings(self.reference, probes))
        fault = first_fault(self._compare(results, [probe.expected for probe in probes], allowed))
        return replace(verdict, fault=fault, drift=dict(zip(self._names, allowed, strict=False)))

    def _judge_by_operators(self, plan: Plan, results: Runs, inspector: Inspector, verdict: Verdict) -> Verdict:
        probes = plan.probes
        fault = verdict.fault
        if fault and plan.bounds_floats:
            probes, results = self._without_unstable(plan, results)
            fault = first_fault(self._compare(results, [probe.expected for probe in probes]))
        checkpoints = {index: at for index, at in inspector.locations.items() if index in plan.checkpoints}
        if fault and plan.bounds_floats and not checkpoints:
            return replace(verdict, fault=fault)

        verdict = replace(verdict, fault="", stepwise=True)
        exposed = inspector.locations
        reached: Runs = []
        try:
            if plan.checks_operators or len(probes) < len(plan.probes):
                reached = inspector.follow(plan.probes, exposed)
            if fault and plan.bounds_floats:
                exposed = checkpoints
                reached = inspector.follow(probes, exposed)
            if fault and not self._are_the_same(probes, results, reached):
                verdict = replace(verdict, must_expose=tuple(location.name for location in exposed.values()))
            if plan.all_zero:
                still_zero = inspector.seed_before(probes[0], plan.all_zero)
                verdict = replace(verdict, unproven=tuple(self._names[position] for position in still_zero))
        except Disagreement as found:
            return replace(verdict, fault=str(found), divergence=found.divergence)
        return verdict

    def _are_the_same(self, probes: Sequence[Probe], results: Runs, reached: Runs) -> bool:
        """Whether a session computes what its instrumented copy does, which a runtime may optimize differently."""
        if self.reference.options.precision == "float32":
            return not first_fault(self._compare(results, reached))
        # Each rounds in other places, so they can only be about as far from each other as from float32.
        distances = largest_errors(self._compare(reached, [probe.expected for probe in probes]))
        allowed = [4 * distance if np.isfinite(distance) else 0 for distance in distances]
        return not first_fault(self._compare(results, reached, allowed))


def _are_recomputed(results: Runs) -> bool:
    """An output that a replay leaves stale keeps its very bits, so a change far below the tolerance clears it."""
    outputs = zip(*results, strict=True)
    return all(len({array.tobytes() for array in arrays}) > 1 for arrays in outputs)


def _run(session: State, probes: Sequence[Probe]) -> Runs:
    for _ in range(session.warm_up_runs):
        session.run(probes[-1].inputs)
    session.reset()
    results = [session.run(probe.inputs) for probe in probes]
    session.reset()
    return results
