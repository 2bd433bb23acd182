"""Convolutions that are cheaper in another place or form."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import ACTIVATION, Array, Op, Subgraph
from lite2onnx.model.editor import without_activation
from lite2onnx.model.operators import facts
from lite2onnx.passes.images import NO_MARGIN, RESIZES, ImageEditor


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


def pointwise_as_dense(graph: Subgraph) -> Subgraph:
    """
    before: CONV_2D(x, 1x1 kernel), where no operator of the graph looks at neighbouring pixels, as in an MLP-Mixer
    after:  RESHAPE(FULLY_CONNECTED(x, kernel))

    Such a graph gains nothing from a convolution's layout, and would pay a transpose at every layer.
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


@ImageEditor.rewrites("CONV_2D", "DEPTHWISE_CONV_2D")
def fold_scale_into_conv(editor: ImageEditor, op: Op) -> bool:
    """
    before: CONV_2D(scale(x, a) + b, k), as after a batch normalization that follows its activation
    after:  CONV_2D(x, k a) + k b

    The zeros of a padding have no `b` added, so with both it stays as it is.
    """
    scale = editor.producers.get(op.operands[0])
    if scale is None or not _is_scale(editor, scale) or not editor.is_plain_conv(op) or _is_scale(editor, op):
        return False
    kernel = editor.real_values(op.operands[1])
    factors = editor.real_values(scale.operands[1])
    assert kernel is not None
    assert factors is not None
    bias = op.operand(2)
    if (offsets := editor.real_values(scale.operand(2))) is not None and offsets.any():
        if not has_no_padding(editor, op):
            return False
        bias = editor.constant(moved_bias(editor, op, kernel * offsets))
    editor.ops.append(replace(op, inputs=(scale.operands[0], editor.constant(kernel * factors), bias)))
    return True


def _is_scale(editor: ImageEditor, op: Op) -> bool:
    return op.name == "DEPTHWISE_CONV_2D" and op.activation == "NONE" and _is_pointwise(editor, op)


def has_no_padding(editor: ImageEditor, op: Op) -> bool:
    if any(margin != NO_MARGIN for margin in op.options.get("leading_pad", ())):
        return False
    return op.options["padding"] == "VALID" or editor.pixels(op.operands[1]) == 1


def moved_bias(editor: ImageEditor, op: Op, products: Array) -> Array:
    """The bias of `op` plus each filter's sum of `products`, which has the shape of its kernel."""
    summed = (1, 2, 3) if op.name == "CONV_2D" else (0, 1, 2)
    bias = editor.real_values(op.operand(2))
    return np.asarray(products.sum(summed, np.float64) + (0 if bias is None else bias))


def _is_pointwise(editor: ImageEditor, op: Op) -> bool:
    """A float 1x1 convolution of constant weights that keeps each pixel in its place."""
    if not editor.is_plain_conv(op) or "leading_pad" in op.options:
        return False
    return editor.size(op.operands[1]) == (op.options["stride_h"], op.options["stride_w"]) == (1, 1)
