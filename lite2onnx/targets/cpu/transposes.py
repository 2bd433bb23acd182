"""Transposes, as the steps that ONNX Runtime's CPU provider is fast at.

It has a vectorised kernel for [a, b, c] -> [a, c, b], and copies whole runs where the last axis stays in place. Any
other order goes element by element, at a tenth of the speed. So two or three fast steps beat one slow one.
"""

import heapq
import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from lite2onnx.translate.builder import Builder, Value

# In nanoseconds, from a 2 GHz Xeon. Only their ratios matter.
_PER_NODE = 3000
_PER_VECTORISED_ELEMENT = 0.6
_PER_NARROW_ELEMENT = 1.5
"""Where a side of the matrix is shorter than a vector."""
_PER_RUN = 12

_VECTOR = 4
_HIGHEST_RANK = 6


class _Swap(NamedTuple):
    """[outer, first, second, inner] -> [outer, second, first, inner]"""

    outer: int
    first: int
    second: int
    inner: int

    @property
    def cost(self) -> float:
        size = math.prod(self)
        if self.inner > 1:
            return _cost_by_runs(size, self.inner)
        is_narrow = min(self.first, self.second) < _VECTOR
        per_element = _PER_NARROW_ELEMENT if is_narrow else _PER_VECTORISED_ELEMENT
        return _PER_NODE + size * per_element + self.outer * _PER_RUN


def transpose(g: Builder, x: Value, *, perm: Sequence[int]) -> Value | None:
    shape = [size for size in x.shape if size]
    if len(shape) != x.rank or x.dtype.itemsize not in (1, 4) or _moves_one_axis_past_the_last(perm):
        return None
    sizes, order = _merged(shape, perm)
    if not 2 <= len(sizes) <= _HIGHEST_RANK:
        return None
    run = sizes[-1] if order[-1] == len(sizes) - 1 else 1
    swaps = _cheapest_swaps(sizes, order, limit=0.8 * _cost_by_runs(math.prod(sizes), run))
    if swaps is None:
        return None
    for swap in swaps:
        x = _swapped(g, x, swap)
    return g.emit("Reshape", x, [shape[axis] for axis in perm])


def _cost_by_runs(size: int, run: int) -> float:
    return _PER_NODE + size * _PER_VECTORISED_ELEMENT + size / run * _PER_RUN


def _moves_one_axis_past_the_last(perm: Sequence[int]) -> bool:
    """As between channel-first and channel-last. The provider sees that this is one fast step, and often removes it."""
    last = len(perm) - 1
    for moved in {last, perm[-1]}:
        others = [axis for axis in perm if axis != moved]
        if perm[-1] != last and others == sorted(others):
            return True
    return False


def _merged(shape: Sequence[int], perm: Sequence[int]) -> tuple[list[int], tuple[int, ...]]:
    """The same transpose without unit axes, and with neighbours that stay neighbours as one axis."""
    long_axes = [axis for axis, size in enumerate(shape) if size > 1]
    groups: list[list[int]] = []
    for position in (long_axes.index(axis) for axis in perm if axis in long_axes):
        if groups and groups[-1][-1] == position - 1:
            groups[-1].append(position)
        else:
            groups.append([position])
    in_input = sorted(groups)
    sizes = [math.prod(shape[long_axes[position]] for position in group) for group in in_input]
    return sizes, tuple(map(in_input.index, groups))


def _cheapest_swaps(sizes: Sequence[int], goal: tuple[int, ...], limit: float) -> tuple[_Swap, ...] | None:
    """Dijkstra's search over the orders of the axes. None if every way costs more than `limit`."""
    pending: list[tuple[float, tuple[int, ...], tuple[_Swap, ...]]] = [(0, tuple(sorted(goal)), ())]
    seen = set()
    while pending:
        cost, order, swaps = heapq.heappop(pending)
        if order == goal:
            return swaps
        if order not in seen:
            seen.add(order)
            for swap, swapped in _swaps(sizes, order):
                if swapped not in seen and cost + swap.cost <= limit:
                    heapq.heappush(pending, (cost + swap.cost, swapped, (*swaps, swap)))
    return None


def _swaps(sizes: Sequence[int], order: tuple[int, ...]) -> Iterator[tuple[_Swap, tuple[int, ...]]]:
    for start, middle, stop in itertools.combinations(range(len(order) + 1), 3):
        outer, first, second, inner = parts = order[:start], order[start:middle], order[middle:stop], order[stop:]
        yield _Swap(*(math.prod(sizes[axis] for axis in part) for part in parts)), outer + second + first + inner


def _swapped(g: Builder, x: Value, swap: _Swap) -> Value:
    shape = list(swap if swap.inner > 1 else swap[:3])
    swapped = g.emit("Transpose", g.emit("Reshape", x, shape), perm=[0, 2, 1, 3][: len(shape)])
    return g.emit("Flatten", swapped)  # through a Reshape alone, the optimizer would join the steps again
