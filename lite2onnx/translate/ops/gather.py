"""Reading by index."""

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import Span, arange, count_up_to, moved_axis, sliced, take, where
from lite2onnx.translate.builder.layout import positive_axis
from lite2onnx.translate.registry import translates


@translates("GATHER", kind="copies")
def gather(g: Builder, x: Value, indices: Value, *, axis: int, batch_dims: int) -> Value:
    axis = positive_axis(axis, x.rank)
    if batch_dims < 0:
        batch_dims += indices.rank
    if not 0 <= batch_dims <= min(axis, indices.rank):
        raise Malformed(f"{batch_dims} batch axes do not fit its operands")
    if not batch_dims:
        return take(g, x, indices, axis)
    # GatherND reads the axis that follows the batch; the axes that it passes come back afterwards.
    tuples = g.unsqueeze(g.cast(indices, np.int64), [-1])
    y = g.emit("GatherND", moved_axis(x, axis, batch_dims), tuples, batch_dims=batch_dims)
    passed = range(indices.rank, indices.rank + axis - batch_dims)
    picked = range(batch_dims, indices.rank)
    return y.transposed([*range(batch_dims), *passed, *picked, *range(passed.stop, y.rank)])


@translates("GATHER_ND", kind="copies")
def gather_nd(g: Builder, x: Value, indices: Value) -> Value:
    if indices.fixed(-1) > x.rank:
        raise Malformed(f"{indices.fixed(-1)} coordinates are too many for rank {x.rank}")
    shape = (*indices.shape[:-1], *x.shape[indices.fixed(-1) :])
    return g.emit("GatherND", x, g.cast(indices, np.int64), shape=shape)


@translates("EMBEDDING_LOOKUP", kind="copies")
def embedding_lookup(g: Builder, ids: Value, table: Value) -> Value:
    return take(g, table, ids)


@translates("HASHTABLE_LOOKUP", kind="bits")
def hashtable_lookup(g: Builder, wanted: Value, keys: Value, table: Value) -> tuple[Value, Value]:
    """The keys are sorted."""
    place = g.map("Max", count_up_to(g, keys, wanted) - 1, 0)
    found = take(g, keys, place).equals(wanted)
    rows = take(g, table, place)
    nothing = np.array("", object) if table.dtype.kind == "O" else 0
    return where(g.unsqueeze(found, range(1, rows.rank)), rows, nothing), g.cast(found, np.uint8)


@translates("ONE_HOT", kind="copies")
def one_hot(g: Builder, indices: Value, depth: Value, on: Value, off: Value, *, axis: int) -> Value:
    # Not ONNX's OneHot, which wraps negative indices around.
    hot = g.unsqueeze(g.cast(indices, np.int64), [-1]).equals(arange(g, *g.elements(depth)))
    return moved_axis(where(hot, g.reshape(on, []), g.reshape(off, [])), -1, axis)


@translates("WHERE", kind="bits")
def where_(g: Builder, condition: Value) -> Value:
    if not condition.rank:  # its place has no coordinates, and NonZero would give it one
        return sliced(g, where_(g, g.reshape(condition, [1])), {1: Span(0, 0)})
    return g.emit("NonZero", condition, shape=(condition.rank, None)).transposed((1, 0))
