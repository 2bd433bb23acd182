"""Operands that LiteRT reads differently from how the file labels them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from lite2onnx.model import Op, Quantization, Subgraph, Tensor
from lite2onnx.model.editor import Editor
from lite2onnx.model.operators import facts


def relabel_constants(graph: Subgraph) -> Subgraph:
    """
    before: FULLY_CONNECTED(float x, uint8 weights)       after: the same bytes as symmetric int8
    before: CONV_2D(x, weights, int32 bias of any scale)  after: the bias has the scale of x times that of the weights
    """
    editor = Editor(graph)

    def relabel(op: Op) -> bool:
        inputs = list(op.inputs)
        for position, tensor in [*_symmetric_weights(editor, op), *_accumulator_bias(editor, op)]:
            inputs[position] = relabelled = editor.new(tensor)
            if tensor.data is None:
                editor.add("BITCAST", (op.inputs[position],), relabelled)
        if tuple(inputs) == op.inputs:
            return False
        editor.ops.append(replace(op, inputs=tuple(inputs)))
        return True

    return editor.rewrite(relabel)


def _symmetric_weights(editor: Editor, op: Op) -> Iterator[tuple[int, Tensor]]:
    """The first converters with dynamic-range quantization had no int8 type to write."""
    if not facts(op.name).has_weights or not op.outputs or editor.tensors[op.outputs[0]].dtype != np.float32:
        return
    for position, index in enumerate(op.inputs):
        if index is None:
            continue
        tensor = editor.tensors[index]
        if tensor.type_name == "UINT8" and tensor.quantization and tensor.data is not None:
            symmetric = replace(tensor.quantization, zero_point=np.zeros_like(tensor.quantization.zero_point))
            data = tensor.data.view(np.int8)
            yield position, replace(tensor, dtype=data.dtype, data=data, quantization=symmetric, type_name="INT8")


def _accumulator_bias(editor: Editor, op: Op) -> Iterator[tuple[int, Tensor]]:
    known = facts(op.name)
    if not known.has_accumulator or known.bias is None:
        return
    indices = [op.operand(position) for position in (known.data, known.weights, known.bias)]
    if None in indices:
        return
    x, weights, bias = (editor.tensors[index] for index in indices if index is not None)
    if bias.dtype.kind != "i" or x.quantization is None or weights.quantization is None:
        return
    if not x.quantization.per_tensor or weights.quantization.block_size:
        return
    scale = x.quantization.scale.ravel() * weights.quantization.scale.ravel()
    if scale.size == 1 or bias.default_shape == scale.shape:
        quantization = Quantization(scale, np.zeros(scale.shape, np.int64))
        yield known.bias, replace(bias, quantization=quantization, is_variable=False)
