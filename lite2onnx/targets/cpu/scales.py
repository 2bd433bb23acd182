"""Saving the pass over an image that a `scale`, which is a 1x1 depthwise convolution, takes."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Array, Op, Subgraph
from lite2onnx.model.operators import ELEMENTWISE, declare
from lite2onnx.passes.images import NO_MARGIN, ImageEditor
from lite2onnx.targets.cpu.layout import BlockedEditor
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.registry import translates


def clamp_sums_in_sixths(graph: Subgraph) -> Subgraph:
    """
    before: ADD(CONV_2D(x), y, RELU6)
    after:  scale(INTERNAL_HARD_SIGMOID(ADD(CONV_2D(x), y), 1 / 6), 6)

    From 1.25, ONNX Runtime fuses a HardSigmoid after such a sum into the convolution, but not a Clip. The factor 6
    goes into the convolutions that follow, and a further sum of this kind is taken in sixths as well.
    """
    editor = BlockedEditor(graph)
    sixths: dict[int, int] = {}

    def rewrite(op: Op) -> bool:
        if not (terms := _clamped_terms(editor, op)):
            return False
        convolved, other = terms
        y = op.outputs[0]
        take_sixths = (editor.is_plain_conv(reader) or _clamped_terms(editor, reader) for reader in editor.readers[y])
        if other not in sixths and not all(take_sixths):
            return False
        slope = 1 / 6
        if other in sixths:  # ONNX Runtime folds the product into the weights
            convolved = editor.add("MUL", (convolved, editor.constant(slope)), editor.like(y))
            other = sixths[other]
            slope = 1
        total = editor.add("ADD", (convolved, other), editor.like(y))
        sixths[y] = editor.add("INTERNAL_HARD_SIGMOID", (total,), editor.like(y), slope=float(slope))
        editor.scale(sixths[y], 6, y)
        return True

    return editor.rewrite(rewrite)


def _clamped_terms(editor: BlockedEditor, op: Op) -> tuple[int, int] | None:
    """The operands of a sum with RELU6 that fuses into a convolution, that convolution's result first."""
    if op.name != "ADD" or op.activation != "RELU6" or not all(map(editor.is_blocked, op.operands)):
        return None
    a, b = op.operands
    for convolved, other in ((a, b), (b, a)):
        if editor.ends_a_conv(convolved) and editor.shape(a) == editor.shape(b):
            return convolved, other
    return None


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
        if not _has_no_padding(editor, op):
            return False
        bias = editor.constant(_moved_bias(editor, op, kernel * offsets))
    editor.ops.append(replace(op, inputs=(scale.operands[0], editor.constant(kernel * factors), bias)))
    return True


def _is_scale(editor: ImageEditor, op: Op) -> bool:
    if op.name != "DEPTHWISE_CONV_2D" or not editor.is_plain_conv(op) or op.activation != "NONE":
        return False
    strides = op.options["stride_h"], op.options["stride_w"]
    return editor.size(op.operands[1]) == strides == (1, 1) and "leading_pad" not in op.options


def _has_no_padding(editor: ImageEditor, op: Op) -> bool:
    if any(margin != NO_MARGIN for margin in op.options.get("leading_pad", ())):
        return False
    return op.options["padding"] == "VALID" or editor.pixels(op.operands[1]) == 1


def _moved_bias(editor: ImageEditor, op: Op, products: Array) -> Array:
    summed = (1, 2, 3) if op.name == "CONV_2D" else (0, 1, 2)
    bias = editor.real_values(op.operand(2))
    return np.asarray(products.sum(summed, np.float64) + (0 if bias is None else bias))


declare("INTERNAL_HARD_SIGMOID", ELEMENTWISE)


@translates("INTERNAL_HARD_SIGMOID", internal=True)
def hard_sigmoid(g: Builder, x: Value, *, slope: float) -> Value:
    """x times the slope, clamped to [0, 1]."""
    return g.map("HardSigmoid", x, alpha=slope, beta=0.0)
