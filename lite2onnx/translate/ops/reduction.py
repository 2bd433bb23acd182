"""Reductions, running sums and sorting."""

import functools
import math
from collections.abc import Callable, Sequence

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.any_axes import any_axes
from lite2onnx.translate.builder import Builder, Dim, Value, qdq
from lite2onnx.translate.builder.arrays import as_declared, filled, finite_range, larger, product, reduce, top_k, where
from lite2onnx.translate.builder.layout import NCHW, without
from lite2onnx.translate.ops import integers
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site


def _axes(x: Value, axes: Value) -> list[int]:
    return sorted({x.order[x.axis(axis)] for axis in axes.ints()}) if x.rank else []


def _count(x: Value, axes: Sequence[int]) -> Dim:
    """How many elements go into each result."""
    return product([x.dim(axis) for axis in axes])


def _unless_empty(
    g: Builder, x: Value, axes: Sequence[int], keep_dims: bool, reduced: Callable[[], Value], of_nothing: float
) -> Value:
    """`reduced()`, or `of_nothing` where there are no elements to reduce: LiteRT and ONNX differ on that."""
    count = _count(x, axes)
    if isinstance(count, Value):
        return where(count.equals(0), of_nothing, reduced())
    if count:
        return reduced()
    dims = [1 if axis in axes else x.dim(axis) for axis in range(x.rank) if keep_dims or axis not in axes]
    return filled(g, dims, g.const(of_nothing, x.dtype))


def _total(name: str, op_type: str) -> None:
    @translates(name)
    @any_axes(1)
    def total(g: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
        return integers.reduce(g, op_type, x, _axes(x, axes), keep_dims)


def _extreme(name: str, op_type: str, end: int) -> None:
    @translates(name, kind="copies")
    @any_axes(1)
    def extreme(g: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
        over = _axes(x, axes)
        reduced = functools.partial(integers.reduce, g, op_type, x, over, keep_dims)
        return _unless_empty(g, x, over, keep_dims, reduced, finite_range(x.dtype)[end])


_total("SUM", "ReduceSum")
_total("REDUCE_PROD", "ReduceProd")
_extreme("REDUCE_MAX", "ReduceMax", 0)
_extreme("REDUCE_MIN", "ReduceMin", 1)


def _any(g: Builder, x: Value, axes: Value, keep_dims: bool) -> Value:
    return reduce(g, "ReduceSum", g.cast(x, np.int32), _axes(x, axes), keep_dims) > 0


@translates("REDUCE_ANY")
@any_axes(1)
def reduce_any(g: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    return _any(g, x, axes, keep_dims)


@translates("REDUCE_ALL")
@any_axes(1)
def reduce_all(g: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    return ~_any(g, ~x, axes, keep_dims)


@translates("MEAN")
@any_axes(1)
def mean(g: Builder, x: Value, axes: Value, *, keep_dims: bool, site: Site) -> Value:
    over = _axes(x, axes)
    if x.dtype.kind != "f":
        total = integers.reduce(g, "ReduceSum", g.cast(x, np.int64), over, keep_dims)
        return g.cast(total / larger(_count(x, over), 1), x.dtype)
    if over == [1, 2] and x.order == NCHW and 0 not in x.shape:
        # Unlike ReduceMean, this has an integer kernel and stays in the CPU's blocked layout.
        pooled = g.emit("GlobalAveragePool", x.as_stored, order=NCHW)
        return pooled if keep_dims else g.squeeze(pooled, over)
    of_nothing = math.nan
    if quantization := site.outputs[0].quantization:  # LiteRT stores a 0
        of_nothing = float(-quantization.zero_point.flat[0] * quantization.scale.flat[0])
    return _unless_empty(g, x, over, keep_dims, lambda: reduce(g, "ReduceMean", x, over, keep_dims), of_nothing)


def _arg_reduction(name: str, op_type: str) -> None:
    @translates(name)
    @any_axes(1)
    def arg_reduction(g: Builder, x: Value, axis: Value, *, output_type: str, site: Site) -> Value:
        del output_type  # it repeats the result's type, or is left at FLOAT32
        (over,) = _axes(x, axis)
        ranked = qdq.integers(x) if x.qtype and x.qtype.per_tensor else x
        index = g.emit(op_type, ranked.as_stored, axis=x.axis(over), keepdims=0, order=without(x.order, [over]))
        return as_declared(g, index, site.outputs[0])


_arg_reduction("ARG_MAX", "ArgMax")
_arg_reduction("ARG_MIN", "ArgMin")


@translates("CUMSUM")
def cumsum(g: Builder, x: Value, axis: Value, *, exclusive: bool, reverse: bool) -> Value:
    (along,) = g.elements(axis)
    if isinstance(along, Value):
        return g.emit("CumSum", x, along, exclusive=int(exclusive), reverse=int(reverse))
    stored_axis = g.scalar(x.axis(along))
    return g.emit("CumSum", x.as_stored, stored_axis, exclusive=int(exclusive), reverse=int(reverse), order=x.order)


@translates("TOPK_V2", kind="copies")
def topk_v2(g: Builder, x: Value, k: Value, *, site: Site) -> tuple[Value, Value]:
    values, indices = top_k(g, x, *g.elements(k))
    return values, as_declared(g, indices, site.outputs[1])


@translates("UNIQUE", kind="copies")
def unique(g: Builder, x: Value, *, idx_out_type: str) -> tuple[Value, Value]:
    if idx_out_type not in ("INT32", "INT64"):
        raise Malformed(f"its indices cannot be {idx_out_type}")
    values, _, positions = g.emit_many("Unique", x, shapes=[(None,), (None,), x.shape], sorted=0)
    return values, g.cast(positions, idx_out_type.lower())
