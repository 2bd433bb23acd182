"""Deciding whether a session may be trusted. docs/verification.md states the contract."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
import onnx

from lite2onnx.backends.session import Session
from lite2onnx.errors import InputError, VerificationError
from lite2onnx.model import Array, Op
from lite2onnx.provenance import Location
from lite2onnx.verification import taps as tapping
from lite2onnx.verification.agreement import FLOOR, Difference, compare
from lite2onnx.verification.oracle import Oracle
from lite2onnx.verification.probes import Probe, Sample, blank_outputs, find_probes
from lite2onnx.verification.revival import cut_where_blank
from lite2onnx.verification.stepwise import Diverged, Divergence, Follower

Opener: TypeAlias = Callable[[onnx.ModelProto], Session]

# A last-place difference in the input of one of these can change its result entirely.
_DECISIONS = frozenset(
    {"ARG_MAX", "ARG_MIN", "TOPK_V2", "UNIQUE", "WHERE", "BUCKETIZE", "SIGN", "ATAN2", "BITCAST", "CAST"}
    | {"CEIL", "FLOOR", "ROUND", "FLOOR_DIV", "FLOOR_MOD", "FAKE_QUANT"}
    | {"EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL"}
    | {"NON_MAX_SUPPRESSION_V4", "NON_MAX_SUPPRESSION_V5", "TFLite_Detection_PostProcess"}
    | {"MaxPoolingWithArgmax2D", "TransformTensorBilinear"}
)


@dataclass(frozen=True)
class Verdict:
    fault: str = ""
    """Empty if the session agrees."""
    errors: Mapping[str, float] = field(default_factory=dict)
    """The largest difference of each output from the reference's, end to end."""
    divergence: Divergence | None = None
    unproven: tuple[str, ...] = ()
    """Outputs that stayed blank whatever was tried."""
    stepwise: bool = False
    drift: Mapping[str, float] = field(default_factory=dict)
    stand_in: Session | None = None
    """Passed in place of the session, which computes something else once its inner tensors are not watched."""


