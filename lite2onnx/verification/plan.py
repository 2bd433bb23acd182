"""Which checks a model needs. The model and the reference's own results decide that, before any session runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lite2onnx.model import Array, Subgraph
from lite2onnx.model.operators import facts
from lite2onnx.verification.agreement import FLOOR, peak
from lite2onnx.verification.outputs import by_output, compare_outputs
from lite2onnx.verification.probes import Probe, all_zero_outputs
from lite2onnx.verification.reference import ReferenceModel

_LEAST_SHARE_THAT_MOVES = 0.1


@dataclass(frozen=True)
class Plan:
    probes: Sequence[Probe]
    checks_operators: bool
    """The outputs cannot settle it: rounding may rightly move them far, or the probes hardly move them at all."""
    bounds_floats: bool
    """Float operators follow each other, so their errors add up. The sum must be within the tolerance too."""
    checkpoints: frozenset[int]
    """Where that sum ends and starts afresh: at quantized tensors, and before a decision such as ARG_MAX."""
    outputs_vary: bool
    """Whether each output would be caught if it kept the value that it had for the first probe."""
    all_zero: tuple[int, ...]
    """The positions of outputs that are all zeros or NaN on every probe."""


def make_plan(reference: ReferenceModel, probes: Sequence[Probe], tolerance: float) -> Plan:
    stale = [compare_outputs(reference, probes[0].expected, probe.expected, tolerance) for probe in probes]
    outputs_vary = all(any(difference.fault for difference in output) for output in by_output(stale))
    outputs = zip(*(probe.expected for probe in probes), strict=True)
    outputs_move = all(_share_that_moves(arrays, tolerance) >= _LEAST_SHARE_THAT_MOVES for arrays in outputs)
    is_float32 = reference.options.precision == "float32"
    return Plan(
        probes,
        checks_operators=reference.rounds or not is_float32 or not outputs_vary or not outputs_move,
        bounds_floats=is_float32 and (not reference.rounds or _has_float_chain(reference.entry.graph)),
        checkpoints=_checkpoints(reference),
        outputs_vary=outputs_vary,
        all_zero=tuple(all_zero_outputs(probes)),
    )


def _share_that_moves(arrays: Sequence[Array], tolerance: float) -> float:
    """Of one output's elements, from probe to probe. A mask that is empty but for a few pixels proves little."""
    first = arrays[0]
    if any(array.shape != first.shape for array in arrays):
        return 1
    if first.dtype.kind == "f":
        allowed = max(tolerance * max(map(peak, arrays)), FLOOR)
        with np.errstate(all="ignore"):
            moved = [np.abs(array - first) > allowed for array in arrays]
    else:
        moved = [array != first for array in arrays]
    return np.count_nonzero(np.any(moved, axis=0)) / max(first.size, 1)


def _checkpoints(reference: ReferenceModel) -> frozenset[int]:
    graph = reference.entry.graph
    found: set[int] = set()
    for op in graph.ops:
        quantized = [index for index in op.outputs if reference.rounds and graph.tensors[index].quantization]
        found.update(quantized)
        if quantized or facts(op.name).decides:
            found.update(op.operands)
    return frozenset(found)


def _has_float_chain(graph: Subgraph) -> bool:
    """Whether one float operator computes on the result of another."""
    inexact: set[int] = set()
    for op in graph.ops:
        known = facts(op.name)
        results = [index for index in op.outputs if graph.tensors[index].dtype.kind in "fc"]
        follows = not inexact.isdisjoint(op.operands)
        computes = not (known.copies or known.unpacks)
        if results and follows and computes:
            return True
        if follows or computes:
            inexact.update(results)
    return False
