"""Cutting, joining and padding."""

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.any_axes import any_axes
from lite2onnx.translate.builder import Builder, Dim, Value, arrays, known
from lite2onnx.translate.builder.arrays import (
    END,
    Span,
    arange,
    concat,
    larger,
    padded,
    pairs_per_axis,
    per_axis,
    sliced,
    smaller,
    take,
    where,
)
from lite2onnx.translate.builder.layout import positive_axis
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site

_LARGEST_STOP = np.iinfo(np.int32).max - 1
"""ONNX Runtime takes the next number to mean "to the end", in whichever direction the slice runs."""


@translates("CONCATENATION")
def concatenation(g: Builder, *parts: Value, axis: int) -> Value:
    return concat(g, [part if part.rank else g.reshape(part, [1]) for part in parts], axis)


@translates("PACK", kind="copies")
def pack(g: Builder, *parts: Value, axis: int, values_count: int) -> Value:
    if values_count != len(parts):
        raise Malformed(f"values_count is {values_count}, and it has {len(parts)} operands")
    return arrays.stack(g, parts, axis)


@translates("UNPACK", kind="copies")
def unpack(g: Builder, x: Value, *, axis: int, num: int, site: Site) -> list[Value]:
    _check_count(site, num)
    return [g.squeeze(part, [axis]) for part in arrays.split(g, x, [1] * num, axis)]


