"""Attention, and the update of its cache."""

import numpy as np

from lite2onnx.model.operators import Facts, declare
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.registry import translates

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
