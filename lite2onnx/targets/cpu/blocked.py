"""Operators that ONNX Runtime would run outside its blocked layout, in forms that stay inside.

Leaving costs a reorder out and a reorder in. A 1x1 depthwise convolution, written `scale` here, never leaves.
"""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Op
from lite2onnx.model.editor import without_activation
from lite2onnx.passes.images import DENSE_WINDOWS, ImageEditor
from lite2onnx.targets.cpu.layout import BlockedEditor

_CLAMPS = ("RELU6", "RELU_N1_TO_1")


@BlockedEditor.rewrites("PRELU")
def prelu_as_convs(editor: BlockedEditor, op: Op) -> bool:
    """
    before: PRELU(x, a)
    after:  x + scale(RELU(scale(x, -1)), 1 - a)

    The sum fuses into the second convolution, in place, which beats one convolution and a separate ADD.
    """
    x = op.operands[0]
    if not editor.is_image(x) or editor.channels(x) % 4:
        return False
    if not editor.is_blocked(x) and not editor.enters_blocks(op.outputs[0]):
        return False
    slope = editor.per_channel(op.operand(1), editor.channels(x))
    if slope is None:
        return False
    negative_part = editor.scale(x, -1, activation="RELU")
    editor.add("ADD", (editor.scale(negative_part, 1 - slope), x), op.outputs[0])
    return True


@BlockedEditor.rewrites("ADD")
def clamp_in_conv(editor: BlockedEditor, op: Op) -> bool:
    """
    before: ADD(x, y, RELU6)
    after:  scale(ADD(x, y), 1, RELU6)
    """
    if op.activation not in _CLAMPS or not all(map(editor.is_blocked, op.operands)):
        return False
    total = editor.like(op.outputs[0])
    editor.ops.append(replace(without_activation(op), outputs=(total,)))
    editor.scale(total, 1, op.outputs[0], activation=op.activation)
    return True


@BlockedEditor.rewrites("ADD", "MUL")
def spread_gates(editor: BlockedEditor, op: Op) -> bool:
    """
    before: MUL(x[n, h, w, c], gate[n, 1, 1, c]), as in squeeze-and-excite
    after:  MUL(x, RESIZE_NEAREST_NEIGHBOR(gate, h, w))
    """
    if len(op.operands) != 2 or not all(map(editor.is_blocked, op.operands)):
        return False
    gate, x = op.operands
    if editor.pixels(gate) != 1:
        x, gate = op.operands
    batch, _, _, channels = editor.shape(x)
    if editor.shape(gate) != (batch, 1, 1, channels) or editor.pixels(x) < 2:
        return False
    height, width = editor.size(x)
    if batch is None:
        # A Resize forgets that its open batch is that of x, and the operator would leave the blocked layout.
        spread = _repeated(editor, _repeated(editor, gate, 1, width), height, 1)
    else:
        spread = editor.upsample(gate, (height, width))
    editor.ops.append(replace(op, inputs=(x, spread)))
    return True


def _repeated(editor: ImageEditor, x: int, rows: int, columns: int) -> int:
    """Axes of size 1, repeated by a kernel of ones that has the lone pixel in every window."""
    height, width = editor.size(x)
    kernel = editor.constant(np.ones((1, rows, columns, editor.channels(x))))
    margins = (rows - 1, rows - 1), (columns - 1, columns - 1)
    result = editor.like(x, size=(height * rows, width * columns))
    return editor.add(
        "DEPTHWISE_CONV_2D", (x, kernel), result, **DENSE_WINDOWS, depth_multiplier=1, leading_pad=margins
    )


@ImageEditor.rewrites("DEPTH_TO_SPACE")
def depth_to_space_by_rows(editor: ImageEditor, op: Op) -> bool:
    """
    before: DEPTH_TO_SPACE(x[h, w, 4c], 2)
    after:  RESHAPE(TRANSPOSE(RESHAPE(x, [h, w, 2, 2c]) to [h, 2, w, 2c]), [2h, 2w, c])

    Channel-last it moves long runs, and the reorders on both sides do the transposing for free.
    """
    x = op.operands[0]
    y = op.outputs[0]
    if not editor.is_image(x) or not editor.pixels(x):
        return False
    batch = editor.shape(x)[0]
    height, width = editor.size(x)
    block = op.options["block_size"]
    rows = None if batch is None else batch * height
    cells = editor.reshape(x, (rows, width, block, editor.channels(x) // block))
    editor.reshape(editor.transpose(cells, (0, 2, 1, 3)), editor.shape(y), y)
    return True


@BlockedEditor.rewrites("ADD")
def enter_blocks_before_sums(editor: BlockedEditor, op: Op) -> bool:
    """
    before: ADD(CONV_2D(x), y), where y is not in the blocked layout
    after:  ADD(CONV_2D(x), scale(y, 1))

    One reorder of y replaces a reorder out for the convolution and a reorder in for the sum.
    """
    if len(op.operands) != 2 or not all(map(editor.is_image, op.operands)):
        return False
    outside, inside = sorted(op.operands, key=editor.is_blocked)
    if editor.is_blocked(outside) or not editor.is_blocked(inside):
        return False
    if editor.shape(outside) != editor.shape(inside):
        return False
    editor.ops.append(replace(op, inputs=(editor.scale(outside, 1), inside)))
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
    if not editor.is_blocked(x) or editor.channels(y) != 1 or not editor.is_plain_conv(op):
        return False
    kernel = np.asarray(editor.real_values(op.operands[1]))
    _, height, width, depth = kernel.shape
    if height * width < 4:
        return False
    options = {**without_activation(op).options, "depth_multiplier": 1}
    filtered = editor.add("DEPTHWISE_CONV_2D", (x, editor.constant(kernel)), editor.like(y, channels=depth), **options)
    bias = editor.real_values(op.operand(2))
    editor.mix(filtered, np.ones((1, depth)), y, bias=bias, activation=op.activation)
    return True
