"""What the model and the reference's results say about checking it, before any session runs."""

from collections.abc import Sequence

import numpy as np

from lite2onnx.model import Array, Subgraph
from lite2onnx.model.operators import facts
from lite2onnx.verification.agreement import FLOOR, peak
from lite2onnx.verification.outputs import compare_runs
from lite2onnx.verification.probes.search import Probe, all_zero_outputs
from lite2onnx.verification.reference import ReferenceModel

_LEAST_SHARE_THAT_MOVES = 0.1


class Baseline:
    def __init__(self, reference: ReferenceModel, probes: Sequence[Probe], tolerance: float) -> None:
        self.reference = reference
        self.probes = probes
        self.tolerance = tolerance
        runs = [probe.expected for probe in probes]
        stale = compare_runs(reference.outputs, [runs[0]] * len(runs), runs, tolerance)
        shares = [_share_that_moves(arrays, tolerance) for arrays in zip(*runs, strict=True)]
        outputs_move = all(share >= _LEAST_SHARE_THAT_MOVES for share in shares)
        is_float32 = reference.options.precision == "float32"

        self.outputs_vary = stale.faults_every_output
        """Whether each output would be caught if it kept the value that it had for the first probe."""
        self.outputs_can_settle = is_float32 and not reference.rounds and self.outputs_vary and outputs_move
        """False if rounding may rightly move the outputs far, or if the probes hardly move them at all."""
        self.float_errors_add_up = is_float32 and (not reference.rounds or _has_float_chain(reference.entry.graph))
        """Whether float operators follow each other. The sum of their errors must be within the tolerance too."""
        self.checkpoints = _checkpoints(reference)
        """Where that sum ends and starts afresh: at quantized tensors, and before a decision such as ARG_MAX."""
        self.all_zero = all_zero_outputs(probes)
        """The positions of the outputs that are all zeros or NaN on every probe."""


def _share_that_moves(arrays: Sequence[Array], tolerance: float) -> float:
    """The share of an output's elements that change between probes. A mask that is nearly empty proves little."""
    first = arrays[0]
    if any(array.shape != first.shape for array in arrays):
        return 1
    if first.dtype.kind in "fc":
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
