"""Ragged tensors. Row i of one holds the values from `splits[i]` up to `splits[i + 1]`."""

from collections.abc import Sequence

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.translate.builder import Builder, Dim, Value
from lite2onnx.translate.builder.arrays import (
    Span,
    arange,
    as_declared,
    concat,
    filled,
    pick,
    reduce,
    sliced,
    take,
    where,
)
from lite2onnx.translate.ops.scatter import accumulate
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site


def _occurrences(g: Builder, numbers: Value, count: Dim) -> Value:
    return accumulate(g, filled(g, numbers.dims(), g.scalar(1)), g.cast(numbers, np.int64), count)


def _splits_of(g: Builder, lengths: Value) -> Value:
    return g.emit("CumSum", concat(g, [g.vector([0]), lengths], 0), g.scalar(0))


def row_numbers(g: Builder, splits: Value, count: Dim) -> Value:
    """The row of each of `count` values."""
    ends = _occurrences(g, sliced(g, splits, {0: Span(1)}), count + 1)
    return sliced(g, g.emit("CumSum", ends, g.scalar(0)), {0: Span(0, count)})


def _all_splits(g: Builder, partitions: Sequence[Value], kinds: Sequence[str]) -> list[Value]:
    """The splits of each ragged axis, from the outermost one in."""
    if len(kinds) != len(partitions) or kinds[0] == "VALUE_ROWIDS" or "FIRST_DIM_SIZE" in kinds[1:]:
        raise Malformed(f"its partitions are not {kinds!r:.80}")
    levels = []
    rows: Dim = 0
    for kind, partition in zip(kinds, partitions, strict=True):
        if kind == "FIRST_DIM_SIZE":
            rows = g.elements(partition)[0]
        elif kind == "ROW_SPLITS" and partition.rank:
            levels.append(g.cast(partition, np.int64))
            rows = pick(g, levels[-1], -1)
        elif kind == "VALUE_ROWIDS":
            levels.append(_splits_of(g, _occurrences(g, partition, rows)))
            rows = partition.dim(0)
        else:
            raise UnsupportedError(f"a partition by {kind!r:.40}")
    return levels


@translates("FlexRaggedTensorToTensor", custom=True, kind="copies")
def to_tensor(
    g: Builder, shape: Value, values: Value, default: Value, *partitions: Value,
    row_partition_types: tuple[str, ...], num_row_partition_tensors: int = 0,
) -> Value:  # fmt: skip
    """Rows are cut or filled up to `shape`, where a size of -1, or a scalar shape, asks for the longest row's."""
    del num_row_partition_tensors  # it counts the operands
    levels = _all_splits(g, partitions, row_partition_types)
    wanted = g.elements(shape) if shape.rank else [-1] * (len(levels) + values.rank)
    if not levels or len(wanted) != len(levels) + values.rank:
        raise Malformed(f"a shape of {len(wanted)} axes does not fit its values and partitions")

    def size(axis: int, longest: Dim) -> Dim:
        given = wanted[axis]
        if isinstance(given, Value):
            return where(given < 0, g.scalar(longest), given)
        return longest if given < 0 else given

    # Each place of the result gets the number of its row, level by level. One beyond the last stands for none.
    places = arange(g, size(0, levels[0].dim(0) - 1))
    for axis, splits in enumerate(levels, 1):
        lengths = sliced(g, splits, {0: Span(1)}) - sliced(g, splits, {0: Span(0, -1)})
        lengths = concat(g, [lengths, g.vector([0])], 0)
        rows = g.unsqueeze(g.map("Min", places, g.scalar(splits.dim(0) - 1)), [-1])
        columns = arange(g, size(axis, reduce(g, "ReduceMax", lengths, [0])))
        beyond = levels[axis].dim(0) - 1 if axis < len(levels) else values.dim(0)
        places = where(columns < take(g, lengths, rows), take(g, splits, rows) + columns, g.scalar(beyond))
    return take(g, concat(g, [values, filled(g, [1, *values.dims()[1:]], default)], 0), places)


@translates("FlexRaggedRange", custom=True)
def ranges(g: Builder, starts: Value, limits: Value, steps: Value, *, site: Site) -> tuple[Value, Value]:
    if starts.dtype.kind == "f":
        counts = g.map("Ceil", (limits - starts) / steps)
    else:  # the distance may not fit the operands' type
        counts = -((g.cast(starts, np.int64) - g.cast(limits, np.int64)) // g.cast(steps, np.int64))
    lengths = g.reshape(g.map("Max", g.cast(counts, np.int64), 0), [-1])
    splits = _splits_of(g, lengths)
    total = pick(g, splits, -1)
    rows = row_numbers(g, splits, g.elements(total)[0])
    first, step = (take(g, filled(g, lengths.dims(), x), rows) for x in (starts, steps))
    columns = arange(g, total) - take(g, splits, rows)
    return as_declared(g, splits, site.outputs[0]), first + g.cast(columns, step.dtype) * step
