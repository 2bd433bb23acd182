"""What converters write and LiteRT passes over."""

from dataclasses import replace

from lite2onnx.model import Op, Subgraph, Tensor
from lite2onnx.model.operators import facts
from lite2onnx.reader.lowering import is_known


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


def with_scratch_memory(graph: Subgraph) -> Subgraph:
    """Compilers for accelerators give their one custom operator tensors to work in, which nothing computes.

    As variables they are sound, so that the model is refused for that operator, by its name.
    """
    given = {*graph.inputs, *(index for op in graph.ops for index in op.outputs)}
    foreign = [op for op in graph.ops if op.is_custom and facts(op.name).work == "unknown" and not is_known(op.name)]
    scratch = {index for op in foreign if not facts(op.name).from_user for index in op.operands} - given
    if not scratch:
        return graph
    tensors = [
        replace(tensor, is_variable=True) if index in scratch and tensor.data is None else tensor
        for index, tensor in enumerate(graph.tensors)
    ]
    return replace(graph, tensors=tuple(tensors))


def without_idle_scales(graph: Subgraph) -> Subgraph:
    """Some converters give indices and sizes a scale too, or a scale of 0, which means nothing."""
    used = {index for op in graph.ops for index in op.operands + op.outputs}
    accumulators = {index for op in graph.ops for index in _accumulators(op)}
    factors = {index for op in graph.ops for index in _factors(op, graph)}
    tensors = list(graph.tensors)
    for index, tensor in enumerate(graph.tensors):
        if tensor.quantization is None:
            continue
        is_wide_and_idle = tensor.dtype.itemsize >= 4 and index in used and index not in accumulators
        is_zero_and_idle = not _has_scale(tensor) and not tensor.quantization.block_size and index not in factors
        if is_wide_and_idle or is_zero_and_idle:
            tensors[index] = replace(tensor, quantization=None)
    return replace(graph, tensors=tuple(tensors))


def _accumulators(op: Op) -> list[int | None]:
    """The tensors whose scales `op` may go by even on 32 bits or more, as in biases and sums."""
    known = facts(op.name)
    is_users = op.is_custom and known.work == "unknown"
    if not (known.has_accumulator or is_users or op.callees):
        return []
    operands = [index for position, index in enumerate(op.inputs) if position != known.shape]
    return [*operands, *op.outputs]


def _factors(op: Op, graph: Subgraph) -> tuple[int, ...]:
    """The operands that `op` multiplies by their scales, even by 0, because it computes on real numbers."""
    known = facts(op.name)
    if op.is_custom or not op.outputs or not 0 <= op.outputs[0] < len(graph.tensors):
        return ()
    result = graph.tensors[op.outputs[0]]
    has_weights = known.has_weights or known.has_accumulator
    if has_weights and result.dtype.kind == "f":
        return op.operands
    is_arithmetic = has_weights or (known.elementwise and not known.copies)
    return op.operands if is_arithmetic and _has_scale(result) else ()


def _has_scale(tensor: Tensor) -> bool:
    return tensor.quantization is not None and bool(tensor.quantization.scale.any())
