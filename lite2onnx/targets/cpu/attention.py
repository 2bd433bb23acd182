"""Attention over a cache of keys and values, without the copies of that cache that a converter spells out."""

import math

import numpy as np

from lite2onnx.model import Model, Op, Shape
from lite2onnx.model.editor import Editor
from lite2onnx.model.operators import Facts, declare
from lite2onnx.passes.scope import on_reachable_subgraphs
from lite2onnx.program import Program
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.registry import translates

_COMPOSITE = "odml.scaled_dot_product_attention"
_PLAIN_ATTENTION = frozenset({"ADD", "BATCH_MATMUL", "BROADCAST_TO", "MUL", "RESHAPE", "SOFTMAX", "TRANSPOSE"})
"""A decomposition with anything else has more to it, such as a cap on the scores."""


def fuse_attention(program: Program) -> Program:
    """
    before: STABLEHLO_COMPOSITE(q, k, v, mask), which repeats k and v for each head, scales k, and transposes both
    after:  INTERNAL_ATTENTION(q, k, v, mask)
    """
    model = program.entry.model

    @Editor.rewrites("STABLEHLO_COMPOSITE")
    def fuse(editor: Editor, op: Op) -> bool:
        if not _is_plain_attention(model, op) or not _takes_heads(editor, op):
            return False
        scale = op.attributes.get("scale", 1 / math.sqrt(editor.channels(op.operands[0])))
        editor.add("INTERNAL_ATTENTION", op.operands, op.outputs[0], scale=scale)
        return True

    return on_reachable_subgraphs(fuse).rewrite(program)


def _is_plain_attention(model: Model, op: Op) -> bool:
    if op.options["name"] != _COMPOSITE or len(op.operands) != 4 or len(op.outputs) != 1:
        return False
    if not op.attributes.keys() <= {"scale"} or not isinstance(op.attributes.get("scale", 1), int | float):
        return False
    decomposition = model.subgraphs[op.callees[0]]
    return all(inner.name in _PLAIN_ATTENTION for inner in decomposition.ops)


def _takes_heads(editor: Editor, op: Op) -> bool:
    """Whether the operands are floats of [batch, tokens, heads, size], with one mask for all heads."""
    tensors = [editor.tensors[index] for index in (*op.operands, *op.outputs)]
    if not all(tensor.dtype == np.float32 and len(tensor.shape) == 4 and all(tensor.shape) for tensor in tensors):
        return False
    query, key, value, mask, result = (tensor.shape for tensor in tensors)
    batch, tokens, heads, size = query
    _, length, groups, _ = key
    if key != (batch, length, groups, size) or value != key or result != query:
        return False
    return (heads or 0) % (groups or 1) == 0 and mask in ((1, 1, tokens, length), (batch, 1, tokens, length))


@Editor.rewrites("DYNAMIC_UPDATE_SLICE")
def update_rows_in_one_copy(editor: Editor, op: Op) -> bool:
    """
    before: DYNAMIC_UPDATE_SLICE(cache[1, length, ...], rows[1, n, ...], start), which is two slices and their join
    after:  INTERNAL_UPDATE_ROWS(cache, rows, start)
    """
    cache, rows, start = op.operands
    axis = _only_shorter_axis(editor.shape(cache), editor.shape(rows))
    if axis is None or editor.tensors[cache].dtype != np.float32 or editor.tensors[start].data is not None:
        return False
    if any(size != 1 for size in editor.shape(cache)[:axis]) or editor.shape(start) != (len(editor.shape(cache)),):
        return False
    editor.add("INTERNAL_UPDATE_ROWS", op.operands, op.outputs[0], axis=axis)
    return True


def _only_shorter_axis(whole: Shape, part: Shape) -> int | None:
    if len(whole) != len(part) or not all(whole + part):
        return None
    axes = [axis for axis in range(len(whole)) if whole[axis] != part[axis]]
    if len(axes) == 1 and (part[axes[0]] or 0) < (whole[axes[0]] or 0):
        return axes[0]
    return None


declare("INTERNAL_ATTENTION", Facts(work="products"))
declare("INTERNAL_UPDATE_ROWS", Facts(work="none"))


@translates("INTERNAL_ATTENTION", internal=True)
def attention(g: Builder, query: Value, key: Value, value: Value, mask: Value, *, scale: float) -> Value:
    """The heads that share a key become further rows of one product, so that the cache need not be repeated."""
    batch, tokens, heads, size = (query.fixed(axis) for axis in range(4))
    length = key.fixed(1)
    groups = key.fixed(2)
    sharing = heads // groups
    # Without a batch axis, ONNX Runtime's product reads the cache as it lies, and the transposes vanish.
    matrices = [groups] if batch == 1 else [batch, groups]

    def by_group(cache: Value) -> Value:
        if batch == 1:
            return g.emit("Reshape", cache, [length, groups, size]).transposed((1, 0, 2))
        return cache.transposed((0, 2, 1, 3))

    rows = g.reshape((query * scale).transposed((0, 2, 1, 3)), [*matrices, sharing * tokens, size])
    swap = [*range(len(matrices)), len(matrices) + 1, len(matrices)]
    scores = g.emit("MatMul", rows, by_group(key).transposed(swap))
    shares = g.emit("Softmax", g.reshape(scores, [batch, heads, tokens, length]) + mask, axis=-1)
    mixed = g.emit("MatMul", g.reshape(shares, [*matrices, sharing * tokens, length]), by_group(value))
    return g.reshape(mixed, [batch, heads, tokens, size]).transposed((0, 2, 1, 3))


@translates("INTERNAL_UPDATE_ROWS", internal=True)
def update_rows(g: Builder, cache: Value, rows: Value, start: Value, *, axis: int) -> Value:
    """The axes before `axis` have size 1. As in LiteRT, the start is moved back until the rows fit."""
    count = rows.fixed(axis)
    first = g.scalar(g.elements(start)[axis])
    first = g.map("Clip", first, 0, cache.fixed(axis) - count)
    along_axis = np.eye(axis + 1, dtype=np.int64)[axis]
    indices = first * along_axis + np.outer(np.arange(count), along_axis).reshape(*[1] * axis, count, -1)
    return g.emit("ScatterND", cache, indices, rows)
