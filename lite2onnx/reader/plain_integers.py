"""Wide integers whose quantization means nothing."""

from dataclasses import replace

from lite2onnx.model import Subgraph

_HAVE_ACCUMULATORS = ("CONV_2D", "FULLY_CONNECTED", "LSTM", "MATMUL", "QUANTIZE", "SVDF", "TRANSPOSE_CONV")


def without_idle_scales(graph: Subgraph) -> Subgraph:
    """Some converters give indices and sizes a scale too. LiteRT heeds one on 32 bits only in biases and sums."""
    idle: set[int] = set()
    heeded: set[int] = set()
    for op in graph.ops:
        is_heeded = op.name.endswith(_HAVE_ACCUMULATORS) or op.is_custom or op.callees
        # The first operand of a transposed convolution is a shape.
        shapes = op.operands[:1] if op.name == "TRANSPOSE_CONV" else ()
        idle.update(op.operands + op.outputs)
        heeded.update(set(op.operands + op.outputs) - set(shapes) if is_heeded else ())
    tensors = tuple(
        replace(tensor, quantization=None)
        if tensor.quantization and tensor.dtype.itemsize >= 4 and index in idle and index not in heeded
        else tensor
        for index, tensor in enumerate(graph.tensors)
    )
    return replace(graph, tensors=tensors)
