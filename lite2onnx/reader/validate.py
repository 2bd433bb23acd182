"""The structural rules that the rest of lite2onnx relies on."""

from lite2onnx.errors import InvalidModelError
from lite2onnx.limits import Limits
from lite2onnx.model import Model, Subgraph


def validate(model: Model, limits: Limits) -> None:
    if not model.subgraphs:
        raise InvalidModelError("the model has no graph")
    for subgraph in model.subgraphs:
        _check_dataflow(subgraph)
    depths: dict[int, int] = {}
    for index in range(len(model.subgraphs)):
        limits.check("nesting", _call_depth(model, (index,), depths, limits), "the nesting of subgraphs")
    for signature in model.signatures:
        _check_index(signature.subgraph, len(model.subgraphs), f"signature {signature.key!r}: subgraph")
        for _, tensor in signature.inputs + signature.outputs:
            _check_index(tensor, len(model.subgraphs[signature.subgraph].tensors), "a signature's tensor")


def _check_index(index: int, count: int, what: str) -> None:
    if not 0 <= index < count:
        raise InvalidModelError(f"{what} index {index} is out of range (there are {count})")


def _check_dataflow(subgraph: Subgraph) -> None:
    tensors = subgraph.tensors
    for index in subgraph.inputs + subgraph.outputs:
        _check_index(index, len(tensors), "an input's or output's tensor")
    for index, tensor in enumerate(tensors):
        if tensor.is_variable and tensor.data is not None and tensor.data.any():
            raise InvalidModelError(f"tensor {index} is both a variable and a constant")
    written = {index for op in subgraph.ops for index in op.outputs}
    # A tensor with no elements needs no buffer.
    ready = set(subgraph.inputs) | {
        index
        for index, tensor in enumerate(tensors)
        if tensor.data is not None
        or tensor.is_variable
        or (index not in written and (tensor.unsupported or 0 in tensor.shape))
    }
    for op in subgraph.ops:
        for index in op.operands + op.outputs + op.intermediates:
            _check_index(index, len(tensors), f"{op}: tensor")
        for index in op.operands:
            if index in ready:
                continue
            if index in written:
                raise InvalidModelError(f"{op} reads tensor {index}, before it is computed: the graph has a cycle")
            raise InvalidModelError(f"{op} reads tensor {index}, which has no value")
        for index in op.outputs:
            if index in ready and not tensors[index].is_variable:
                raise InvalidModelError(f"{op} writes tensor {index}, which already has a value")
            ready.add(index)
    for index in subgraph.outputs:
        if index not in ready:
            raise InvalidModelError(f"nothing computes the output tensor {index}")


def _call_depth(model: Model, path: tuple[int, ...], depths: dict[int, int], limits: Limits) -> int:
    """How deep the calls from the last subgraph of `path` go."""
    index = path[-1]
    if index not in depths:
        limits.check("nesting", len(path), "the nesting of subgraphs")
        callees = {callee for op in model.subgraphs[index].ops for callee in op.callees}
        for callee in callees:
            _check_index(callee, len(model.subgraphs), "subgraph")
            if callee in path:
                raise InvalidModelError(f"subgraph {callee} calls itself: the graph has a cycle")
        depths[index] = 1 + max((_call_depth(model, (*path, c), depths, limits) for c in callees), default=0)
    return depths[index]
