"""Constants that LiteRT reads differently from how the file labels them."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Op, Quantization, Subgraph, Tensor
from lite2onnx.passes.editor import Editor, operand

_INPUT_WEIGHTS_BIAS = {
    **dict.fromkeys(["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"], (0, 1, 2)),
    "TRANSPOSE_CONV": (2, 1, 3),
}


def relabel_constants(graph: Subgraph) -> Subgraph:
    """
    before: FULLY_CONNECTED(float x, uint8 weights)       after: the same bytes as symmetric int8
    before: CONV_2D(x, weights, int32 bias of any scale)  after: the bias has the scale of x times that of the weights
    """
    editor = Editor(graph)

    def relabel(op: Op) -> bool:
        changed = _symmetric_weights(op, editor.tensors) | _accumulator_bias(op, editor.tensors)
        inputs = list(op.inputs)
        for position, tensor in changed.items():
            inputs[position] = len(editor.tensors)
            editor.tensors.append(tensor)
        editor.ops.append(replace(op, inputs=tuple(inputs)))
        return True

    return editor.rewrite(relabel)


def _symmetric_weights(op: Op, tensors: list[Tensor]) -> dict[int, Tensor]:
    """The first converters with dynamic-range quantization had no int8 type to write."""
    has_weights = op.name in (*_INPUT_WEIGHTS_BIAS, "EMBEDDING_LOOKUP", "SVDF") or op.name.endswith(("LSTM", "RNN"))
    if op.is_custom or not has_weights or not op.outputs or tensors[op.outputs[0]].dtype != np.float32:
        return {}
    changed = {}
    for position, tensor in enumerate(None if index is None else tensors[index] for index in op.inputs):
        if tensor and tensor.type_name == "UINT8" and tensor.quantization and tensor.data is not None:
            symmetric = replace(tensor.quantization, zero_point=np.zeros_like(tensor.quantization.zero_point))
            data = tensor.data.view(np.int8)
            changed[position] = replace(tensor, dtype=data.dtype, data=data, quantization=symmetric, type_name="INT8")
    return changed


def _accumulator_bias(op: Op, tensors: list[Tensor]) -> dict[int, Tensor]:
    positions = _INPUT_WEIGHTS_BIAS.get(op.name, ())
    operands = [tensors[index] for position in positions if (index := operand(op, position)) is not None]
    if not positions or len(operands) < 3:
        return {}
    x, weights, bias = operands
    if not (x.quantization and weights.quantization and bias.dtype.kind == "i" and x.quantization.per_tensor):
        return {}
    scale = x.quantization.scale.ravel() * weights.quantization.scale.ravel()
    if weights.quantization.block_size or (scale.size != 1 and bias.default_shape != scale.shape):
        return {}
    return {positions[2]: replace(bias, quantization=Quantization(scale, np.zeros(scale.shape, np.int64)))}
