"""Operators that read, make or change shapes and leave the elements in their order."""

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.translate.any_axes import any_axes
from lite2onnx.translate.arrays import concat, filled, per_axis, where
from lite2onnx.translate.builder import Builder, known
from lite2onnx.translate.layout import unit_axes
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site
from lite2onnx.translate.value import Complex, Value


@translates("RESHAPE", kind="copies")
def reshape(g: Builder, x: Value, shape: Value | None = None, *, new_shape: tuple[int, ...]) -> Value:
    if shape is not None and shape.rank == 1 and shape.dtype.kind == "i":
        return g.reshape(x, g.elements(shape))
    # Old converters write a scalar's shape as [0].
    return g.reshape(x, [] if new_shape == (0,) else new_shape)


@translates("SQUEEZE", kind="copies")
def squeeze(g: Builder, x: Value, *, squeeze_dims: tuple[int, ...], site: Site) -> Value:
    axes = squeeze_dims or unit_axes(x.shape)
    if not squeeze_dims and None in x.shape and x.rank - len(axes) != len(site.outputs[0].shape):
        raise UnsupportedError("the rank of its result depends on an open dimension; fix it with shapes=")
    return g.squeeze(x, axes)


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
    return g.cast(g.vector(x.dims()), site.outputs[0].dtype)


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
    return g.emit("Range", *(g.reshape(x, []) for x in (start, limit, delta)))


@translates("TILE", kind="copies")
def tile(g: Builder, x: Value, multiples: Value) -> Value:
    counts = per_axis(g, multiples, x.rank)
    if not x.rank:
        return x
    stored = [counts[axis] for axis in x.order]
    sizes = zip(x.as_stored.shape, known(stored), strict=True)
    shape = tuple(size and count and size * count for size, count in sizes)
    return g.emit("Tile", x.as_stored, stored, order=x.order, shape=shape)
