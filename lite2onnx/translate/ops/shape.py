"""Operators that read, make or change shapes and leave the elements in their order."""

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.translate.any_axes import any_axes
from lite2onnx.translate.builder import Builder, Complex, Value, known
from lite2onnx.translate.builder.arrays import (
    END,
    arange,
    as_declared,
    concat,
    fails_unless,
    filled,
    larger,
    per_axis,
    product,
    where,
)
from lite2onnx.translate.builder.layout import unit_axes
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site


@translates("RESHAPE", kind="copies")
def reshape(g: Builder, x: Value, shape: Value | None = None, *, new_shape: tuple[int, ...]) -> Value:
    if shape is not None and shape.rank == 1 and shape.dtype.kind == "i":
        dims = g.elements(shape)
    else:
        dims = [] if new_shape == (0,) else list(new_shape)  # old converters write a scalar's shape as [0]
    if any(size is not None and size < -1 for size in known(dims)) or known(dims).count(-1) > 1:
        raise Malformed(f"{list(known(dims))} is not a shape")
    if 0 in known(dims) and -1 in known(dims):
        # LiteRT leaves the empty axes out of both products.
        total = product([larger(size, 1) for size in x.dims()])
        dims[known(dims).index(-1)] = total // product([larger(size, 1) for size in dims])
    return g.reshape(x, dims)


@translates("SQUEEZE", kind="copies")
def squeeze(g: Builder, x: Value, *, squeeze_dims: tuple[int, ...], site: Site) -> Value:
    axes = squeeze_dims or unit_axes(x.shape)
    if squeeze_dims or None not in x.shape:
        return g.squeeze(x, axes)
    if x.rank - len(axes) != len(site.outputs[0].shape):
        raise UnsupportedError("the rank of its result depends on an open dimension; fix it with shapes=")
    # An open size of 1 would go too, and an ONNX result has one rank.
    y = g.squeeze(x, axes)
    sizes = g.vector(y.dims())
    return g.emit("Expand", y, fails_unless(g, ~sizes.equals(1), sizes), shape=y.shape)


@translates("EXPAND_DIMS", kind="copies")
@any_axes(1, new_axes=1)
def expand_dims(g: Builder, x: Value, axis: Value) -> Value:
    (new,) = axis.ints()
    return g.unsqueeze(x, [new])


@translates("SHAPE")
def shape(g: Builder, x: Value | Complex, *, out_type: str, site: Site) -> Value:
    del out_type  # it repeats the result's type
    if isinstance(x, Complex):
        x = x.real
    return as_declared(g, g.vector(x.dims()), site.outputs[0])


@translates("RANK")
def rank(g: Builder, x: Value | Complex) -> Value:
    if isinstance(x, Complex):
        x = x.real
    return g.const(x.rank, np.int32)


@translates("FILL", kind="copies")
def fill(g: Builder, shape: Value, value: Value) -> Value:
    return filled(g, g.elements(shape), g.reshape(value, []))


@translates("ZEROS_LIKE")
def zeros_like(g: Builder, x: Value) -> Value:
    return filled(g, x.dims(), g.const(0, x.dtype))


@translates("BROADCAST_TO", kind="copies")
def broadcast_to(g: Builder, x: Value, shape: Value) -> Value:
    return filled(g, g.elements(shape), x)


@translates("BROADCAST_ARGS")
def broadcast_args(g: Builder, a: Value, b: Value) -> Value:
    length = max(a.fixed(0), b.fixed(0))
    a, b = (concat(g, [g.const(np.ones(length - x.fixed(0), x.dtype)), x], 0) for x in (a, b))
    return where(a.equals(1), b, a)


@translates("RANGE")
def range_(g: Builder, start: Value, limit: Value, delta: Value) -> Value:
    if delta.is_constant and not delta.array.all():
        raise Malformed("its step is zero")
    start, limit, delta = (g.reshape(x, []) for x in (start, limit, delta))
    if start.dtype.kind != "f":
        return g.emit("Range", start, limit, delta)
    # ONNX counts in float64, where 0.3 / 0.1 of float32 is above 3. And LiteRT adds step by step.
    count = g.map("Ceil", (limit - start) / delta)
    if count.is_constant and not 0 <= count.array < END:
        raise Malformed("its steps do not lead from its start to its limit")
    (length,) = g.elements(g.cast(count, np.int64))
    return g.emit("CumSum", where(arange(g, length).equals(0), start, delta), g.scalar(0))


@translates("TILE", kind="copies")
def tile(g: Builder, x: Value, multiples: Value) -> Value:
    counts = per_axis(g, multiples, x.rank)
    if not x.rank:
        return x
    stored = [counts[axis] for axis in x.order]
    sizes = zip(x.as_stored.shape, known(stored), strict=True)
    shape = tuple(size and count and size * count for size, count in sizes)
    return g.emit("Tile", x.as_stored, stored, order=x.order, shape=shape)
