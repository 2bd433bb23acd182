"""Zero padding, and the operators next to it."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Op
from lite2onnx.model.editor import Editor
from lite2onnx.passes.images import NO_MARGIN, ImageEditor


@ImageEditor.rewrites("CONV_2D", "DEPTHWISE_CONV_2D")
def fold_spatial_pad(editor: ImageEditor, op: Op) -> bool:
    """
    before: CONV_2D(PAD(x, rows and columns), padding=VALID)
    after:  CONV_2D(x, leading_pad=rows and columns)
    """
    padded = op.operand(0)
    if padded not in editor.producers or op.options["padding"] != "VALID" or "leading_pad" in op.options:
        return False
    pad = editor.producers[padded]
    margins = editor.zero_margins(pad)
    if margins is None or not editor.same_meaning(pad.operands[0], padded):
        return False
    batch, rows, columns, channels = margins
    if batch != NO_MARGIN or channels != NO_MARGIN:
        return False
    options = {**op.options, "leading_pad": (rows, columns)}
    editor.ops.append(replace(op, inputs=(pad.operands[0], *op.inputs[1:]), options=options))
    return True


@Editor.rewrites("PAD", "PADV2")
def keep_pad_before_pool(editor: Editor, op: Op) -> bool:
    """
    before: MAX_POOL_2D(PAD(x))
    after:  MAX_POOL_2D(PADV2(x, -0.0))

    ONNX Runtime 1.24 folds a Pad of +0.0 into the pool's own padding, where the zeros no longer count.
    """
    if len(op.operands) < 2 or editor.tensors[op.operands[0]].dtype != np.float32:
        return False
    if len(op.operands) > 2:
        filler = editor.values(op.operands[2])
        if filler is None or filler.any():
            return False
    readers = (reader for index in op.outputs for reader in editor.readers[index])
    if not any(reader.name.endswith("POOL_2D") for reader in readers):
        return False
    editor.ops.append(replace(op, name="PADV2", inputs=(*op.operands[:2], editor.constant(-0.0))))
    return True
