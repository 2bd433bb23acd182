"""Reductions, running sums and sorting."""

import numpy as np

from lite2onnx.translate import qdq
from lite2onnx.translate.any_axes import any_axes
from lite2onnx.translate.arrays import product, reduce, top_k
from lite2onnx.translate.builder import Builder
from lite2onnx.translate.layout import NCHW, without
from lite2onnx.translate.registry import Kind, translates
from lite2onnx.translate.site import Site
from lite2onnx.translate.value import Value


def _axes(x: Value, axes: Value) -> list[int]:
    return sorted({x.order[x.axis(axis)] for axis in axes.ints()}) if x.rank else []


def _reduction(name: str, op_type: str, kind: Kind = "computes") -> None:
    @translates(name, kind=kind)
    @any_axes(1)
    def reduction(g: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
        return reduce(g, op_type, x, _axes(x, axes), keep_dims)


_reduction("SUM", "ReduceSum")
_reduction("REDUCE_PROD", "ReduceProd")
_reduction("REDUCE_MAX", "ReduceMax", "copies")
_reduction("REDUCE_MIN", "ReduceMin", "copies")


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
def mean(g: Builder, x: Value, axes: Value, *, keep_dims: bool) -> Value:
    over = _axes(x, axes)
    if x.dtype.kind != "f":
        total = reduce(g, "ReduceSum", g.cast(x, np.int64), over, keep_dims)
        return g.cast(total / product([x.dim(axis) for axis in over]), x.dtype)
    if over == [1, 2] and x.order == NCHW:
        # Unlike ReduceMean, this has an integer kernel and stays in the CPU's blocked layout.
        pooled = g.emit("GlobalAveragePool", x.as_stored, order=NCHW)
        return pooled if keep_dims else g.squeeze(pooled, over)
    return reduce(g, "ReduceMean", x, over, keep_dims)


def _arg_reduction(name: str, op_type: str) -> None:
    @translates(name)
    @any_axes(1)
    def arg_reduction(g: Builder, x: Value, axis: Value, *, output_type: str, site: Site) -> Value:
        del output_type  # it repeats the result's type, or is left at FLOAT32
        (over,) = _axes(x, axis)
        ranked = qdq.integers(x) if x.encoding and x.encoding.per_tensor else x
        index = g.emit(op_type, ranked.as_stored, axis=x.axis(over), keepdims=0, order=without(x.order, [over]))
        return g.cast(index, site.outputs[0].dtype)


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
    return values, g.cast(indices, site.outputs[1].dtype)


@translates("UNIQUE", kind="copies")
def unique(g: Builder, x: Value, *, idx_out_type: str) -> tuple[Value, Value]:
    values, _, positions = g.emit_many("Unique", x, shapes=[(None,), (None,), x.shape], sorted=0)
    return values, g.cast(positions, idx_out_type.lower())
