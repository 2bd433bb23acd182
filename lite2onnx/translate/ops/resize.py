"""Image resizing."""

import numpy as np

from lite2onnx.translate.arrays import arange, as_float, take, where
from lite2onnx.translate.builder import Builder, known
from lite2onnx.translate.layout import NCHW
from lite2onnx.translate.registry import translates
from lite2onnx.translate.value import Dim, Value


@translates("RESIZE_BILINEAR", kind="copies")
def resize_bilinear(g: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    if align_corners and half_pixel_centers:
        raise ValueError("align_corners and half_pixel_centers are both set")
    coordinates = "align_corners" if align_corners else "half_pixel" if half_pixel_centers else "asymmetric"
    return _resize(g, x, _sizes(g, size), mode="linear", coordinate_transformation_mode=coordinates)


@translates("RESIZE_NEAREST_NEIGHBOR", kind="copies")
def resize_nearest(g: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    sizes = _sizes(g, size)
    rows, columns = (
        _nearest_sources(g, x.dim(axis), sizes[axis - 1], align_corners, half_pixel_centers) for axis in (1, 2)
    )
    if x.dtype == np.float32 and _repeats_evenly(rows, x.shape[1]) and _repeats_evenly(columns, x.shape[2]):
        return _resize(g, x, sizes, mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    # ONNX's Resize divides where LiteRT multiplies, and so breaks some ties the other way.
    return take(g, take(g, x, rows, 1), columns, 2)


def _sizes(g: Builder, size: Value) -> list[Dim]:
    sizes = g.elements(size)
    if len(sizes) != 2 or any(length is not None and length < 1 for length in known(sizes)):
        raise ValueError("its size is not a positive height and width")
    return sizes


def _resize(g: Builder, x: Value, sizes: list[Dim], **attributes: str) -> Value:
    image, shape = x.transposed(NCHW), (x.shape[0], x.shape[3], *known(sizes))
    factors = [new / old if new and old else 0.5 for new, old in zip(known(sizes), x.shape[1:3], strict=True)]
    if None in shape and all(factor.is_integer() for factor in factors):
        # Constant scales keep a graph with an open batch free of shape arithmetic.
        return g.emit(
            "Resize", image, None, np.array([1, 1, *factors], np.float32), order=NCHW, shape=shape, **attributes
        )
    return g.emit("Resize", image, None, None, [x.dim(0), x.dim(3), *sizes], order=NCHW, shape=shape, **attributes)


def _nearest_sources(g: Builder, old: Dim, new: Dim, align_corners: bool, half_pixel_centers: bool) -> Value:
    """The input index of each output index, in LiteRT's own float32 steps."""
    scale = as_float(g, old) / as_float(g, new)
    if align_corners:
        scale = where(g.scalar(new) > 1, as_float(g, old - 1) / as_float(g, new - 1), scale)
    position = (g.cast(arange(g, new), np.float32) + (0.5 if half_pixel_centers else 0)) * scale
    index = g.map("Floor", position)
    if align_corners:
        index = index + g.cast(position - index >= 0.5, np.float32)
    return g.map("Min", g.cast(index, np.int64), old - 1)


def _repeats_evenly(sources: Value, old: int | None) -> bool:
    if not old or sources.data is None:
        return False
    return np.array_equal(sources.data, np.repeat(np.arange(old), len(sources.data) // old))
