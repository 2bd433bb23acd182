"""Axis orders. An order lists, for each axis as it lies in the ONNX graph, the TFLite axis that it holds."""

from collections.abc import Collection, Sequence
from typing import TypeAlias

from lite2onnx.errors import Malformed
from lite2onnx.model import Shape

Order: TypeAlias = tuple[int, ...]

NCHW: Order = (0, 3, 1, 2)


def natural(rank: int) -> Order:
    return tuple(range(rank))


def channels_first(rank: int) -> Order:
    return (0, rank - 1, *range(1, rank - 1)) if rank > 2 else natural(rank)


def inverse(order: Sequence[int]) -> Order:
    return tuple(order.index(axis) for axis in range(len(order)))


def without(order: Order, axes: Collection[int]) -> Order:
    """The order that is left once `axes` are gone."""
    return tuple(axis - sum(gone < axis for gone in axes) for axis in order if axis not in axes)


def with_unit_axes(order: Order, axes: Collection[int]) -> Order:
    """An order for the same data with unit `axes` added, a common one if any fits."""
    rank = len(order) + len(axes)
    old = [axis for axis in range(rank) if axis not in axes]
    fitting = (common for common in (natural(rank), channels_first(rank)) if without(common, axes) == order)
    return next(fitting, (*sorted(axes), *(old[axis] for axis in order)))


def unit_axes(shape: Shape) -> list[int]:
    return [axis for axis, size in enumerate(shape) if size == 1]


def positive_axis(axis: int, rank: int) -> int:
    if not -rank <= axis < rank:
        raise Malformed(f"axis {axis} is out of range for rank {rank}")
    return axis % rank
