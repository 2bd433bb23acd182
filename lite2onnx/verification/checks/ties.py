"""Telling a ranking whose near ties changed places from rounding, in outputs that agree operator by operator."""

from collections.abc import Mapping

from lite2onnx.model import Subgraph
from lite2onnx.model.operators import facts
from lite2onnx.verification.agreement import peak
from lite2onnx.verification.checks.evidence import Evidence

_BEYOND_ROUNDING = 0.1
"""As a share of an output's peak."""


def reordered_outputs(evidence: Evidence, errors: Mapping[str, float]) -> tuple[str, ...]:
    """The outputs behind a ranking that differ, if one of them does so by more than rounding could."""
    reference = evidence.baseline.reference
    graph = reference.entry.graph
    ranked = _behind_a_ranking(graph)
    differing = []
    is_beyond_rounding = False
    for position, (info, index) in enumerate(zip(reference.outputs, graph.outputs, strict=True)):
        if index in ranked and errors[info.name]:
            differing.append(info.name)
            largest = max(peak(outputs[position]) for outputs in evidence.expected)
            is_beyond_rounding |= not graph.tensors[index].is_real or errors[info.name] > _BEYOND_ROUNDING * largest
    return tuple(differing) if is_beyond_rounding else ()


def _behind_a_ranking(graph: Subgraph) -> set[int]:
    """The tensors that depend on an operator such as ARG_MAX, TOPK_V2 or a detector's suppression."""
    found: set[int] = set()
    for op in graph.ops:
        known = facts(op.name)
        ranks = known.decides and known.work == "inputs"
        if ranks or not found.isdisjoint(op.operands):
            found.update(op.outputs)
    return found
