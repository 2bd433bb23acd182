"""Zero padding, and the operators next to it."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Op, Subgraph
from lite2onnx.passes.editor import Editor, operand, zero_margins

_WIDEST_IDENTITY = 512
"""Beyond this, multiplying by an identity costs more than leaving the blocked layout."""


def fold_spatial_pad(graph: Subgraph) -> Subgraph:
    """
    before: CONV_2D(PAD(x, rows and columns), padding=VALID)
    after:  CONV_2D(x, leading_pad=rows and columns)
    """
    editor = Editor(graph)

    def fold(op: Op) -> bool:
        if op.name not in ("CONV_2D", "DEPTHWISE_CONV_2D") or op.options["padding"] != "VALID":
            return False
        padded = operand(op, 0)
        pad = None if padded is None else editor.producers.get(padded)
        margins = pad and zero_margins(editor, pad)
        if not pad or not margins or margins[0] != (0, 0) or margins[3] != (0, 0) or "leading_pad" in op.options:
            return False
        if not editor.same_meaning(pad.operands[0], pad.outputs[0]):
            return False
        options = {**op.options, "leading_pad": tuple(margins[1:3])}
        editor.ops.append(replace(op, inputs=(pad.operands[0], *op.inputs[1:]), options=options))
        return True

    return editor.rewrite(fold)


def keep_pad_before_pool(graph: Subgraph) -> Subgraph:
    """
    before: MAX_POOL_2D(PAD(x))
    after:  MAX_POOL_2D(PADV2(x, -0.0))

    ONNX Runtime 1.24 folds a Pad of +0.0 into the pool's own padding, where the zeros no longer count.
    """
    editor = Editor(graph)

    def mark(op: Op) -> bool:
        if (
            op.name not in ("PAD", "PADV2")
            or len(op.operands) < 2
            or editor.tensors[op.operands[0]].dtype != np.float32
        ):
            return False
        value = np.zeros(1) if len(op.operands) == 2 else editor.values(op.operands[2])
        feeds_a_pool = any(reader.name.endswith("POOL_2D") for index in op.outputs for reader in editor.readers[index])
        if not feeds_a_pool or value is None or value.any():
            return False
        editor.ops.append(replace(op, name="PADV2", inputs=(*op.operands[:2], editor.constant(-0.0))))
        return True

    return editor.rewrite(mark)


def channel_pad_as_conv(graph: Subgraph) -> Subgraph:
    """
    before: PAD(x, channels)
    after:  CONV_2D(x, a 1x1 identity with rows of zeros)
    """
    editor = Editor(graph)

    def convolve(op: Op) -> bool:
        margins = zero_margins(editor, op)
        if not margins or margins[:3] != [(0, 0)] * 3 or not editor.is_image(x := op.operands[0]):
            return False
        if x not in editor.producers or editor.channels(op.outputs[0]) > _WIDEST_IDENTITY:
            return False
        editor.mix(x, np.pad(np.eye(editor.channels(x)), [margins[3], (0, 0)]), op.outputs[0])
        return True

    return editor.rewrite(convolve)
