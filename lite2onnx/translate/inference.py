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
    declared = list(graph.tensors)
    inputs = [g.placeholder(g.graph.fresh("input"), declared[i].dtype, declared[i].shape) for i in graph.inputs]
    arguments = [tensors.from_file_form(g, x, declared[i]) for x, i in zip(inputs, graph.inputs, strict=True)]
    frame = Driver(g, entry).run(entry.index, arguments)
    ops = []
    for op in graph.ops:
        results = {index: value for index in op.outputs if isinstance(value := frame.values[index], Value)}
        folds = len(results) == len(op.outputs) > 0 and all(x.is_constant for x in results.values()) and not op.callees
        for index, value in results.items():
            data = tensors.to_file_form(g, value, declared[index]).data if folds else None
            declared[index] = replace(declared[index], shape=value.shape, has_rank=True, data=data)
        if not folds:
            ops.append(op)
    return program.with_graph(replace(graph, tensors=tuple(declared), ops=tuple(ops)))
