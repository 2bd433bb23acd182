"""The same arithmetic on fewer pixels."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Op, Subgraph
from lite2onnx.passes.editor import ACTIVATION, Editor, activation_of, operand


def conv_before_upsampling(graph: Subgraph) -> Subgraph:
    """
    before: CONV_2D(RESIZE_BILINEAR(x, larger), 1x1 kernel, RELU)
    after:  RELU(RESIZE_BILINEAR(CONV_2D(x, 1x1 kernel), larger))

    Each resized pixel is a weighted mean of others, which an affine map of the channels commutes with.
    """
    editor = Editor(graph)

    def rewrite(op: Op) -> bool:
        if not editor.is_pointwise(op) or activation_of(op) not in ("NONE", "RELU", "RELU6"):
            return False
        resize, y = editor.producers.get(op.operands[0]), op.outputs[0]
        if not resize or not resize.name.startswith("RESIZE_") or editor.only_reader(resize.outputs[0]) is not op:
            return False
        x = resize.operands[0]
        if not 0 < 2 * editor.pixels(x) <= editor.pixels(y) or editor.channels(y) > 2 * editor.channels(x):
            return False
        small, large = editor.like(x, channels=editor.channels(y)), y if activation_of(op) == "NONE" else editor.like(y)
        options = {**op.options, ACTIVATION: "NONE"}
        editor.ops.append(replace(op, inputs=(x, *op.inputs[1:]), outputs=(small,), options=options))
        editor.ops.append(replace(resize, inputs=(small, *resize.inputs[1:]), outputs=(large,)))
        if large != y:
            editor.add(activation_of(op), (large,), y)
        return True

    return editor.rewrite(rewrite)


def single_filter_as_depthwise(graph: Subgraph) -> Subgraph:
    """
    before: CONV_2D(x, one filter of k x k)
    after:  CONV_2D(DEPTHWISE_CONV_2D(x, that filter), a 1x1 sum of the channels)

    A blocked convolution computes a whole block of filters even where only one is asked for.
    """
    editor = Editor(graph)

    def rewrite(op: Op) -> bool:
        if op.name != "CONV_2D" or not editor.is_blocked(x := op.operands[0]):
            return False
        kernel, bias = (editor.real_values(operand(op, position)) for position in (1, 2))
        if kernel is None or len(kernel) != 1 or kernel[0, :, :, 0].size < 4 or kernel.shape[3] != editor.channels(x):
            return False
        if bias is None and operand(op, 2) is not None:
            return False
        options = {**op.options, "depth_multiplier": 1, ACTIVATION: "NONE"}
        filtered = editor.like(op.outputs[0], channels=editor.channels(x))
        editor.add("DEPTHWISE_CONV_2D", (x, editor.constant(kernel)), filtered, **options)
        editor.mix(
            filtered, np.ones((1, editor.channels(x))), op.outputs[0], bias=bias, **{ACTIVATION: activation_of(op)}
        )
        return True

    return editor.rewrite(rewrite)
