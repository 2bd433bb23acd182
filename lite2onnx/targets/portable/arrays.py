"""Portable forms of operators that work along axes: pools, reductions, slices, padding and gathers."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import END, Span, concat, filled, padded, pick, reduce, sliced, take

_EXACT = 1 << 24
"""OpenCV 4 holds integers as float32, which is exact up to here."""


def gemm(g: Builder, a: Value, b: Value, bias: Value | None = None, **attributes: Any) -> Value | None:
    """OpenCV 4 adds a computed bias along the wrong axis."""
    if bias is None or bias.is_constant or "beta" in attributes:
        return None
    return g.emit("Gemm", a, b, **attributes) + bias


def average_pool(g: Builder, x: Value, *, count_include_pad: int = 0, **attributes: Any) -> Value | None:
    """OpenCV 4 and Unity ignore `count_include_pad`."""
    if not count_include_pad or "pads" not in attributes:
        return None
    return g.emit("AveragePool", padded(g, x, _spatial_margins(attributes.pop("pads"))), **attributes)


def max_pool(
    g: Builder,
    x: Value,
    *,
    kernel_shape: Sequence[int],
    dilations: Sequence[int] = (1,),
    strides: Sequence[int] = (),
    pads: Sequence[int] = (),
    **others: Any,
) -> Value | None:
    """OpenCV 4 ignores dilations, and TensorRT and Unity refuse them. Each place of the window becomes a slice."""
    if max(dilations) == 1 or others or x.dtype.kind != "f":
        return None
    x = padded(g, x, _spatial_margins(pads), -np.inf)
    windows = zip(kernel_shape, dilations, strides or [1] * len(dilations), strict=True)
    for axis, (size, dilation, stride) in enumerate(windows, 2):
        starts = range(0, size * dilation, dilation)
        length = x.dim(axis) - starts[-1]
        places = [sliced(g, x, {axis: Span(start, start + length, stride)}) for start in starts]
        x = functools.reduce(functools.partial(g.map, "Max"), places)
    return x


def _spatial_margins(pads: Sequence[int]) -> dict[int, tuple[int, int]]:
    count = len(pads) // 2
    return {2 + axis: (pads[axis], pads[count + axis]) for axis in range(count)}


def gather(g: Builder, x: Value, indices: Value, *, axis: int = 0) -> Value | None:
    """OpenCV 4 loses track of the axes that a scalar index leaves."""
    if indices.rank or not indices.is_constant or x.rank < 2:
        return None
    (index,) = indices.ints()
    return g.squeeze(sliced(g, x, {axis: Span(index, index + 1 or END)}), [axis])


def reduction(op_type: str) -> Callable[..., Value | None]:
    """OpenCV 4 reads the wrong elements if it reduces more than two axes, or all of them, so those go one by one.

    The axes are kept and then removed, or OpenVINO would add a bias that follows along the wrong one.
    """

    def rule(
        g: Builder, x: Value, listed: Value | None = None, *, axes: Sequence[int] = (), keepdims: int = 1
    ) -> Value | None:
        if not x.rank or (listed is not None and not listed.is_constant):
            return None
        if listed is not None:
            axes = listed.ints()
        axes = axes or range(x.rank)
        if x.rank == 1:
            x = g.squeeze(reduce(g, op_type, g.unsqueeze(x, [0]), [1], keep_dims=True), [0])
        elif len(axes) == 2 < x.rank:
            x = reduce(g, op_type, x, axes, keep_dims=True)
        else:
            for axis in axes:
                x = reduce(g, op_type, x, [axis], keep_dims=True)
        if keepdims:
            return x
        if len(axes) == x.rank:  # OpenCV 4 cannot reshape to a scalar
            return reduce(g, op_type, g.reshape(x, [1]), [0])
        return g.squeeze(x, axes)

    return rule


def log_softmax(g: Builder, x: Value, *, axis: int = -1) -> Value:
    """OpenCV and tract take the logarithm of a softmax, which underflows. OpenCV does so for the usual formula too."""
    shifted = x - reduce(g, "ReduceMax", x, [axis], keep_dims=True)
    total = reduce(g, "ReduceSum", g.map("Exp", shifted), [axis], keep_dims=True)
    return shifted + g.map("Log", g.map("Reciprocal", total))


def prelu(g: Builder, x: Value, slope: Value) -> Value | None:
    """OpenCV 4 and ncnn take only a constant slope for each channel of an image."""
    shape = (1,) * (x.rank - slope.rank) + slope.shape
    if slope.is_constant and x.rank == 4 and shape == (1, x.shape[1], 1, 1):
        return None
    return g.map("Relu", x) - g.map("Relu", -x) * slope


def pad(g: Builder, x: Value, pads: Value, fill: Value | None = None, *, mode: str = "constant") -> Value | None:
    if not pads.is_constant:
        return None
    amounts = zip(pads.ints(), pads.ints()[x.rank :], strict=False)
    margins = {axis: pair for axis, pair in enumerate(amounts) if any(pair)}
    if mode != "constant":
        return _mirrored(g, x, margins, mode)
    if fill is None or (fill.is_constant and not fill.array.any()):
        return g.emit("Pad", x, pads)  # OpenCV 4 fails on a fill that another node reads too, as many read a zero
    if fill.is_constant and x.dtype.kind == "f":
        return None
    # OpenVINO takes a computed fill for zero, and so does OpenCV 4 an integer one.
    fill = g.reshape(fill, [1] * x.rank)
    for axis, (before, after) in margins.items():
        x = sliced(g, x, {axis: Span(max(-before, 0), x.dim(axis) + min(after, 0))})
        dims = x.dims()
        first, last = (filled(g, [*dims[:axis], max(size, 0), *dims[axis + 1 :]], fill) for size in (before, after))
        x = concat(g, [part for part in (first, x, last) if part is x or part.shape[axis]], axis)
    return x


def _mirrored(g: Builder, x: Value, margins: Mapping[int, tuple[int, int]], mode: Any) -> Value | None:
    """OpenCV 4 mirrors only the height and width of an image."""
    if (x.rank == 4 and margins.keys() <= {2, 3}) or not all(x.shape[axis] for axis in margins):
        return None
    for axis, pair in margins.items():
        places = np.pad(np.arange(x.fixed(axis)), pair, mode)
        x = take(g, x, g.const(places, np.int64), axis)
    return x


def gather_nd(g: Builder, x: Value, indices: Value, *, batch_dims: int = 0) -> Value | None:
    """OpenCV 4 lacks it. The indexed axes are flattened into one, for Gather."""
    if not indices.shape[-1]:
        return None
    count = batch_dims + indices.fixed(-1)
    if count == 1:
        return take(g, x, g.squeeze(indices, [-1]))
    if not all(x.shape):
        return None
    sizes = [x.fixed(axis) for axis in range(count)]
    if math.prod(sizes) > _EXACT:
        return None
    batches = np.arange(math.prod(sizes[:batch_dims]))
    row = g.const(batches.reshape(sizes[:batch_dims] + [1] * (indices.rank - 1 - batch_dims)), np.int64)
    for position, size in enumerate(sizes[batch_dims:]):
        row = row * size + pick(g, indices, position, -1)
    return take(g, g.reshape(x, [math.prod(sizes), *x.dims()[count:]]), row)
