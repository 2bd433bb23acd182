"""Broadcasts along short rows. ONNX Runtime starts its loop anew for each row, at the cost of some 100 elements."""

import math
from dataclasses import replace

from lite2onnx.model import Op, Subgraph
from lite2onnx.model.editor import Editor
from lite2onnx.model.operators import facts

_LONGEST_FLOAT_ROW = 16
_LONGEST_8_BIT_ROW = 128
_FEWEST_ROWS = 128
_FEWEST_REPEATS = 4


def lengthen_broadcast_rows(graph: Subgraph) -> Subgraph:
    """
    before: MUL(x[n, h, w, 3], a[3])
    after:  MUL(x, TILE(a) to [w, 3])
    """
    editor = Editor(graph)
    channel_first = _channel_first(editor)
    tiled: dict[tuple[int, int], int] = {}

    def lengthen(op: Op) -> bool:
        if op.name not in ("ADD", "DIV", "MUL", "SUB"):
            return False
        y = op.outputs[0]
        shape = editor.shape(y)
        if len(shape) < 3 or not (repeats := shape[-2]) or repeats < _FEWEST_REPEATS:
            return False
        if not 1 < editor.channels(y) <= _longest_row(editor, op, channel_first):
            return False
        if math.prod(size or 1 for size in shape[:-1]) < _FEWEST_ROWS:
            return False
        whole, row = sorted(op.operands, key=lambda index: editor.shape(index)[-2:] != shape[-2:])
        if editor.shape(whole)[-2:] != shape[-2:] or (1, *editor.shape(row))[-2:] != (1, shape[-1]):
            return False
        if (row, repeats) not in tiled:
            tiled[row, repeats] = _tiled(editor, row, repeats)
        inputs = tuple(tiled[row, repeats] if index == row else index for index in op.operands)
        editor.ops.append(replace(op, inputs=inputs))
        return True

    return editor.rewrite(lengthen)


def _longest_row(editor: Editor, op: Op, channel_first: set[int]) -> int:
    quantizations = [editor.tensors[index].quantization for index in op.operands]
    if not any(quantizations):
        return 0 if op.outputs[0] in channel_first else _LONGEST_FLOAT_ROW
    # Integer kernels are channel-last, wherever their operands come from.
    have_one_scale = all(each and each.per_tensor for each in quantizations)
    is_8_bit = editor.tensors[op.outputs[0]].dtype.itemsize == 1 and have_one_scale
    return _LONGEST_8_BIT_ROW if is_8_bit and op.name != "DIV" else 0


def _channel_first(editor: Editor) -> set[int]:
    """The images that come from convolutions and pools. Their rows are whole planes."""
    found: set[int] = set()
    for op in editor.graph.ops:
        known = facts(op.name)
        keeps_order = op.name not in ("BATCH_MATMUL", "FULLY_CONNECTED", "RESHAPE")
        if known.least_rank == 4 or (keeps_order and not found.isdisjoint(op.operands)):
            found.update(op.outputs)
    return found


def _tiled(editor: Editor, row: int, repeats: int) -> int:
    if len(editor.shape(row)) == 1:
        row = editor.reshape(row, (1, editor.channels(row)))
    *outer, _, length = editor.shape(row)
    multiples = editor.integers([1] * len(outer) + [repeats, 1])
    return editor.add("TILE", (row, multiples), editor.copy(row, (*outer, repeats, length)))
