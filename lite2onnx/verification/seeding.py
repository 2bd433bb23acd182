"""Outputs that are all zeros on every probe, such as a detector's on noise, are checked from the middle of the graph.

The operator where the values die gets seeded inputs of its own, on both sides.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from lite2onnx.interface import Entry, without_dead_ops
from lite2onnx.model import Array, Op
from lite2onnx.verification.oracle import Oracle
from lite2onnx.verification.probes import Probe, is_all_zero


def cut_before(oracle: Oracle, probe: Probe, outputs: Sequence[int], cuttable: Collection[int]) -> Entry | None:
    """The model with the last live tensors before the outputs at these positions as further inputs."""
    graph = oracle.entry.graph
    live: dict[int, tuple[int, ...]] = {}

    def note(_: int, op: Op, index: int, value: Array) -> Array:
        if not is_all_zero(value):
            live[index] = value.shape
        return value

    oracle.run(probe.inputs, observe=note)
    dead = {graph.outputs[position] for position in outputs}
    cut: set[int] = set()
    for op in reversed(graph.ops):
        if not dead.isdisjoint(op.outputs):
            dead.update(index for index in op.operands if index not in live)
            cut.update(index for index in op.operands if index in live and index in cuttable)
    cut -= set(graph.outputs)
    if not cut:
        return None

    tensors = list(graph.tensors)
    for index in cut:
        tensors[index] = replace(tensors[index], shape=live[index], default_shape=live[index])
    for index, x in zip(graph.inputs, probe.inputs, strict=True):
        tensors[index] = replace(tensors[index], shape=x.shape, default_shape=x.shape)
    # Whatever computed a cut tensor writes to a spare one instead.
    spare = {index: len(tensors) + number for number, index in enumerate(sorted(cut))}
    tensors += [tensors[index] for index in spare]
    ops = tuple(replace(op, outputs=tuple(spare.get(index, index) for index in op.outputs)) for op in graph.ops)
    shorter = without_dead_ops(replace(graph, tensors=tuple(tensors), ops=ops, inputs=(*graph.inputs, *spare)))
    names = (*oracle.entry.input_names, *(f"tensor {index}" for index in spare))
    return replace(oracle.entry.with_graph(shorter), input_names=names)
