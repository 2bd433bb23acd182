"""Resampling images of any type to float32, one new row or column at a time."""

import math
from collections.abc import Callable

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import check_indices
from lite2onnx_reference.kernels.resize import sources, target_size
from lite2onnx_reference.quantization import round_half_away
from lite2onnx_reference.registry import kernel

_FLOAT = np.dtype(np.float32)


def _keys(d: Array, a: float = -0.5) -> Array:
    return np.asarray(np.where(d < 1, (a + 2) * d**3 - (a + 3) * d**2 + 1, a * (d - 1) * np.minimum(d - 2, 0) ** 2))


def _lanczos(radius: int) -> Callable[[Array], Array]:
    return lambda d: np.where(d <= radius, np.sinc(d) * np.sinc(d / radius), 0)


_KERNELS: dict[str, Callable[[Array], Array]] = {
    "box": lambda d: np.heaviside(0.5 - d, 0.5),
    "gaussian": lambda d: np.where(d < 1.5, np.exp(-d * d / (2 * 0.5**2)), 0),
    "keyscubic": _keys,
    "lanczos1": _lanczos(1),
    "lanczos3": _lanczos(3),
    "lanczos5": _lanczos(5),
    "mitchellcubic": lambda d: np.select([d < 1, d < 2], [21 * d**3 - 36 * d**2 + 16, (8 - 7 * d) * (d - 2) ** 2]) / 18,
    "triangle": lambda d: np.maximum(1 - d, 0),
}


def _resampled(x: Array, size: Array, call: Call, weights_for: Callable[[int, int, int], Array]) -> Array:
    """`weights_for(axis, old, new)` gives [new, old]."""
    x = x.astype(_FLOAT)
    for axis, new in enumerate(target_size(x, size, call)):
        old = x.shape[axis + 1]
        call.check_size((new, old), np.dtype(np.float64))
        x = np.moveaxis(np.tensordot(weights_for(axis, old, new).astype(_FLOAT), x, (1, axis + 1)), 0, axis + 1)
    return x


@kernel("FlexResizeBicubic", custom=True)
def bicubic(
    x: Array, size: Array, *, call: Call, align_corners: bool = False, half_pixel_centers: bool = False
) -> Array:
    require(not (align_corners and half_pixel_centers), "align_corners and half_pixel_centers exclude each other")

    def weights_for(axis: int, old: int, new: int) -> Array:
        exact = sources(old, new, align_corners, half_pixel_centers) - np.float32(half_pixel_centers / 2)
        points = np.rint(exact.astype(np.float64) * 1024) / 1024  # TensorFlow's table has so many steps to a pixel
        if half_pixel_centers:
            weights = _keys(np.abs(points[:, None] - np.arange(old)))
            return np.asarray(weights / weights.sum(1, keepdims=True))
        beyond_edges = _keys(np.abs(points[:, None] - np.arange(-2, old + 2)), -0.75)
        return np.add.reduceat(beyond_edges, [0, *range(3, old + 2)], axis=1)

    return _resampled(x, size, call, weights_for)


@kernel("FlexResizeArea", custom=True)
def area(x: Array, size: Array, *, call: Call, align_corners: bool = False) -> Array:
    def weights_for(axis: int, old: int, new: int) -> Array:
        step = (old - 1) / (new - 1) if align_corners and new > 1 else old / new
        require(step, "a single pixel has no area between its corners")
        borders = np.array([*range(old), math.inf])
        covered = np.clip(borders - step * np.arange(new)[:, None], 0, step)
        return np.asarray(np.diff(covered) / step)

    return _resampled(x, size, call, weights_for)


@kernel("FlexScaleAndTranslate", custom=True)
def scale_and_translate(
    x: Array, size: Array, scale: Array, translation: Array, *, call: Call,
    kernel_type: str = "lanczos3", antialias: bool = True,
) -> Array:  # fmt: skip
    require(kernel_type.lower() in _KERNELS, f"there is no kernel {kernel_type!r:.40}")
    require((scale > 0).all(), "its scales must be positive")

    def weights_for(axis: int, old: int, new: int) -> Array:
        step = 1 / scale.flat[axis]
        points = (np.arange(new, dtype=_FLOAT)[:, None] + 0.5) * step - step * translation.flat[axis]
        narrowing = 1 / max(step, np.float32(1)) if antialias else 1
        distances = np.abs(np.arange(old, dtype=_FLOAT) + 0.5 - points) * narrowing
        weights = _KERNELS[kernel_type.lower()](distances.astype(np.float64))
        totals = weights.sum(1, keepdims=True)
        return np.where((points >= 0) & (points <= old) & (np.abs(totals) > 1e-35), weights / totals, 0)

    return _resampled(x, size, call, weights_for)


@kernel("FlexCropAndResize", custom=True)
def crop_and_resize(
    x: Array, boxes: Array, owners: Array, size: Array, *, call: Call,
    method: str = "bilinear", extrapolation_value: float = 0,
) -> Array:  # fmt: skip
    require(method in ("bilinear", "nearest"), f"there is no method {method!r:.40}")
    require(boxes.shape == (len(owners), 4) and np.isfinite(boxes).all(), "each box needs four finite corners")
    check_indices(owners, len(x))
    sizes = target_size(x[:1], size, call)
    crops = call.full((len(boxes), *sizes, x.shape[3]), 0, _FLOAT)
    for number, box in enumerate(boxes):
        crop = x[owners[number]].astype(_FLOAT)
        outside = []
        for axis, new in enumerate(sizes):
            last = np.float32(crop.shape[axis] - 1)
            start, stop = box[axis], box[axis + 2]
            points = np.array([(start + stop) / 2 * last])
            if new > 1:
                points = start * last + np.arange(new, dtype=_FLOAT) * ((stop - start) * last / (new - 1))
            outside.append(~((points >= 0) & (points <= last)))
            points[outside[-1]] = 0
            if method == "nearest":
                points = round_half_away(points)
            low, high = (crop.take(whole(points).astype(np.intp), axis) for whole in (np.floor, np.ceil))
            crop = low + (high - low) * (points % 1).reshape(-1, *[1] * (2 - axis))
        crop[outside[0][:, None] | outside[1]] = extrapolation_value
        crops[number] = crop
    return crops
