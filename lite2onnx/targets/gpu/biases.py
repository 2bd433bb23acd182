"""Biases where each is a launch of its own, as on CUDA."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Array, Op, Subgraph
from lite2onnx.passes.convolutions import has_no_padding, moved_bias
from lite2onnx.passes.images import ImageEditor


def defer_biases(graph: Subgraph) -> Subgraph:
    """
    before: CONV_2D(DEPTHWISE_CONV_2D(x, k) + b, m) + c, with no activation between them and no padding in the second
    after:  CONV_2D(DEPTHWISE_CONV_2D(x, k), m) + (m b + c)
    """
    editor = ImageEditor(graph)
    deferred: dict[int, tuple[int, Array]] = {}
    """For a convolution's result: the same without its bias, and that bias."""

    def rewrite(op: Op) -> bool:
        if not editor.is_plain_conv(op):
            return False
        x, kernel, *_ = op.operands
        y = op.outputs[0]
        bias = editor.real_values(op.operand(2))
        if x in deferred:
            x, offsets = deferred[x]
            bias = moved_bias(editor, op, np.asarray(editor.real_values(kernel)) * offsets)
        elif bias is None or (bias.any() and not _can_defer(editor, op)):
            return False
        inputs = [x, kernel]
        if bias.any() and _can_defer(editor, op):
            deferred[y] = editor.like(y), bias
            y = deferred[y][0]
        elif bias.any():
            inputs.append(editor.constant(bias))
        editor.ops.append(replace(op, inputs=tuple(inputs), outputs=(y,)))
        return True

    return editor.rewrite(rewrite)


def _can_defer(editor: ImageEditor, op: Op) -> bool:
    reader = editor.only_reader(op.outputs[0])
    if op.activation != "NONE" or reader is None or not editor.is_plain_conv(reader):
        return False
    return has_no_padding(editor, reader)
