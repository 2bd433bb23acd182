"""Elementwise operators that ONNX Runtime would run outside its blocked layout, in forms that stay inside.

Leaving costs a reorder out and a reorder in. A 1x1 depthwise convolution, written `scale` here, never leaves.
"""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Array, Op, Subgraph
from lite2onnx.passes.editor import ACTIVATION, Editor, activation_of, operand

_CLAMPS = ("RELU6", "RELU_N1_TO_1")


def per_channel(editor: Editor, index: int | None, channels: int) -> Array | None:
    """A float constant that varies along the last axis at most, as a vector."""
    values = editor.values(index)
    if values is None or values.dtype != np.float32 or values.ndim > 4 or not np.isfinite(values).all():
        return None
    fits = values.size == 1 or values.size == values.shape[-1] == channels
    return np.broadcast_to(values.ravel(), channels) if fits else None


def prelu_as_convs(graph: Subgraph) -> Subgraph:
    """
    before: PRELU(x, a)
    after:  x + scale(RELU(scale(x, -1)), 1 - a)

    The sum fuses into the second convolution, in place, which beats one convolution and a separate ADD.
    """
    editor = Editor(graph)

    def rewrite(op: Op) -> bool:
        if op.name != "PRELU" or not editor.is_image(x := op.operands[0]) or editor.channels(x) % 4:
            return False
        slope = per_channel(editor, operand(op, 1), editor.channels(x))
        if slope is None:
            return False
        correction = editor.scale(editor.scale(x, -1, activation="RELU"), 1 - slope)
        editor.add("ADD", (correction, x), op.outputs[0])
        return True

    return editor.rewrite(rewrite)


def clamp_in_conv(graph: Subgraph) -> Subgraph:
    """
    before: ADD(x, y, RELU6)
    after:  scale(ADD(x, y), 1, RELU6)
    """
    editor = Editor(graph)

    def rewrite(op: Op) -> bool:
        if op.name != "ADD" or activation_of(op) not in _CLAMPS or not all(map(editor.is_blocked, op.operands)):
            return False
        total = editor.like(op.outputs[0])
        editor.ops.append(replace(op, outputs=(total,), options={**op.options, ACTIVATION: "NONE"}))
        editor.scale(total, 1, op.outputs[0], activation=activation_of(op))
        return True

    return editor.rewrite(rewrite)


def spread_gates(graph: Subgraph) -> Subgraph:
    """
    before: MUL(x[n, h, w, c], gate[n, 1, 1, c]), as in squeeze-and-excite
    after:  MUL(x, RESIZE_NEAREST_NEIGHBOR(gate, h, w))
    """
    editor = Editor(graph)

    def rewrite(op: Op) -> bool:
        if op.name not in ("ADD", "MUL") or len(op.operands) != 2 or not all(map(editor.is_blocked, op.operands)):
            return False
        gate, x = sorted(op.operands, key=lambda index: editor.shape(index)[1:3] != (1, 1))
        batch, *size, channels = editor.shape(x)
        if editor.shape(gate) != (batch, 1, 1, channels) or None in size or size == [1, 1]:
            return False
        editor.ops.append(replace(op, inputs=(x, editor.upsample(gate, size))))
        return True

    return editor.rewrite(rewrite)


def depth_to_space_by_rows(graph: Subgraph) -> Subgraph:
    """
    before: DEPTH_TO_SPACE(x[h, w, 4c], 2)
    after:  RESHAPE(TRANSPOSE(RESHAPE(x, [h, w, 2, 2c]) to [h, 2, w, 2c]), [2h, 2w, c])

    Channel-last it moves long runs, and the reorders on both sides do the transposing for free.
    """
    editor = Editor(graph)

    def rewrite(op: Op) -> bool:
        if op.name != "DEPTH_TO_SPACE" or not editor.is_image(x := op.operands[0]) or not editor.pixels(x):
            return False
        (batch, height, width, _), block = editor.shape(x), op.options["block_size"]
        rows, run = batch and height and batch * height, editor.channels(x) // block
        cells = editor.reshape(x, (rows, width, block, run))
        swap = editor.constant([0, 2, 1, 3], np.int32)
        lines = editor.add("TRANSPOSE", (cells, swap), editor.copy(x, (rows, block, width, run)))
        editor.reshape(lines, editor.shape(op.outputs[0]), op.outputs[0])
        return True

    return editor.rewrite(rewrite)


def enter_blocks_before_sums(graph: Subgraph) -> Subgraph:
    """
    before: ADD(CONV_2D(x), y), where y is not in the blocked layout
    after:  ADD(CONV_2D(x), scale(y, 1))

    One reorder of y replaces a reorder out for the convolution and a reorder in for the sum.
    """
    editor = Editor(graph)

    def rewrite(op: Op) -> bool:
        if op.name != "ADD" or len(op.operands) != 2 or not all(map(editor.is_image, op.operands)):
            return False
        outside, inside = sorted(op.operands, key=editor.is_blocked)
        if editor.is_blocked(outside) or not editor.is_blocked(inside) or editor.shape(outside) != editor.shape(inside):
            return False
        editor.ops.append(replace(op, inputs=(editor.scale(outside, 1), inside)))
        return True

    return editor.rewrite(rewrite)
