"""Resizing images. Coordinates are float32, as in LiteRT, because that decides ties."""

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.operands import integers
from lite2onnx_reference.quantization import round_half_away
from lite2onnx_reference.registry import kernel


def target_size(x: Array, size: Array, call: Call) -> tuple[int, int]:
    height, width = integers(size)
    require(min(height, width, *x.shape[1:3]) > 0, f"{list(x.shape[1:3])} cannot be resized to {[height, width]}")
    call.check_size((len(x), height, max(width, x.shape[2]), x.shape[3]), x.dtype)
    call.check_size((max(height, width),), np.dtype(np.intp))
    return height, width


def sources(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Array:
    scale = np.float32(old) / np.float32(new)
    if align_corners and new > 1:
        scale = np.float32(old - 1) / np.float32(new - 1)
    positions = np.arange(new, dtype=np.float32)
    if half_pixel_centers:
        positions += 0.5
    return positions * scale


@kernel("RESIZE_BILINEAR", relabels=True)
def resize_bilinear(x: Array, size: Array, *, call: Call, align_corners: bool, half_pixel_centers: bool) -> Array:
    require(not (align_corners and half_pixel_centers), "align_corners and half_pixel_centers exclude each other")
    x = x.astype(np.result_type(x, np.float32), copy=False)
    for axis, new in enumerate(target_size(x, size, call), 1):
        old = x.shape[axis]
        source = sources(old, new, align_corners, half_pixel_centers)
        if half_pixel_centers:
            source -= 0.5
        below = x.take(np.floor(source).astype(np.intp), axis, mode="clip")
        above = x.take(np.ceil(source).astype(np.intp), axis, mode="clip")
        share = (source - np.floor(source)).reshape((-1,) + (1,) * (3 - axis))
        below *= 1 - share
        above *= share
        x = np.add(below, above, out=below)
    return x


@kernel("RESIZE_NEAREST_NEIGHBOR", values="stored")
def resize_nearest(x: Array, size: Array, *, call: Call, align_corners: bool, half_pixel_centers: bool) -> Array:
    for axis, new in enumerate(target_size(x, size, call), 1):
        source = sources(x.shape[axis], new, align_corners, half_pixel_centers)
        nearest = round_half_away(source.astype(np.float64)) if align_corners else np.floor(source)
        x = x.take(nearest.astype(np.intp), axis, mode="clip")
    return x
