"""Deciding whether a session may be trusted. docs/verification.md states the contract."""

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TypeAlias

import onnx

from lite2onnx.errors import InputError, VerificationError
from lite2onnx.model import Array
from lite2onnx.provenance import Location
from lite2onnx.verification.agreement import Difference, compare_outputs
from lite2onnx.verification.drift import measure_drift
from lite2onnx.verification.graphs import locate, to_graph, with_inputs, with_outputs
from lite2onnx.verification.oracle import Oracle
from lite2onnx.verification.plan import make_plan
from lite2onnx.verification.probes import Sample, all_zero_outputs, find_probes
from lite2onnx.verification.seeding import cut_before
from lite2onnx.verification.sessions import Opener, Session
from lite2onnx.verification.stepwise import Diverged, OperatorCheck
from lite2onnx.verification.verdict import Divergence, Verdict

Runs: TypeAlias = Sequence[Sequence[Array]]
"""The outputs for each probe."""
Table: TypeAlias = Sequence[Sequence[Difference]]
"""For each probe, how each output compares."""


class Verifier:
    """It holds a model's probes and its plan, and judges any number of sessions by them."""

    def __init__(self, oracle: Oracle, samples: Sequence[Sample], tolerance: float) -> None:
        self.oracle = oracle
        self.tolerance = tolerance
        self.probes = find_probes(oracle, samples)
        self.plan = make_plan(oracle, self.probes, tolerance)
        self._names = [info.name for info in oracle.outputs]
        self._expected = [probe.expected for probe in self.probes]

    def judge(self, graph: onnx.ModelProto, session: Session, open_graph: Opener) -> Verdict:
        """`open_graph` opens other graphs in the way that `session` was opened."""
        results = self._run(session)
        table = self._compare(results, self._expected)
        worst = [max(difference.error for difference in output) for output in zip(*table, strict=True)]
        verdict = Verdict(
            fault=self._first_fault(table),
            errors=dict(zip(self._names, worst, strict=True)),
            unproven=tuple(self._names[position] for position in self.plan.all_zero),
        )
        if session.warm_up_runs and not self.plan.outputs_vary:
            return replace(verdict, fault="the outputs vary too little to tell a replayed result from a stale one")

        locations = self._locations_to_check(graph, table)
        if not locations:
            if verdict.fault and self.oracle.rounds:
                return self.by_outputs(session, verdict)
            return verdict
        found, expected = self._check_operators(graph, locations, open_graph)
        verdict = replace(verdict, fault=found.fault, divergence=found.divergence, stepwise=True)
        if verdict.fault:
            return verdict
        if self._first_fault(self._compare(results, expected)):
            names = tuple(location.name for location in locations.values())
            verdict = replace(verdict, must_expose=names)
        if verdict.unproven:
            return self._check_seeded(graph, open_graph, verdict)
        return verdict

    def trace(self, graph: onnx.ModelProto, open_graph: Opener) -> Divergence | None:
        """The first operator that differs, if the graph says where its tensors are."""
        locations = locate(graph, self.oracle.entry)
        if not locations:
            return None
        verdict, _ = self._check_operators(graph, locations, open_graph)
        return verdict.divergence

    def by_outputs(self, session: Session, verdict: Verdict) -> Verdict:
        """Judge end to end, allowing for how far the model itself amplifies rounding."""
        drift = measure_drift(self.oracle, self.probes) if self.oracle.rounds else []
        fault = self._first_fault(self._compare(self._run(session), self._expected, drift))
        return replace(verdict, fault=fault, drift=dict(zip(self._names, drift, strict=False)))

    def _locations_to_check(self, graph: onnx.ModelProto, table: Table) -> dict[int, Location]:
        """Empty if the outputs alone settle it."""
        locations = locate(graph, self.oracle.entry)
        if self.oracle.rounds:
            return locations
        if self._first_fault(table):
            return {index: location for index, location in locations.items() if index in self.plan.decisive}
        outputs = zip(*table, strict=True)
        are_conclusive = all(any(difference.is_conclusive for difference in output) for output in outputs)
        if are_conclusive and self.plan.outputs_vary:
            return {}
        return locations

    def _run(self, session: Session) -> Runs:
        for _ in range(session.warm_up_runs):
            session.run(self.probes[-1].inputs)
        session.reset()
        results = [session.run(probe.inputs) for probe in self.probes]
        session.reset()
        return results

    def _compare(self, actual: Runs, expected: Runs, drift: Sequence[float] = ()) -> Table:
        runs = zip(actual, expected, strict=True)
        return [compare_outputs(found, wanted, self.oracle.outputs, self.tolerance, drift) for found, wanted in runs]

    def _first_fault(self, table: Table) -> str:
        for row in table:
            for name, difference in zip(self._names, row, strict=True):
                if difference.fault:
                    return f"output {name!r} {difference.fault}"
        return ""

    def _check_operators(
        self, graph: onnx.ModelProto, locations: Mapping[int, Location], open_graph: Opener
    ) -> tuple[Verdict, Runs]:
        """Also returns the outputs that the reference reaches from the session's intermediate tensors."""
        exposed = with_outputs(graph, (location.name for location in locations.values()))
        reached = []
        self.oracle.reset()
        with closing(open_graph(exposed)) as session:
            for probe in self.probes:
                outputs = session.run(probe.inputs)
                values = dict(zip(session.result_names, outputs, strict=True))
                check = OperatorCheck(self.oracle, probe.inputs, locations, values, self.tolerance)
                try:
                    reached.append(self.oracle.run(probe.inputs, observe=check))
                except Diverged as stop:
                    return Verdict(str(stop.divergence), divergence=stop.divergence), []
                except InputError as error:
                    return Verdict(f"its intermediate tensors are not valid ones: {error}"), []
                if fault := self._first_fault(self._compare([outputs], reached[-1:])):
                    return Verdict(fault), []
        return Verdict(), reached

    def _check_seeded(self, graph: onnx.ModelProto, open_graph: Opener, verdict: Verdict) -> Verdict:
        """Check the outputs that are all zeros from the last tensors before them that are not."""
        options = self.oracle.options
        if self.oracle.is_stateful or options.batch or options.layout != "nhwc" or options.dequantize:
            return verdict
        locations = locate(graph, self.oracle.entry)
        entry = cut_before(self.oracle, self.probes[0], self.plan.all_zero, _distinct(locations))
        if entry is None:
            return verdict
        try:
            probes = find_probes(Oracle(self.oracle.program.with_entry(entry)))
        except VerificationError:
            return verdict

        own = len(self.oracle.inputs)
        feeds = [
            {
                locations[index].name: to_graph(value, locations[index], entry.graph.tensors[index])
                for index, value in zip(entry.graph.inputs[own:], probe.inputs[own:], strict=True)
            }
            for probe in probes
        ]
        with closing(open_graph(with_inputs(graph, feeds[0]))) as session:
            for probe, feed in zip(probes, feeds, strict=True):
                outputs = session.run([*probe.inputs[:own], *feed.values()])
                (row,) = self._compare([outputs], [probe.expected])
                for position in self.plan.all_zero:
                    if fault := row[position].fault:
                        name = self._names[position]
                        return replace(verdict, fault=f"with seeded values before it, output {name!r} {fault}")
        still_zero = [position for position in all_zero_outputs(probes) if position in self.plan.all_zero]
        return replace(verdict, unproven=tuple(self._names[position] for position in still_zero))


def _distinct(locations: Mapping[int, Location]) -> set[int]:
    """Tensors that are the whole of an ONNX value, and share it with no other."""
    uses = Counter(location.name for location in locations.values())
    return {index for index, location in locations.items() if uses[location.name] == 1 and not location.channels}
