"""Image resizing."""

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.translate.builder import Builder, Dim, Value, known
from lite2onnx.translate.builder.arrays import arange, as_float, take, where
from lite2onnx.translate.builder.layout import NCHW
from lite2onnx.translate.ops.fixed_point import shifted
from lite2onnx.translate.registry import translates


@translates("RESIZE_BILINEAR", kind="copies")
def resize_bilinear(g: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    if align_corners and half_pixel_centers:
        raise Malformed("align_corners and half_pixel_centers are both set")
    if x.dtype.kind != "f":
        return _interpolated_integers(g, x, new_sizes(g, size), align_corners, half_pixel_centers)
    coordinates = "asymmetric"
    if align_corners:
        coordinates = "align_corners"
    if half_pixel_centers:
        coordinates = "half_pixel"
    return _resize(g, x, new_sizes(g, size), mode="linear", coordinate_transformation_mode=coordinates)


@translates("RESIZE_NEAREST_NEIGHBOR", kind="copies")
def resize_nearest(g: Builder, x: Value, size: Value, *, align_corners: bool, half_pixel_centers: bool) -> Value:
    sizes = new_sizes(g, size)
    rows = _nearest_sources(g, x.dim(1), sizes[0], align_corners, half_pixel_centers)
    columns = _nearest_sources(g, x.dim(2), sizes[1], align_corners, half_pixel_centers)
    if x.dtype == np.float32 and _repeats_evenly(rows, x.shape[1]) and _repeats_evenly(columns, x.shape[2]):
        return _resize(g, x, sizes, mode="nearest", coordinate_transformation_mode="asymmetric", nearest_mode="floor")
    # ONNX's Resize divides where LiteRT multiplies, and so breaks some ties the other way.
    return take(g, take(g, x, rows, 1), columns, 2)


def new_sizes(g: Builder, size: Value) -> list[Dim]:
    sizes = g.elements(size)
    if any(length is not None and length < 1 for length in known(sizes)):
        raise Malformed("its size is not a positive height and width")
    return sizes


def _resize(g: Builder, x: Value, sizes: list[Dim], **attributes: str) -> Value:
    image = x.transposed(NCHW)
    shape = (x.shape[0], x.shape[3], *known(sizes))
    pairs = zip(known(sizes), x.shape[1:3], strict=True)
    whole_factors = [new // old for new, old in pairs if new and old and new % old == 0]
    if None in shape and len(whole_factors) == 2:
        # Constant scales keep a graph with an open batch free of shape arithmetic.
        scales = np.array([1, 1, *whole_factors], np.float32)
        return g.emit("Resize", image, None, scales, order=NCHW, shape=shape, **attributes)
    return g.emit("Resize", image, None, None, [x.dim(0), x.dim(3), *sizes], order=NCHW, shape=shape, **attributes)


def _interpolated_integers(
    g: Builder, x: Value, sizes: list[Dim], align_corners: bool, half_pixel_centers: bool
) -> Value:
    """Pixels that have no scale. ONNX Runtime's Resize would truncate them, where LiteRT rounds."""
    if x.dtype.itemsize > 2:
        raise UnsupportedError(f"a bilinear resize of {x.dtype}, which LiteRT does not have either")
    y = g.cast(x, np.float32)
    for axis, new in enumerate(sizes, 1):
        old = x.dim(axis)
        position = source_positions(g, old, new, align_corners, half_pixel_centers) - (0.5 if half_pixel_centers else 0)
        neighbours = g.map("Floor", position), g.map("Ceil", position)
        share = g.unsqueeze(position - neighbours[0], range(1, x.rank - axis))
        below, above = (take(g, y, g.map("Clip", g.cast(at, np.int64), 0, old - 1), axis) for at in neighbours)
        y = below * (1 - share) + above * share
    return g.cast(shifted(y, 0), x.dtype)


def source_positions(g: Builder, old: Dim, new: Dim, align_corners: bool, half_pixel_centers: bool) -> Value:
    """Where each output index falls in the input, in LiteRT's own float32 steps."""
    scale = as_float(g, old) / as_float(g, new)
    if align_corners:
        scale = where(g.scalar(new) > 1, as_float(g, old - 1) / as_float(g, new - 1), scale)
    return (g.cast(arange(g, new), np.float32) + (0.5 if half_pixel_centers else 0)) * scale


def _nearest_sources(g: Builder, old: Dim, new: Dim, align_corners: bool, half_pixel_centers: bool) -> Value:
    """The input index of each output index."""
    position = source_positions(g, old, new, align_corners, half_pixel_centers)
    index = g.map("Floor", position)
    if align_corners:
        index = index + g.cast(position - index >= 0.5, np.float32)
    return g.map("Min", g.cast(index, np.int64), old - 1)


def _repeats_evenly(sources: Value, old: int | None) -> bool:
    if not old or sources.data is None:
        return False
    return np.array_equal(sources.data, np.repeat(np.arange(old), len(sources.data) // old))
