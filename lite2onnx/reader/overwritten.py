"""Tensors that are marked as variables, and are the result of an operator too."""

from dataclasses import replace

from lite2onnx.model import Subgraph


def without_overwritten_variables(graph: Subgraph) -> Subgraph:
    """A variable that is written before it is read carries nothing from run to run. Others are not supported."""
    tensors = list(graph.tensors)
    variables = {index for index, tensor in enumerate(tensors) if tensor.is_variable}
    read: set[int] = set()
    for op in graph.ops if variables else ():
        read.update(op.operands)
        for index in variables.intersection(op.outputs):
            if index in read:
                tensors[index] = replace(tensors[index], unsupported="a variable that an operator's result overwrites")
            else:
                tensors[index] = replace(tensors[index], is_variable=False, data=None)
    return replace(graph, tensors=tuple(tensors))
