"""The checks that a plan can list. Each adds to the verdict so far, or raises `Disagreement`."""

import math
from collections.abc import Mapping
from contextlib import closing
from dataclasses import replace

from lite2onnx.translate.provenance import Location
from lite2onnx.verification.checks import drift
from lite2onnx.verification.checks.edges import edge_fault
from lite2onnx.verification.checks.evidence import Evidence, run_probes
from lite2onnx.verification.checks.inspection import Inspector
from lite2onnx.verification.graphs import with_outputs
from lite2onnx.verification.outputs import RunOutputs
from lite2onnx.verification.verdict import Verdict


def fresh_replays(evidence: Evidence, verdict: Verdict) -> Verdict:
    """An output that a replay leaves stale keeps its very bits, so a change far below the tolerance clears it."""
    for arrays in zip(*evidence.results, strict=True):
        if len({array.tobytes() for array in arrays}) == 1:
            return replace(verdict, fault="the outputs vary too little to tell a replayed result from a stale one")
    return verdict


def outputs(evidence: Evidence, verdict: Verdict) -> Verdict:
    """The outputs are within the tolerance, where no operator rounds or decides."""
    return replace(verdict, fault=evidence.stable.end_to_end.fault)


def outputs_within_drift(evidence: Evidence, verdict: Verdict) -> Verdict:
    """The outputs of a quantized graph are no further off than other roundings would take them."""
    reference = evidence.baseline.reference
    stable = evidence.stable
    allowed = drift.allowed_drift(reference, stable.probes, drift.with_other_roundings(reference, stable.probes))
    return replace(verdict, fault=stable.compare(stable.results, stable.expected, allowed).fault, drift=allowed)


def each_operator(evidence: Evidence, verdict: Verdict) -> Verdict:
    """Each operator's result agrees, given the session's own inputs to it."""
    locations = evidence.inspector.locations
    reached = evidence.inspector.follow(evidence.probes, locations)
    if evidence.baseline.float_errors_add_up or not evidence.end_to_end.fault:
        return verdict
    return replace(verdict, must_expose=_must_expose(evidence, reached, locations))


def float_stretches(evidence: Evidence, verdict: Verdict) -> Verdict:
    """From one checkpoint to the next, the errors of all float operators together are within the tolerance."""
    reached = evidence.inspector.follow(evidence.stable.probes, evidence.checkpoints)
    return replace(verdict, must_expose=_must_expose(evidence.stable, reached, evidence.checkpoints))


def zero_outputs(evidence: Evidence, verdict: Verdict) -> Verdict:
    """Outputs that every probe leaves at zero agree when the tensors before them are seeded."""
    still_zero = evidence.inspector.seed_before(evidence.probes[0], evidence.baseline.all_zero)
    return replace(verdict, unproven=tuple(evidence.baseline.reference.outputs[k].name for k in still_zero))


def graph_as_a_whole(evidence: Evidence, verdict: Verdict) -> Verdict:
    """A file that passed only with inner tensors as outputs differs, without them, by no more than rounding."""
    if not verdict.must_expose:
        return verdict
    reference = evidence.baseline.reference
    with closing(evidence.inspector.open_graph(with_outputs(evidence.inspector.graph, verdict.must_expose))) as exposed:
        verified = run_probes(exposed, evidence.probes)
    moved = drift.with_other_roundings(reference, evidence.probes) if reference.rounds else evidence.expected
    allowed = drift.allowed_drift(reference, evidence.probes, moved)
    fault = evidence.compare(evidence.results, verified, allowed).fault
    for position, info in enumerate(reference.outputs if reference.rounds else ()):
        explained = 3 * drift.count_differing(moved, evidence.expected, position) + 10
        if drift.count_differing(evidence.results, verified, position) > explained:
            fault = fault or f"output {info.name!r} is off in too many of its elements for rounding"
    if fault:
        return replace(verdict, fault=f"each operator agrees, but once optimized as a whole, {fault}")
    return replace(verdict, drift=allowed)


def edges_as_promised(evidence: Evidence, verdict: Verdict) -> Verdict:
    """With `io=`, the untouched model gets the inputs that the option promises, and gives the outputs."""
    return replace(verdict, fault=edge_fault(evidence.baseline.reference.program, evidence.probes[0].inputs))


def some_output_proven(evidence: Evidence, verdict: Verdict) -> Verdict:
    if len(verdict.unproven) == len(verdict.errors) > 0:
        return replace(verdict, fault="every input tried gave only zeros or NaN; pass samples of your own")
    return verdict


def each_operator_on_noise(as_written: Inspector, evidence: Evidence, verdict: Verdict) -> Verdict:
    """Each operator agrees on noise, which meets every weight, on the CPU and with no optimization."""
    as_written.isolate(evidence.probes)
    return verdict


def _must_expose(evidence: Evidence, reached: RunOutputs, exposed: Mapping[int, Location]) -> tuple[str, ...]:
    """The `exposed` values, unless the session gives what was `reached` with them. A runtime may optimize otherwise."""
    allowed = None
    if evidence.baseline.reference.options.precision != "float32":
        # The two round in other places, so they can only be about as far from each other as from float32.
        distances = evidence.compare(reached, evidence.expected).errors
        allowed = {name: 4 * distance if math.isfinite(distance) else 0 for name, distance in distances.items()}
    if not evidence.compare(evidence.results, reached, allowed).fault:
        return ()
    return tuple(location.name for location in exposed.values())
