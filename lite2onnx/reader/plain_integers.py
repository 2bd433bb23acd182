"""Wide integers whose quantization means nothing."""

from dataclasses import replace

from lite2onnx.model import Op, Subgraph
from lite2onnx.operators import facts


def without_idle_scales(graph: Subgraph) -> Subgraph:
    """Some converters give indices and sizes a scale too. LiteRT heeds one on 32 bits only in biases and sums."""
    used = {index for op in graph.ops for index in op.operands + op.outputs}
    heeded = {index for op in graph.ops for index in _heeded(op)}
    idle = used - heeded
    tensors = list(graph.tensors)
    for index, tensor in enumerate(graph.tensors):
        if index in idle and tensor.quantization and tensor.dtype.itemsize >= 4:
            tensors[index] = replace(tensor, quantization=None)
    return replace(graph, tensors=tuple(tensors))


def _heeded(op: Op) -> list[int | None]:
    """The tensors whose scales `op` may go by, however wide they are."""
    known = facts(op.name)
    if not (known.has_accumulator or op.is_custom or op.callees):
        return []
    operands = [index for position, index in enumerate(op.inputs) if position != known.shape]
    return [*operands, *op.outputs]
