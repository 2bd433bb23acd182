"""Steps on tensors of [slots, points, coordinates]."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike, DTypeLike

from lite2onnx.model import Array, Shape
from lite2onnx.translate.builder import Scalarlike, Value, arrays

SLOTS, POINTS, COORDINATES = range(3)
_NEVER = 1000.0
"""Further below zero than any key of `first_best`."""


def constant(values: ArrayLike, axis: int = COORDINATES) -> Array:
    """A list of numbers that lies along one axis."""
    return np.moveaxis(np.array(values, np.float32).reshape(-1, 1, 1), 0, axis)


def flag(condition: Value) -> Value:
    return condition.g.cast(condition, np.float32)


def as_int32(whole: Value) -> Value:
    """Whole numbers need none of the care that a target takes over a Cast's rounding."""
    if whole.is_constant:
        return whole.g.const(whole.array, np.int32)
    return as_written("Cast", whole, np.int32, whole.shape, to=onnx.TensorProto.INT32)


def as_written(op_type: str, x: Value, dtype: DTypeLike, shape: Shape, **attributes: Any) -> Value:
    """This very node, which the builder neither replaces nor bypasses."""
    g = x.g
    (name,) = g.graph.add(op_type, [g.name_of(g.view(x))], 1, attributes)
    return g.placeholder(name, np.dtype(dtype), shape)


def total(x: Value, axis: int) -> Value:
    return _reduced("ReduceSum", x, axis)


def largest(x: Value, axis: int) -> Value:
    return _reduced("ReduceMax", x, axis)


def smallest(x: Value, axis: int) -> Value:
    return _reduced("ReduceMin", x, axis)


def _reduced(op_type: str, x: Value, axis: int) -> Value:
    return x if x.shape[axis] == 1 else arrays.reduce(x.g, op_type, x, [axis], keep_dims=True)


def at_least(x: Value, low: Scalarlike) -> Value:
    return x.g.map("Max", x, low)


def at_most(x: Value, high: Scalarlike) -> Value:
    return x.g.map("Min", x, high)


def nonzero(divisor: Value) -> Value:
    """A size, with 1 in place of 0. An empty slot must not make a NaN, which would spread to the others."""
    return divisor + flag(divisor <= 0)


def either(choice: Value, chosen: Value, otherwise: Value) -> Value:
    return choice * chosen + (1 - choice) * otherwise


def part(x: Value, axis: int, start: int, stop: int | None = None) -> Value:
    """The entries from `start` up to `stop`, or that one alone."""
    return arrays.sliced(x.g, x, {axis: arrays.Span(start, start + 1 if stop is None else stop)})


def picked(x: Value, axis: int, positions: Sequence[int] | Array) -> Value:
    return arrays.take(x.g, x, x.g.const(positions, np.int32), axis)


def joined(axis: int, *parts: Value) -> Value:
    return arrays.concat(parts[0].g, parts, axis)


def shaped(x: Value, *sizes: int) -> Value:
    """The same slots, with other axes."""
    return x.g.reshape(x, [x.fixed(SLOTS), *sizes])


def slots_as_points(x: Value) -> Value:
    """From [n, 1, c] to [1, n, c]. With another tensor of slots, it broadcasts to every pair."""
    return x.g.reshape(x, [1, x.fixed(SLOTS), x.fixed(COORDINATES)])


def mixed(weights: Value, rows: Value) -> Value:
    """Rows [n, 1, c], summed by each of m sets of weights [m, n, 1]. Flags as weights pick rows."""
    return total(weights * slots_as_points(rows), POINTS)


def earlier(count: int) -> Array:
    """[count, count, 1]: whether the second index is less than the first."""
    return np.tri(count, k=-1, dtype=np.float32)[..., None]


def length(vectors: Value) -> Value:
    return vectors.g.map("Sqrt", total(vectors * vectors, COORDINATES))


def first_best(keys: Value, among: Value | None = None) -> Value:
    """A flag on the first of the points with the largest key. Runtimes differ on ArgMax's ties, and on its int64."""
    if among is not None:
        keys = keys * among + (among - 1) * _NEVER
    is_best = flag(keys >= largest(keys, POINTS))
    priority = is_best * constant(np.arange(keys.fixed(POINTS), 0, -1), POINTS)
    return flag(priority >= largest(priority, POINTS))
