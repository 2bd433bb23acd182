"""True shapes and constants for the passes, from a translation that is thrown away."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np

from lite2onnx.model import Op, Subgraph, Tensor
from lite2onnx.model.interface import Entry
from lite2onnx.model.operators import facts
from lite2onnx.passes.scope import with_subgraphs
from lite2onnx.program import Program
from lite2onnx.translate import tensors
from lite2onnx.translate.builder import Builder, Complex, Value
from lite2onnx.translate.builder.graph import Graph
from lite2onnx.translate.driver import AnyValue, Bindings, Driver
from lite2onnx.translate.target import Target


def resolved(program: Program) -> Program:
    """Each tensor has the shape that it really gets, and operators on constants are replaced by their results.

    In a subgraph that is called, a size that differs between calls or trips is open.
    """
    entry = program.entry
    g = Builder(Graph(()), Target(name="shapes"), program.limits)
    arguments: list[AnyValue] = []
    for index in entry.graph.inputs:
        tensor = entry.graph.tensors[index]
        if tensor.dtype.kind == "c":
            part = g.placeholder(g.graph.fresh("input"), np.finfo(tensor.dtype).dtype, tensor.shape)
            arguments.append(Complex(part, part))
        else:
            stored = g.placeholder(g.graph.fresh("input"), tensor.dtype, tensor.shape)
            arguments.append(tensors.from_file_form(g, stored, tensor))
    driver = _RecordingDriver(g, entry)
    driver.run(entry.index, arguments)

    reachable = set(entry.model.reachable(entry.index))
    subgraphs = list(entry.model.subgraphs)
    for index, graph in enumerate(subgraphs):
        if graph in reachable:
            calls = driver.calls.pop(index, [])
            subgraphs[index] = _resolved(g, graph, calls, is_main=index == entry.index, compact=program.options.compact)
    return with_subgraphs(program, subgraphs)


class _RecordingDriver(Driver):
    def __init__(self, g: Builder, entry: Entry) -> None:
        super().__init__(g, entry)
        self.calls: dict[int, list[Bindings]] = defaultdict(list)
        self._layers: dict[Hashable, AnyValue] = {}

    def run(self, index: int, arguments: Sequence[AnyValue]) -> Bindings:
        bindings = super().run(index, arguments)
        self.calls[index].append(bindings)
        return bindings

    def _translate(self, op: Op, bindings: Bindings) -> None:
        """Networks repeat their layers, and the same shapes in give the same shape out."""
        likeness = _likeness(op, bindings)
        if likeness in self._layers:
            bindings.values[op.outputs[0]] = self._layers[likeness]
            return
        super()._translate(op, bindings)
        if likeness and isinstance(y := bindings[op.outputs[0]], Value) and not y.is_constant:
            self._layers[likeness] = y


def _likeness(op: Op, bindings: Bindings) -> Hashable:
    """All that the shape of a computed result depends on. None unless it is arithmetic on real numbers."""
    known = facts(op.name)
    if op.is_custom or not (known.sums_products or known.elementwise) or len(op.outputs) != 1:
        return None
    operands = [x for index in op.operands if isinstance(x := bindings[index], Value) and x.dtype.kind == "f"]
    if len(operands) != len(op.operands) or all(x.is_constant for x in operands):
        return None
    result = bindings.graph.tensors[op.outputs[0]]
    if result.dtype.kind != "f" and not result.quantization:
        return None
    return op.name, str(op.options), *(x.shape for x in operands), result.dtype, result.shape, result.has_rank


def _resolved(g: Builder, graph: Subgraph, calls: list[Bindings], *, is_main: bool, compact: bool) -> Subgraph:
    declared = list(graph.tensors)

    def values_of(index: int) -> list[Value]:
        values = (bindings.values[index] for bindings in calls)
        return [x.real if isinstance(x, Complex) else x for x in values if isinstance(x, Value | Complex)]

    def folds(op: Op) -> bool:
        if not calls or not op.outputs or op.callees or any(declared[i].dtype.kind == "c" for i in op.outputs):
            return False
        if compact and facts(op.name).unpacks and declared[op.operands[0]].quantization:
            return False
        # The arguments of one call may be constants, and those of the next others.
        if not is_main and any(declared[index].data is None for index in op.operands):
            return False
        return all((values := values_of(index)) and values[0].is_constant for index in op.outputs)

    if not is_main:
        for index in graph.inputs:
            declared[index] = _with_common_shape(declared[index], values_of(index))
    ops = []
    for op in graph.ops:
        for index in op.outputs:
            declared[index] = _with_common_shape(declared[index], values_of(index))
        if not folds(op):
            ops.append(op)
            continue
        for index in op.outputs:
            data = tensors.to_file_form(g, values_of(index)[0], declared[index]).data
            declared[index] = replace(declared[index], data=data)
    return replace(graph, tensors=tuple(declared), ops=tuple(ops))


def _with_common_shape(tensor: Tensor, values: list[Value]) -> Tensor:
    if tensor.dtype.hasobject and tensor.type_name != "STRING":
        return tensor  # handles and lists have no value of their own
    if len({value.rank for value in values}) != 1:
        return replace(tensor, shape=(), has_rank=False)
    by_axis = zip(*(value.shape for value in values), strict=True)
    shape = tuple(sizes[0] if len(set(sizes)) == 1 else None for sizes in by_axis)
    return replace(tensor, shape=shape, has_rank=True)
