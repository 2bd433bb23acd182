"""Resampling images of any type to float32. Coordinates are computed as TensorFlow's are, which decides ties."""

import math
from collections.abc import Callable

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.translate.builder import Builder, Dim, Value
from lite2onnx.translate.builder.arrays import arange, as_float, moved_axis, pick, reduce, take, where
from lite2onnx.translate.ops.flex.elementwise import polynomial
from lite2onnx.translate.ops.resize import new_sizes, source_positions
from lite2onnx.translate.registry import translates

_TABLE_STEPS = 1024
"""TensorFlow looks its bicubic weights up in a table of this many fractions of a pixel."""
_LEAST_TOTAL = 1000 * float(np.finfo(np.float32).tiny)


def _cubic(distance: Value, a: float = -0.5) -> Value:
    near = polynomial(distance, (a + 2, -(a + 3), 0, 1))
    far = polynomial(distance, (a, -5 * a, 8 * a, -4 * a))
    return where(distance < 1, near, where(distance < 2, far, 0))


def _mitchell(distance: Value) -> Value:
    near = polynomial(distance, (7 / 6, -2, 0, 8 / 9))
    far = polynomial(distance, (-7 / 18, 2, -10 / 3, 16 / 9))
    return where(distance < 1, near, where(distance < 2, far, 0))


def _lanczos(radius: int) -> Callable[[Value], Value]:
    def kernel(distance: Value) -> Value:
        angle = distance * math.pi
        waves = distance.g.map("Sin", angle) * distance.g.map("Sin", angle / radius) * radius / (angle * angle)
        return where(distance > radius, 0, where(distance > 1e-3, waves, 1))

    return kernel


_KERNELS: dict[str, Callable[[Value], Value]] = {
    **{f"lanczos{radius}": _lanczos(radius) for radius in (1, 3, 5)},
    "box": lambda distance: (distance.g.cast(distance < 0.5, "f") + distance.g.cast(distance <= 0.5, "f")) * 0.5,
    "gaussian": lambda distance: where(distance < 1.5, distance.g.map("Exp", distance * distance * -2), 0),
    "keyscubic": _cubic,
    "mitchellcubic": _mitchell,
    "triangle": lambda distance: distance.g.map("Max", 1 - distance, 0),
}


def _numbers(g: Builder, count: Dim) -> Value:
    return g.cast(arange(g, count), np.float32)


def _mixed(g: Builder, x: Value, axis: int, weights: Value) -> Value:
    """`weights` is [old pixels, new pixels]."""
    return moved_axis(g.emit("MatMul", moved_axis(x, axis, -1), weights), -1, axis)


