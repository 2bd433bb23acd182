"""What the checks go by: a session's outputs on the probes, and the means to open its graph again."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from lite2onnx.translate.provenance import Location
from lite2onnx.verification.baseline import Baseline
from lite2onnx.verification.checks import drift
from lite2onnx.verification.checks.inspection import Inspector
from lite2onnx.verification.outputs import Comparison, RunOutputs, compare_runs
from lite2onnx.verification.probes import Probe
from lite2onnx.verification.sessions import State


@dataclass(frozen=True)
class Evidence:
    baseline: Baseline
    inspector: Inspector
    probes: Sequence[Probe]
    results: RunOutputs
    replays: bool
    """Whether the session replays recorded commands."""

    @property
    def expected(self) -> RunOutputs:
        return [probe.expected for probe in self.probes]

    @cached_property
    def end_to_end(self) -> Comparison:
        return self.compare(self.results, self.expected)

    @property
    def checkpoints(self) -> dict[int, Location]:
        return {index: at for index, at in self.inspector.locations.items() if index in self.baseline.checkpoints}

    @cached_property
    def stable(self) -> "Evidence":
        """The evidence without the probes at a guessed scale on which the model amplifies rounding past all bounds."""
        return self.only([not self._is_unstable(number) for number in range(len(self.probes))])

    def only(self, is_kept: Sequence[bool]) -> "Evidence":
        probes = [probe for probe, keep in zip(self.probes, is_kept, strict=True) if keep]
        results = [outputs for outputs, keep in zip(self.results, is_kept, strict=True) if keep]
        return self if all(is_kept) else replace(self, probes=probes, results=results)

    def compare(self, actual: RunOutputs, expected: RunOutputs, allowed: dict[str, float] | None = None) -> Comparison:
        return compare_runs(self.baseline.reference.outputs, actual, expected, self.baseline.tolerance, allowed)

    def _is_unstable(self, number: int) -> bool:
        probe = self.probes[number]
        if not probe.is_extra or not self.compare([self.results[number]], [probe.expected]).fault:
            return False
        return drift.amplifies(self.baseline.reference, probe, self.baseline.tolerance)


def run_probes(session: State, probes: Sequence[Probe]) -> RunOutputs:
    for _ in range(session.warm_up_runs):
        session.run(probes[-1].inputs)
    session.reset()
    results = [session.run(probe.inputs) for probe in probes]
    session.reset()
    return results
