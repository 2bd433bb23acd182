"""Which checks a model needs. The model and the reference's own results decide that, before any session runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from lite2onnx.operators import facts
from lite2onnx.verification.agreement import compare_outputs
from lite2onnx.verification.oracle import Oracle
from lite2onnx.verification.probes import Probe, all_zero_outputs


@dataclass(frozen=True)
class Plan:
    decisive: frozenset[int]
    """Tensors in which a difference in the last place may change what follows entirely, such as ARG_MAX's input."""
    outputs_vary: bool
    """Whether each output would be caught if it kept the value that it had for the first probe."""
    all_zero: tuple[int, ...]
    """The positions of outputs that are all zeros or NaN on every probe."""


def make_plan(oracle: Oracle, probes: Sequence[Probe], tolerance: float) -> Plan:
    deciding = [op for op in oracle.entry.graph.ops if facts(op.name).decides]
    stale = [compare_outputs(probes[0].expected, probe.expected, oracle.outputs, tolerance) for probe in probes]
    return Plan(
        decisive=frozenset(index for op in deciding for index in op.operands),
        outputs_vary=all(any(difference.fault for difference in output) for output in zip(*stale, strict=True)),
        all_zero=tuple(all_zero_outputs(probes)),
    )
