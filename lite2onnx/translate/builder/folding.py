"""ONNX operators in NumPy, for nodes whose inputs are all constant. This is how shape arithmetic becomes static."""

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.model import Array, Shape


def _divide(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return a / b
    if not b.all():
        raise Malformed("it divides an integer by zero")
    return (a - np.fmod(a, b)) // b


def _slice(x: Array, starts: Array, ends: Array, axes: Array, steps: Array) -> Any:
    index = [slice(None)] * x.ndim
    for axis, start, end, step in zip(axes, starts, ends, steps, strict=True):
        index[axis] = slice(start, end, step)
    return x[tuple(index)]


def _cumsum(x: Array, axis: Array, exclusive: int = 0, reverse: int = 0) -> Any:
    if not -x.ndim <= axis.item() < x.ndim:
        raise Malformed(f"axis {axis} is out of range for rank {x.ndim}")
    direction = -1 if reverse else 1
    terms = np.moveaxis(x, axis.item(), 0)[::direction]
    sums = terms.cumsum(0, x.dtype)
    if exclusive:
        sums = np.concatenate([np.zeros_like(sums[:1]), sums[:-1]])
    return np.moveaxis(sums[::direction], 0, axis.item())


def _gather(x: Array, indices: Array, axis: int = 0) -> Any:
    size = x.shape[axis]
    if ((indices < -size) | (indices >= size)).any():
        raise Malformed(f"an index is out of range for a size of {size}")
    return np.take(x, indices, axis)


def _reducer(function: Callable[..., Any]) -> Callable[..., Any]:
    def fold_reduction(x: Array, axes: Any, keepdims: int) -> Any:
        if function in (np.max, np.min) and any(x.shape[axis] == 0 for axis in axes):
            raise Malformed("it takes the largest or smallest of nothing")
        return function(x, tuple(axes), keepdims=bool(keepdims))

    return fold_reduction


_FOLDERS: dict[str, Callable[..., Any]] = {
    "Abs": np.abs,
    "Add": np.add,
    "And": np.logical_and,
    "Cast": lambda x, to: x,
    "Ceil": np.ceil,
    "Clip": lambda x, low=None, high=None: np.clip(x, low, high),
    "Concat": lambda *parts, axis: np.concatenate(parts, axis),
    "CumSum": _cumsum,
    "Div": _divide,
    "Equal": np.equal,
    "Expand": lambda x, shape: np.broadcast_to(x, np.broadcast_shapes(x.shape, tuple(shape))),
    "Floor": np.floor,
    "Gather": _gather,
    "Greater": np.greater,
    "GreaterOrEqual": np.greater_equal,
    "Less": np.less,
    "LessOrEqual": np.less_equal,
    "Max": lambda *parts: functools.reduce(np.maximum, parts),
    "Min": lambda *parts: functools.reduce(np.minimum, parts),
    "Mod": lambda a, b, fmod=0: np.fmod(a, b) if fmod else np.mod(a, b),
    "Mul": np.multiply,
    "Neg": np.negative,
    "Not": np.logical_not,
    "Or": np.logical_or,
    "Range": np.arange,
    "ReduceMax": _reducer(np.max),
    "ReduceMin": _reducer(np.min),
    "ReduceProd": _reducer(np.prod),
    "ReduceSum": _reducer(np.sum),
    "Round": np.rint,
    "Slice": _slice,
    "Sqrt": np.sqrt,
    "Sub": np.subtract,
    "Tile": np.tile,
    "Where": np.where,
}
_ONLY_RESHAPE = frozenset({"Identity", "Reshape", "Squeeze", "Unsqueeze"})


def can_fold(op_type: str) -> bool:
    return op_type in _FOLDERS or op_type in _ONLY_RESHAPE


def fold(op_type: str, inputs: list[Any], attributes: dict[str, Any], dtype: Any, shape: Shape) -> Array:
    if op_type in _ONLY_RESHAPE:
        if inputs[0].size != math.prod(size or 0 for size in shape):
            raise Malformed(f"{list(inputs[0].shape)} cannot be reshaped to {list(shape)}")
        return np.asarray(inputs[0].reshape(shape))
    with np.errstate(all="ignore"):
        return np.asarray(_FOLDERS[op_type](*inputs, **attributes)).astype(dtype, copy=False)