@translates("FlexResizeBicubic", custom=True)
def bicubic(
    g: Builder, x: Value, size: Value, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> Value:
    """With half-pixel centres, taps outside the image are left out. Without, they repeat its edge."""
    if align_corners and half_pixel_centers:
        raise Malformed("align_corners and half_pixel_centers are both set")
    y = g.cast(x, np.float32)
    offsets = np.arange(-1, 3, dtype=np.float32)[:, None]
    for axis, new in enumerate(new_sizes(g, size), 1):
        old = x.dim(axis)
        position = source_positions(g, old, new, align_corners, half_pixel_centers) - (0.5 if half_pixel_centers else 0)
        below = g.map("Floor", position)
        fraction = g.map("Round", (position - below) * _TABLE_STEPS) / _TABLE_STEPS
        weights = _cubic(g.map("Abs", fraction - offsets), -0.5 if half_pixel_centers else -0.75)
        taps = g.map("Clip", below + offsets, 0, as_float(g, old - 1))
        if half_pixel_centers:
            weights = where(taps.equals(below + offsets), weights, 0)
            weights = weights / reduce(g, "ReduceSum", weights, [0])
        indices = g.cast(taps, np.int64)
        weights = g.unsqueeze(weights, range(2, 5 - axis))
        first, *others = (take(g, y, pick(g, indices, tap), axis) * pick(g, weights, tap) for tap in range(4))
        y = sum(others, first)
    return y


@translates("FlexResizeArea", custom=True)
def area(g: Builder, x: Value, size: Value, *, align_corners: bool = False) -> Value:
    y = g.cast(x, np.float32)
    for axis, new in enumerate(new_sizes(g, size), 1):
        old = x.dim(axis)
        step = as_float(g, old) / as_float(g, new)
        if align_corners:
            step = where(g.scalar(new) > 1, as_float(g, old - 1) / as_float(g, new - 1), step)
        starts = g.unsqueeze(_numbers(g, old), [1])
        stops = where(starts < as_float(g, old - 1), starts + 1, math.inf)  # the last pixel goes on for ever
        shared = g.map("Min", stops, (_numbers(g, new) + 1) * step) - g.map("Max", starts, _numbers(g, new) * step)
        y = _mixed(g, y, axis, g.map("Max", shared, 0) / step)
    return y


@translates("FlexScaleAndTranslate", custom=True)
def scale_and_translate(
    g: Builder, x: Value, size: Value, scale: Value, translation: Value, *,
    kernel_type: str = "lanczos3", antialias: bool = True,
) -> Value:  # fmt: skip
    if kernel_type.lower() not in _KERNELS:
        raise UnsupportedError(f"the kernel {kernel_type!r:.40}")
    y = g.cast(x, np.float32)
    steps = 1 / g.reshape(scale, [2])
    shifts = -steps * g.reshape(translation, [2])
    for axis, new in enumerate(new_sizes(g, size), 1):
        step = pick(g, steps, axis - 1)
        centres = (_numbers(g, new) + 0.5) * step + pick(g, shifts, axis - 1)
        distance = g.map("Abs", g.unsqueeze(_numbers(g, x.dim(axis)), [1]) + 0.5 - centres)
        if antialias:
            distance = distance * (1 / g.map("Max", step, 1))
        weights = _KERNELS[kernel_type.lower()](distance)
        total = reduce(g, "ReduceSum", weights, [0])
        is_sampled = (centres >= 0) & (centres <= as_float(g, x.dim(axis))) & (g.map("Abs", total) >= _LEAST_TOTAL)
        y = _mixed(g, y, axis, weights * where(is_sampled, 1 / total, 0))
    return y


@translates("FlexCropAndResize", custom=True)
def crop_and_resize(
    g: Builder, x: Value, boxes: Value, owners: Value, size: Value, *,
    method: str = "bilinear", extrapolation_value: float = 0,
) -> Value:  # fmt: skip
    """A box's corners are shares of the distance between the image's outermost pixel centres."""
    if method not in ("bilinear", "nearest") or boxes.shape[1] not in (None, 4):
        raise Malformed(f"it has the method {method!r:.40}, and boxes of {list(boxes.shape)}")
    batch, height, width, channels = x.dims()
    pixels = g.reshape(g.cast(x, np.float32), [batch * height * width, channels])
    crop_height, crop_width = new_sizes(g, size)
    rows, has_row = _sample_points(g, pick(g, boxes, 0, 1), pick(g, boxes, 2, 1), height, crop_height)
    columns, has_column = _sample_points(g, pick(g, boxes, 1, 1), pick(g, boxes, 3, 1), width, crop_width)
    rows, columns = g.unsqueeze(rows, [2]), g.unsqueeze(columns, [1])
    first_row = g.unsqueeze(g.cast(owners, np.int64), [1, 2]) * height

    def read(row: Value, column: Value) -> Value:
        return take(g, pixels, (first_row + g.cast(row, np.int64)) * width + g.cast(column, np.int64))

    def between(position: Value, value_at: Callable[[Value], Value]) -> Value:
        below = g.map("Floor", position)
        if method == "nearest":
            return value_at(below + g.cast(position - below >= 0.5, np.float32))
        low = value_at(below)
        return low + (value_at(g.map("Ceil", position)) - low) * g.unsqueeze(position - below, [3])

    crops = between(rows, lambda row: between(columns, lambda column: read(row, column)))
    is_inside = g.unsqueeze(has_row, [2, 3]) & g.unsqueeze(has_column, [1, 3])
    return where(is_inside, crops, extrapolation_value)


def _sample_points(g: Builder, first: Value, last: Value, old: Dim, new: Dim) -> tuple[Value, Value]:
    """[boxes, new]: where each pixel is read, or 0 if that is outside the image, and whether it is inside."""
    first, last = g.unsqueeze(first, [1]), g.unsqueeze(last, [1])
    span = as_float(g, old - 1)
    evenly = first * span + _numbers(g, new) * ((last - first) * span / as_float(g, new - 1))
    points = where(g.scalar(new) > 1, evenly, (first + last) * 0.5 * span)
    is_inside = (points >= 0) & (points <= span)
    return where(is_inside, points, 0), is_inside