class Verifier:
    def __init__(self, oracle: Oracle, samples: Sequence[Sample], tolerance: float) -> None:
        self.oracle, self.tolerance = oracle, tolerance
        self.probes = find_probes(oracle, samples)
        self._names = [info.name for info in oracle.outputs]

    def judge(self, graph: onnx.ModelProto, session: Session, open_graph: Opener) -> Verdict:
        """`open_graph` opens other graphs in the way that `session` was opened."""
        results = self._results(session)
        table = [self._compare(outputs, probe.expected) for outputs, probe in zip(results, self.probes, strict=True)]
        errors = {name: max(row[k].error for row in table) for k, name in enumerate(self._names)}
        verdict = Verdict(self._first_fault(table), errors, unproven=self._blank_names(self.probes))
        if session.warm_up_runs and not self._outputs_move:
            return replace(verdict, fault="the outputs vary too little to tell a replayed result from a stale one")
        taps = self._taps_to_follow(graph, table)
        if not taps:
            may_have_drifted = verdict.fault and self.oracle.rounds
            return self.by_outputs(session, verdict) if may_have_drifted else verdict
        verdict = self._follow(graph, taps, open_graph, verdict, results)
        return verdict if verdict.fault or not verdict.unproven else self._revive(graph, open_graph, verdict)

    def trace(self, graph: onnx.ModelProto, open_graph: Opener) -> Divergence | None:
        taps = self._taps(graph)
        return self._follow(graph, taps, open_graph, Verdict(), None).divergence if taps else None

    def by_outputs(self, session: Session, verdict: Verdict) -> Verdict:
        """Judge end to end, allowing for how far the model itself amplifies rounding."""
        runs = zip(self._results(session), self.probes, strict=True)
        slack = self._drift if self.oracle.rounds else ()
        fault = self._first_fault([self._compare(outputs, probe.expected, slack) for outputs, probe in runs])
        return replace(verdict, fault=fault, drift=dict(zip(self._names, slack, strict=False)))

    def _taps(self, graph: onnx.ModelProto) -> dict[int, Location]:
        origin, entry = tapping.provenance_of(graph), self.oracle.entry
        if origin is None or origin.source_sha256 != entry.model.sha256:
            return {}
        return tapping.present(graph, origin.locations, len(entry.graph.tensors))

    def _taps_to_follow(self, graph: onnx.ModelProto, table: Sequence[Sequence[Difference]]) -> dict[int, Location]:
        """None if the outputs alone settle it."""
        taps = self._taps(graph)
        if self.oracle.rounds:
            return taps
        if self._first_fault(table):
            deciding = {i for op in self.oracle.entry.graph.ops if op.name in _DECISIONS for i in op.operands}
            return {index: tap for index, tap in taps.items() if index in deciding}
        are_telling = all(any(difference.is_telling for difference in column) for column in zip(*table, strict=True))
        return {} if are_telling and self._outputs_move else taps

    def _results(self, session: Session) -> list[list[Array]]:
        for _ in range(session.warm_up_runs):
            session.run(self.probes[-1].inputs)
        session.reset()
        results = [session.run(probe.inputs) for probe in self.probes]
        session.reset()
        return results

    def _compare(
        self, actual: Sequence[Array], expected: Sequence[Array], slack: Sequence[float] = ()
    ) -> list[Difference]:
        if len(actual) < len(expected):
            return [Difference(math.inf, "is missing")] * len(expected)
        rows = zip(actual, expected, self.oracle.outputs, slack or [0.0] * len(expected), strict=False)
        return [
            compare(np.asarray(a), b, self.tolerance, floor=max(extra, FLOOR), steps=max(extra, info.scale is not None))
            for a, b, info, extra in rows
        ]

    def _first_fault(self, table: Sequence[Sequence[Difference]]) -> str:
        faults = (f"output {n!r} {d.fault}" for row in table for n, d in zip(self._names, row, strict=True) if d.fault)
        return next(faults, "")

    def _blank_names(self, probes: Sequence[Probe]) -> tuple[str, ...]:
        return tuple(self._names[position] for position in blank_outputs(probes))

    @cached_property
    def _outputs_move(self) -> bool:
        """Whether each output would be caught if it kept the value that it had for the first probe."""
        table = [self._compare(self.probes[0].expected, probe.expected) for probe in self.probes]
        return all(any(difference.fault for difference in column) for column in zip(*table, strict=True))

    @cached_property
    def _drift(self) -> list[float]:
        """Twice the distance that each output moves when a few roundings in every tensor go the other way."""
        rng, tensors = np.random.default_rng(0), self.oracle.entry.graph.tensors

        def nudge(_: int, op: Op, index: int, value: Array) -> Array:
            if tensors[index].quantization is None:
                return value
            steps, limits = rng.choice([-1, 0, 1], value.shape, p=[0.02, 0.96, 0.02]), np.iinfo(value.dtype)
            return np.asarray(np.clip(value + steps, limits.min, limits.max), value.dtype)

        self.oracle.reset()
        table = [self._compare(self.oracle.run(probe.inputs, observe=nudge), probe.expected) for probe in self.probes]
        worst = (max(row[k].error for row in table) for k in range(len(self._names)))
        return [2 * error if error < math.inf else 0 for error in worst]

    def _follow(
        self,
        graph: onnx.ModelProto,
        taps: Mapping[int, Location],
        open_graph: Opener,
        verdict: Verdict,
        results: list[list[Array]] | None,
    ) -> Verdict:
        watched = open_graph(tapping.with_outputs(graph, taps.values()))
        verdict, same = replace(verdict, fault="", stepwise=True), True
        self.oracle.reset()
        for number, probe in enumerate(self.probes):
            outputs = watched.run(probe.inputs)
            values = dict(zip(watched.result_names, outputs, strict=True))
            try:
                follower = Follower(self.oracle, probe.inputs, taps, values, self.tolerance)
                expected = self.oracle.run(probe.inputs, observe=follower)
            except Diverged as stop:
                return replace(verdict, fault=str(stop.divergence), divergence=stop.divergence)
            except InputError as error:
                return replace(verdict, fault=f"its inner values are not valid ones: {error}")
            if fault := self._first_fault([self._compare(outputs, expected)]):
                return replace(verdict, fault=fault)
            same &= results is None or not self._first_fault([self._compare(results[number], expected)])
        watched.reset()
        return verdict if same else replace(verdict, stand_in=watched)

    def _revive(self, graph: onnx.ModelProto, open_graph: Opener, verdict: Verdict) -> Verdict:
        options, taps = self.oracle.options, self._taps(graph)
        if self.oracle.is_stateful or options.batch or options.layout != "nhwc" or options.dequantize:
            return verdict
        entry = cut_where_blank(self.oracle, self.probes[0], blank_outputs(self.probes), _distinct(taps))
        if entry is None:
            return verdict
        try:
            probes = find_probes(Oracle(self.oracle.program.with_entry(entry)))
        except VerificationError:
            return verdict
        own = len(self.oracle.inputs)
        cut = [(taps[index], entry.graph.tensors[index]) for index in entry.graph.inputs[own:]]
        feeds = [[tapping.to_graph(x, *at) for x, at in zip(p.inputs[own:], cut, strict=True)] for p in probes]
        session = open_graph(tapping.with_inputs(graph, zip((tap for tap, _ in cut), feeds[0], strict=True)))
        blank = [self._names.index(name) for name in verdict.unproven]
        for probe, extra in zip(probes, feeds, strict=True):
            row = self._compare(session.run([*probe.inputs[:own], *extra]), probe.expected)
            if fault := self._first_fault([[d if k in blank else Difference(0) for k, d in enumerate(row)]]):
                return replace(verdict, fault=f"with seeded values before it, {fault}")
        return replace(verdict, unproven=tuple(name for name in self._blank_names(probes) if name in verdict.unproven))


def _distinct(taps: Mapping[int, Location]) -> Collection[int]:
    """Tensors that are the whole of an ONNX value, and share it with no other."""
    names = Counter(tap.name for tap in taps.values())
    return {index for index, tap in taps.items() if names[tap.name] == 1 and not tap.channels}
