"""True shapes and constants for the passes, from a translation that is thrown away."""

from dataclasses import replace

from lite2onnx.program import Program
from lite2onnx.translate import tensors
from lite2onnx.translate.builder import Builder
from lite2onnx.translate.driver import Driver
from lite2onnx.translate.graph import Graph
from lite2onnx.translate.target import Target
from lite2onnx.translate.value import Value


def resolved(program: Program) -> Program:
    """Each tensor has the shape that it really gets, and operators on constants are replaced by their results."""
    entry = program.entry
    graph = entry.graph
    g = Builder(Graph(()), Target(name="shapes"), program.limits)
    arguments = []
    for index in graph.inputs:
        tensor = graph.tensors[index]
        stored = g.placeholder(g.graph.fresh("input"), tensor.dtype, tensor.shape)
        arguments.append(tensors.from_file_form(g, stored, tensor))
    frame = Driver(g, entry).run(entry.index, arguments)

    declared = list(graph.tensors)
    ops = []
    for op in graph.ops:
        results = {index: value for index in op.outputs if isinstance(value := frame.values[index], Value)}
        constants = [index for index, value in results.items() if value.is_constant]
        folds = len(constants) == len(op.outputs) > 0 and not op.callees
        for index, value in results.items():
            data = tensors.to_file_form(g, value, declared[index]).data if folds else None
            declared[index] = replace(declared[index], shape=value.shape, has_rank=True, data=data)
        if not folds:
            ops.append(op)
    return program.with_graph(replace(graph, tensors=tuple(declared), ops=tuple(ops)))
