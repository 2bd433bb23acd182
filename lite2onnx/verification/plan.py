"""Which checks a graph needs, and in what order."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import TypeAlias

from lite2onnx.verification.checks import named
from lite2onnx.verification.checks.evidence import Evidence
from lite2onnx.verification.checks.inspection import Inspector
from lite2onnx.verification.graphs import provenance_of
from lite2onnx.verification.verdict import Verdict

Check: TypeAlias = Callable[[Evidence, Verdict], Verdict]


def for_session(evidence: Evidence) -> Iterator[Check]:
    baseline = evidence.baseline
    differs = bool(evidence.end_to_end.fault)
    if evidence.replays and not baseline.outputs_vary:
        yield named.fresh_replays
    if baseline.outputs_can_settle and not differs and evidence.end_to_end.is_conclusive:
        return
    if not evidence.inspector.locations:  # the graph does not say where its tensors are
        yield named.outputs_within_drift if differs and baseline.reference.rounds else named.outputs
        return

    floats_differ = baseline.float_errors_add_up and bool(evidence.stable.end_to_end.fault)
    if floats_differ and not evidence.checkpoints:
        yield named.outputs
        return
    stretches_suffice = floats_differ and baseline.outputs_can_settle and evidence.stable is evidence
    if not stretches_suffice:
        yield named.each_operator
    if floats_differ:
        yield named.float_stretches
    if baseline.all_zero:
        yield named.zero_outputs


def for_file(evidence: Evidence, as_written: Inspector) -> Iterator[Check]:
    """A file is used as it is, and in any runtime. Fused kernels ignore some of what it says; other kernels do not."""
    yield from for_session(evidence)
    program = evidence.baseline.reference.program
    if program.untouched and len(program.untouched.graph.ops) < len(program.entry.graph.ops):
        yield named.edges_as_promised
    if evidence.inspector.locations:
        yield named.graph_as_a_whole
        yield partial(named.each_operator_on_noise, as_written)
    elif provenance_of(evidence.inspector.graph) is None:
        yield named.some_output_proven
