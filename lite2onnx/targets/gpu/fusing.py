"""Operators in the form of convolutions, since WebGPU fuses an activation into nothing else."""

from dataclasses import replace

from lite2onnx.model import ACTIVATION, Op
from lite2onnx.passes.images import ImageEditor
from lite2onnx.passes.patterns import Constant, ResultOf, Wildcard, match

_FUSING = ("HARD_SWISH", "INTERNAL_ROUND", "LEAKY_RELU", "LOGISTIC", "RELU", "RELU6", "TANH")
_X, _FACTORS, _OFFSETS = Wildcard(), Constant(), Constant()
_PRODUCT = _X * _FACTORS


@ImageEditor.rewrites("FULLY_CONNECTED", *_FUSING)
def dense_as_conv(editor: ImageEditor, last: Op) -> bool:
    """
    before: RELU(FULLY_CONNECTED(x[n, k], weights)), or the same with a fused activation
    after:  RESHAPE(RELU(CONV_2D(RESHAPE(x, [n, 1, 1, k]), weights)))
    """
    dense = _activated_layer(editor, last)
    if dense is None:
        return False
    x = dense.operands[0]
    y = last.outputs[0]
    matrix = editor.real_values(dense.operands[1])
    bias = editor.real_values(dense.operand(2))
    if matrix is None or not matrix.size or not fits_pixels(editor, x) or not fits_pixels(editor, y):
        return False
    if dense.operand(2) is not None and (bias is None or bias.size != len(matrix)):
        return False
    units, depth = matrix.shape
    pixels = as_pixels(editor, x, depth)
    result = editor.mix(pixels, matrix, editor.like(pixels, channels=units), bias=bias, activation=dense.activation)
    if last is not dense:
        activated = editor.like(result)
        editor.ops.append(replace(last, inputs=(result,), outputs=(activated,)))
        result = activated
    editor.reshape(result, editor.shape(y), y)
    return True


def _activated_layer(editor: ImageEditor, last: Op) -> Op | None:
    """The FULLY_CONNECTED whose one activation `last` applies, which may be `last` itself."""
    if last.name == "FULLY_CONNECTED":
        return last if last.activation != "NONE" else None
    x = last.operands[0]
    dense = editor.producers.get(x)
    if dense is None or dense.name != "FULLY_CONNECTED" or dense.activation != "NONE":
        return None
    return dense if editor.only_reader(x) is last and fits_pixels(editor, x) else None


@ImageEditor.rewrites("ADD")
def normalization_as_conv(editor: ImageEditor, op: Op) -> bool:
    """
    before: ADD(MUL(x, a), b, RELU), as is left of a batch normalization that follows no convolution
    after:  DEPTHWISE_CONV_2D(x, a 1x1 kernel of a, b, RELU)
    """
    y = op.outputs[0]
    found = match(editor, ResultOf("ADD", _PRODUCT, _OFFSETS, **{ACTIVATION: op.activation}), y)
    if not found or not fits_pixels(editor, x := found[_X]) or editor.shape(x) != editor.shape(y):
        return False
    factors, offsets = (editor.per_channel(found[each], editor.channels(x)) for each in (_FACTORS, _OFFSETS))
    if factors is None or offsets is None or editor.only_reader(found[_PRODUCT]) is not op:
        return False
    image = x if editor.is_image(x) else as_pixels(editor, x, editor.channels(x))
    editor.reshape(editor.scale(image, factors, offsets=offsets, activation=op.activation), editor.shape(y), y)
    return True


def fits_pixels(editor: ImageEditor, index: int) -> bool:
    """Whether a tensor is computed float32, and can be reshaped to pixels and back."""
    tensor = editor.tensors[index]
    shape = tensor.shape
    has_rows = bool(shape) and bool(shape[-1]) and 0 not in shape and shape.count(None) < 2
    return tensor.dtype == "float32" and tensor.data is None and has_rows


def as_pixels(editor: ImageEditor, x: int, channels: int) -> int:
    """Each row of that many elements as an image of one pixel."""
    return editor.reshape(x, (None, 1, 1, channels))
