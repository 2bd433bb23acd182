"""Convolutions that are cheaper in another place or form."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import ACTIVATION, Op, Subgraph
from lite2onnx.model.editor import without_activation
from lite2onnx.model.operators import facts
from lite2onnx.passes.images import ImageEditor
from lite2onnx.targets.cpu.layout import RESIZES, BlockedEditor


@ImageEditor.rewrites("CONV_2D")
def conv_before_upsampling(editor: ImageEditor, op: Op) -> bool:
    """
    before: CONV_2D(RESIZE_BILINEAR(x, larger), 1x1 kernel, RELU)
    after:  RELU(RESIZE_BILINEAR(CONV_2D(x, 1x1 kernel), larger))

    Each resized pixel is a weighted mean of others, which an affine map of the channels commutes with.
    """
    resize = editor.producers.get(op.operands[0])
    if resize is None or resize.name not in RESIZES or editor.only_reader(op.operands[0]) is not op:
        return False
    activation = op.activation
    if not _is_pointwise(editor, op) or activation not in ("NONE", "RELU", "RELU6"):
        return False
    x = resize.operands[0]
    y = op.outputs[0]
    enlarges = 0 < 2 * editor.pixels(x) <= editor.pixels(y)
    if not enlarges or editor.channels(y) > 2 * editor.channels(x):
        return False
    small = editor.like(x, channels=editor.channels(y))
    large = y if activation == "NONE" else editor.like(y)
    editor.ops.append(replace(without_activation(op), inputs=(x, *op.inputs[1:]), outputs=(small,)))
    editor.ops.append(replace(resize, inputs=(small, *resize.inputs[1:]), outputs=(large,)))
    if activation != "NONE":
        editor.add(activation, (large,), y)
    return True


@BlockedEditor.rewrites("CONV_2D")
def single_filter_as_depthwise(editor: BlockedEditor, op: Op) -> bool:
    """
    before: CONV_2D(x, one filter of k x k)
    after:  CONV_2D(DEPTHWISE_CONV_2D(x, that filter), a 1x1 sum of the channels)

    A blocked convolution computes a whole block of filters even where only one is asked for.
    """
    x = op.operands[0]
    y = op.outputs[0]
    if not editor.is_blocked(x) or editor.channels(y) != 1 or not _has_constant_bias(editor, op):
        return False
    kernel = editor.real_values(op.operand(1))
    if kernel is None:
        return False
    _, height, width, depth = kernel.shape
    if height * width < 4 or depth != editor.channels(x):
        return False
    options = {**without_activation(op).options, "depth_multiplier": 1}
    filtered = editor.add("DEPTHWISE_CONV_2D", (x, editor.constant(kernel)), editor.like(y, channels=depth), **options)
    bias = editor.real_values(op.operand(2))
    editor.mix(filtered, np.ones((1, depth)), y, bias=bias, activation=op.activation)
    return True


def pointwise_as_dense(graph: Subgraph) -> Subgraph:
    """
    before: CONV_2D(x, 1x1 kernel), where no operator of the graph looks at neighbouring pixels, as in an MLP-Mixer
    after:  RESHAPE(FULLY_CONNECTED(x, kernel))

    Such a graph gains nothing from the blocked layout, and would pay a transpose and a reorder at every layer.
    """
    editor = ImageEditor(graph)
    on_images = {op for op in graph.ops if facts(op.name).least_rank == 4}
    if not on_images or not all(op.name == "CONV_2D" and _is_pointwise(editor, op) for op in on_images):
        return graph

    def as_dense(op: Op) -> bool:
        if op not in on_images or editor.shape(op.outputs[0]).count(None) > 1:
            return False
        x, kernel, *bias = op.operands
        y = op.outputs[0]
        filters = editor.channels(y)
        matrix = editor.constant(np.asarray(editor.real_values(kernel)).reshape(filters, -1))
        options = {"keep_num_dims": False, "weights_format": "DEFAULT", ACTIVATION: op.activation}
        rows = editor.add("FULLY_CONNECTED", (x, matrix, *bias), editor.copy(y, (None, filters)), **options)
        editor.reshape(rows, editor.shape(y), y)
        return True

    return editor.rewrite(as_dense)


def _is_pointwise(editor: ImageEditor, op: Op) -> bool:
    """A float 1x1 convolution of constant weights that keeps each pixel in its place."""
    x = op.operands[0]
    if not editor.is_image(x) or "leading_pad" in op.options or not _has_constant_bias(editor, op):
        return False
    kernel = editor.real_values(op.operand(1))
    if kernel is None or kernel.shape[1:] != (1, 1, editor.channels(x)):
        return False
    return bool(op.options["stride_h"] == op.options["stride_w"] == 1)


def _has_constant_bias(editor: ImageEditor, op: Op) -> bool:
    bias = op.operand(2)
    return bias is None or editor.has_real_values(bias)
