"""Residual connections that gain channels on the way. ONNX Runtime pads only outside its blocked layout."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import ACTIVATION, Op, Subgraph
from lite2onnx.model.constants import Weights
from lite2onnx.passes.images import NO_MARGIN, ImageEditor
from lite2onnx.targets.cpu.layout import BlockedEditor


def sum_without_channel_pad(graph: Subgraph, block: int) -> Subgraph:
    """
    before: ADD(CONV_2D(x, [k, m]), PAD(y, channels)), where y and the padding are whole blocks
    after:  CONCATENATION(ADD(CONV_2D(x, k), y), CONV_2D(x, m))

    A RELU after the sum moves into both parts, where it fuses.
    """
    editor = BlockedEditor(graph)

    def rewrite(last: Op) -> bool:
        add = _with_its_relu(editor, last)
        if not (terms := _conv_and_padded(editor, add)):
            return False
        conv, y = terms
        shared = editor.channels(y)
        if shared % block or editor.channels(add.outputs[0]) % block:
            return False
        convolved = _some_filters(editor, conv, slice(shared), "NONE")
        first = editor.add("ADD", (convolved, y), editor.like(y), **add.options)
        second = _some_filters(editor, conv, slice(shared, None), add.activation)
        editor.add("CONCATENATION", (first, second), add.outputs[0], axis=3)
        return True

    return editor.rewrite(rewrite)


def _with_its_relu(editor: ImageEditor, op: Op) -> Op:
    """For a RELU of a sum, one ADD that does both."""
    if op.name != "RELU" or editor.only_reader(x := op.operands[0]) is not op:
        return op
    add = editor.producers.get(x)
    if add is None or add.name != "ADD" or add.activation != "NONE":
        return op
    return replace(add, outputs=op.outputs, options={**add.options, ACTIVATION: "RELU"})


def _conv_and_padded(editor: BlockedEditor, add: Op) -> tuple[Op, int] | None:
    """Of such a sum, the convolution, and the image that has zeros put after its channels."""
    if add.name != "ADD" or not all(map(editor.is_blocked, (*add.operands, *add.outputs))):
        return None
    pad, conv = sorted((editor.producers[x] for x in add.operands), key=lambda op: op.name != "PAD")
    if conv.name != "CONV_2D" or not editor.is_plain_conv(conv) or not editor.ends_a_conv(conv.outputs[0]):
        return None
    margins = editor.zero_margins(pad)
    if margins is None or editor.shape(pad.outputs[0]) != editor.shape(conv.outputs[0]):
        return None
    *others, (before, after) = margins
    return (conv, pad.operands[0]) if others == [NO_MARGIN] * 3 and after and not before else None


def _some_filters(editor: ImageEditor, conv: Op, part: slice, activation: str) -> int:
    x, *weights = conv.operands
    kept = [editor.constant(Weights(editor.tensors[index]).real(np.float32)[part]) for index in weights]
    result = editor.like(conv.outputs[0], channels=editor.shape(kept[0])[0])
    return editor.add("CONV_2D", (x, *kept), result, **{**conv.options, ACTIVATION: activation})