@translates("SPLIT", kind="copies")
@any_axes(0)
def split(g: Builder, axis: Value, x: Value, *, num_splits: int, site: Site) -> list[Value]:
    _check_count(site, num_splits)
    (along,) = axis.ints()
    along = positive_axis(along, x.rank)
    return arrays.split(g, x, [x.dim(along) // num_splits] * num_splits, along)


@translates("SPLIT_V", kind="copies")
@any_axes(2)
def split_v(g: Builder, x: Value, sizes: Value, axis: Value, *, num_splits: int, site: Site) -> list[Value]:
    _check_count(site, num_splits)
    (along,) = axis.ints()
    along = positive_axis(along, x.rank)
    given = per_axis(g, sizes, num_splits)
    rest = x.dim(along) - sum(given) - 1
    return arrays.split(g, x, [_unless_minus_one(size, size, rest) for size in given], along)


def _check_count(site: Site, count: int) -> None:
    if count != len(site.outputs) or not count:
        raise Malformed(f"it makes {count} parts, and the file lists {len(site.outputs)}")


def _either(condition: Value | bool, if_true: Dim, if_false: Dim) -> Dim:
    if isinstance(condition, Value):
        return where(condition, condition.g.scalar(if_true), condition.g.scalar(if_false))
    return if_true if condition else if_false


def _unless_minus_one(size: Dim, usually: Dim, otherwise: Dim) -> Dim:
    is_minus_one = size.equals(-1) if isinstance(size, Value) else size == -1
    return _either(is_minus_one, otherwise, usually)


@translates("SLICE", kind="copies")
def slice_(g: Builder, x: Value, begin: Value, size: Value) -> Value:
    starts = per_axis(g, begin, x.rank)
    sizes = per_axis(g, size, x.rank)
    spans = [Span(start, _unless_minus_one(n, start + n, END)) for start, n in zip(starts, sizes, strict=True)]
    return sliced(g, x, dict(enumerate(spans)))


@translates("STRIDED_SLICE", kind="copies")
def strided_slice(
    g: Builder, x: Value, begin: Value, end: Value, strides: Value, *,
    begin_mask: int, end_mask: int, ellipsis_mask: int, new_axis_mask: int, shrink_axis_mask: int, offset: bool,
) -> Value:  # fmt: skip
    starts = g.elements(begin)
    count = len(starts)
    stops = per_axis(g, end, count)
    steps = per_axis(g, strides, count)
    ellipses = _set_bits(ellipsis_mask, count)
    new = _set_bits(new_axis_mask & ~ellipsis_mask, count)
    rank = x.rank + len(new)
    if len(ellipses) > 1 or count - len(ellipses) > rank:
        raise Malformed(f"its {count} entries do not fit an input of rank {x.rank}")
    axes = list(range(count))
    for ellipsis in ellipses:  # what follows it counts from the end
        axes[ellipsis + 1 :] = range(rank - count + ellipsis + 1, rank)
    x = g.unsqueeze(x, [axes[i] for i in new])

    spans = {}
    shrunk = []
    for i, axis in enumerate(axes):
        if i in ellipses or i in new:
            continue
        start = None if begin_mask >> i & 1 else starts[i]
        if shrink_axis_mask >> i & 1:
            index = _from_the_front(_either(steps[i] > 0, 0, -1) if start is None else start, x, axis)
            spans[axis] = Span(index, index + 1)
            shrunk.append(axis)
            continue
        stop = None if end_mask >> i & 1 else stops[i]
        if offset and stop is not None:
            stop = _first_index(x, axis, start, steps[i]) + stop
        spans[axis] = _span(x, axis, start, stop, steps[i])
    return g.squeeze(sliced(g, x, spans), shrunk)


def _set_bits(mask: int, count: int) -> list[int]:
    return [position for position in range(count) if mask >> position & 1]


def _from_the_front(index: Dim, x: Value, axis: int) -> Dim:
    if isinstance(index, int) and index >= 0:
        return index
    return _either(index < 0, index + x.dim(axis), index)


def _first_index(x: Value, axis: int, start: Dim | None, step: Dim) -> Dim:
    """Where a slice begins: at most one place outside the axis, on the side that it moves towards."""
    lowest = _either(step > 0, 0, -1)
    highest = x.dim(axis) + lowest
    if start is None:
        return _either(step > 0, lowest, highest)
    return smaller(larger(_from_the_front(start, x, axis), lowest), highest)


def _span(x: Value, axis: int, start: Dim | None, stop: Dim | None, step: Dim) -> Span:
    """Python's slice, as ONNX's Slice takes it."""
    if known([step]) == (0,):
        raise Malformed("a stride is zero")
    forwards = step > 0
    if stop is None:
        stop = _either(forwards, END, -END)
    elif forwards is not True:
        stop = smaller(stop, _LARGEST_STOP)
    if start is None:
        return Span(_either(forwards, 0, -1), stop, step)
    if forwards is not True and not (isinstance(start, int) and start >= -1):
        # Backwards from before the axis there is nothing, where ONNX would start at the first element.
        stop = _either(forwards, stop, _either(start + x.dim(axis) < 0, 0, stop))
        start = _either(forwards, start, larger(start, -larger(x.dim(axis), 1)))
    return Span(start, stop, step)


@translates("REVERSE_V2", kind="copies")
@any_axes(1)
def reverse_v2(g: Builder, x: Value, axes: Value) -> Value:
    return sliced(g, x, dict.fromkeys(axes.ints(), Span(-1, -END, -1)))


def _margins(g: Builder, x: Value, paddings: Value) -> dict[int, tuple[Dim, Dim]]:
    return dict(enumerate(pairs_per_axis(g, paddings, x.rank)))


@translates("PAD", "PADV2", kind="copies")
def pad(g: Builder, x: Value, paddings: Value, value: Value | None = None) -> Value:
    return padded(g, x, _margins(g, x, paddings), 0 if value is None else g.reshape(value, []))


@translates("MIRROR_PAD", kind="copies")
def mirror_pad(g: Builder, x: Value, paddings: Value, *, mode: str) -> Value:
    margins = _margins(g, x, paddings)
    if mode == "REFLECT":
        return padded(g, x, margins, mode="reflect")
    for axis, (before, after) in margins.items():
        if known([before, after]) != (0, 0):
            size = x.dim(axis)
            position = (arange(g, before + size + after) - before) % larger(2 * size, 1)
            x = take(g, x, g.map("Min", position, 2 * size - 1 - position), axis)
    return x


@translates("DILATE", kind="copies")
def dilate(g: Builder, x: Value, dilations: Value, value: Value) -> Value:
    for axis, factor in enumerate(per_axis(g, dilations, x.rank)):
        if isinstance(factor, int) and factor < 1:
            raise Malformed(f"it dilates by {factor}")
        if known([factor]) != (1,):
            dims = x.dims()
            spread = padded(g, g.unsqueeze(x, [axis + 1]), {axis + 1: (0, factor - 1)}, g.reshape(value, []))
            spread = g.reshape(spread, [*dims[:axis], dims[axis] * factor, *dims[axis + 1 :]])
            x = sliced(g, spread, {axis: Span(0, (dims[axis] - 1) * factor + 1)})
    return x


@translates("DYNAMIC_UPDATE_SLICE", kind="copies")
def dynamic_update_slice(g: Builder, x: Value, update: Value, start: Value) -> Value:
    if update.rank != x.rank:
        raise Malformed(f"an update of rank {update.rank} does not fit rank {x.rank}")
    window = {}
    for axis, wanted in enumerate(per_axis(g, g.cast(start, np.int64), x.rank)):
        if x.shape[axis] is None or x.shape[axis] != update.shape[axis]:
            first = larger(smaller(wanted, x.dim(axis) - update.dim(axis)), 0)
            window[axis] = Span(first, first + update.dim(axis))
    # Grow the update to the operand's size, one axis at a time.
    while window:
        axis, span = window.popitem()
        before, after = (sliced(g, x, window | {axis: part}) for part in (Span(0, span.start), Span(span.stop)))
        update = concat(g, [before, update, after], axis)
    return g.reshape(update, x.dims())
