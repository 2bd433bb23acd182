"""Pooling. A box is reduced one axis at a time, and padding takes no part."""

from collections.abc import Sequence

import numpy as np

from lite2onnx.model import Array
from lite2onnx_reference.call import require
from lite2onnx_reference.kernels.operands import along, check_same_type, extremes, integers
from lite2onnx_reference.kernels.windows import Window, windows
from lite2onnx_reference.registry import kernel

_REDUCERS: dict[str, np.ufunc] = {
    "ADD": np.add,
    "MUL": np.multiply,
    "MINIMUM": np.minimum,
    "MAXIMUM": np.maximum,
    "ALL": np.logical_and,
    "ANY": np.logical_or,
}


def slide(x: Array, axes: Sequence[Window], combine: np.ufunc, identity: float, first_axis: int = 1) -> Array:
    for axis, window in enumerate(axes, first_axis):
        y = np.full((*x.shape[:axis], window.count, *x.shape[axis + 1 :]), identity, x.dtype)
        for _, places, elements in window.overlaps():
            target = y[along(axis, places)]
            combine(target, x[along(axis, elements)], out=target)
        x = y
    return x


@kernel("MAX_POOL_2D", relabels=True)
def max_pool_2d(
    x: Array, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> Array:
    axes = windows(padding, x.shape[1:-1], (filter_height, filter_width), (stride_h, stride_w))
    return slide(x, axes, np.maximum, extremes(x)[0])


@kernel("AVERAGE_POOL_2D", relabels=True)
def average_pool_2d(
    x: Array, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> Array:
    axes = windows(padding, x.shape[1:-1], (filter_height, filter_width), (stride_h, stride_w))
    return average(x.astype(np.result_type(x, np.float32), copy=False), axes)


@kernel("L2_POOL_2D")
def l2_pool_2d(x: Array, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int) -> Array:
    axes = windows(padding, x.shape[1:-1], (filter_height, filter_width), (stride_h, stride_w))
    return np.sqrt(average(x * x, axes))


def average(x: Array, axes: Sequence[Window]) -> Array:
    ones = np.ones((1, *x.shape[1:-1], 1), x.dtype)
    return slide(x, axes, np.add, 0) / slide(ones, axes, np.add, 0)


@kernel("REDUCE_WINDOW", values="stored")
def reduce_window(
    x: Array, initial: Array, shape: Array, strides: Array, dilations: Array, *, reduce_function: str
) -> Array:
    require(reduce_function in _REDUCERS, f"the function {reduce_function} cannot reduce")
    check_same_type(x, initial)
    lowest, highest = extremes(x)
    identity = {"MUL": 1, "ALL": 1, "MINIMUM": highest, "MAXIMUM": lowest}.get(reduce_function, 0)
    axes = windows("VALID", x.shape, integers(shape), integers(strides), integers(dilations))
    combine = _REDUCERS[reduce_function]
    reduced = slide(x, axes, combine, identity, first_axis=0)
    return np.asarray(combine(reduced, initial.reshape(())).astype(x.dtype))
