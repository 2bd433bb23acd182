"""Running products, rolls, bands and searches along an axis."""

import math
import operator
from collections.abc import Callable

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.any_axes import any_axes
from lite2onnx.translate.builder import Builder, Dim, Value, scopes
from lite2onnx.translate.builder.arrays import (
    END,
    Span,
    arange,
    as_declared,
    larger,
    reduce,
    sliced,
    smaller,
    take,
    where,
)
from lite2onnx.translate.builder.layout import positive_axis
from lite2onnx.translate.ops.flex.elementwise import log1p
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site


def _log_of_sum(a: Value, b: Value) -> Value:
    g = a.g
    high = g.map("Max", a, b)
    gap = where(a.equals(b), 0, -g.map("Abs", a - b))  # two infinities have no difference
    return high + log1p(g, g.map("Exp", gap))


def _running(name: str, combine: Callable[[Value, Value], Value], neutral: float) -> None:
    @translates(name, custom=True)
    @any_axes(1)
    def running(g: Builder, x: Value, axis: Value, *, exclusive: bool = False, reverse: bool = False) -> Value:
        """Each element takes in the one 1, 2, 4 ... places before it."""
        along = positive_axis(axis.ints()[0], x.rank)
        length = x.dim(along)
        direction = {along: Span(-1, -END, -1)} if reverse else {}

        def earlier(x: Value, distance: Dim) -> Value:
            places = arange(g, length) - distance
            exists = g.unsqueeze(places >= 0, range(1, x.rank - along))
            return where(exists, take(g, x, g.map("Max", places, 0), along), neutral)

        def trip(_: Value, carried: list[Value]) -> tuple[Value, list[Value], list[Value]]:
            x, distance = carried
            return distance * 2 < g.scalar(length), [combine(x, earlier(x, distance)), distance * 2], []

        x = sliced(g, x, direction)
        if exclusive:
            x = earlier(x, 1)
        if isinstance(length, Value):
            (x, _), _ = scopes.loop(g, trip, [x, g.scalar(1)], condition=length > 1)
        else:
            for bit in range(max(length - 1, 0).bit_length()):
                x = combine(x, earlier(x, 1 << bit))
        return sliced(g, x, direction)


_running("FlexCumprod", operator.mul, 1)
_running("FlexCumulativeLogsumexp", _log_of_sum, -math.inf)


@translates("FlexRoll", custom=True, kind="copies")
@any_axes(2)
def roll(g: Builder, x: Value, shifts: Value, axes: Value) -> Value:
    amounts = g.elements(shifts)
    if len(amounts) != axes.size:
        raise Malformed(f"it has {len(amounts)} shifts for {axes.size} axes")
    for axis, shift in zip(axes.ints(), amounts, strict=True):
        length = x.dim(positive_axis(axis, x.rank))
        x = take(g, x, (arange(g, length) - shift) % larger(length, 1), axis)
    return x


@translates("FlexMatrixBandPart", custom=True, kind="copies")
def band_part(g: Builder, x: Value, below: Value, above: Value) -> Value:
    """A negative count keeps that whole triangle."""
    below, above = (g.scalar(g.elements(count)[0]) for count in (below, above))
    offsets = arange(g, x.dim(-1)) - g.unsqueeze(arange(g, x.dim(-2)), [1])
    return where(((below < 0) | (-offsets <= below)) & ((above < 0) | (offsets <= above)), x, 0)


@translates("FlexMatrixDiagPart", custom=True, kind="copies")
def diagonal(g: Builder, x: Value, *, offset: int = 0) -> Value:
    *outer, rows, columns = x.dims()
    top, left = max(-offset, 0), max(offset, 0)
    places = arange(g, larger(smaller(rows - top, columns - left), 0)) * (columns + 1) + (top * columns + left)
    return take(g, g.reshape(x, [*outer, rows * columns]), places, -1)


def _search(name: str, goes_before: Callable[[Value, Value], Value]) -> None:
    @translates(name, custom=True)
    def search(g: Builder, rows: Value, values: Value, *, site: Site) -> Value:
        earlier = goes_before(g.unsqueeze(rows, [1]), g.unsqueeze(values, [2]))
        return as_declared(g, reduce(g, "ReduceSum", g.cast(earlier, np.int32), [2]), site.outputs[0])


_search("FlexLowerBound", operator.lt)
_search("FlexUpperBound", operator.le)
