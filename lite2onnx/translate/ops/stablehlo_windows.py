"""StableHLO's padding, and its reduction over windows, which is what PyTorch's less common pools become."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lite2onnx.errors import Malformed
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import END, Span, arange, combine, larger, padded, sliced, take
from lite2onnx.translate.driver import Driver
from lite2onnx.translate.ops import integers
from lite2onnx.translate.ops.slicing import dilate
from lite2onnx.translate.ops.stablehlo import combiner_of, refuse_quantized
from lite2onnx.translate.registry import translates
from lite2onnx.translate.site import Site

_LARGEST_SIZE = np.iinfo(np.int32).max
_REDUCERS = {"Add": "ReduceSum", "Mul": "ReduceProd", "Max": "ReduceMax", "Min": "ReduceMin"}


class _Window(NamedTuple):
    """Along one axis."""

    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0

    @property
    def extent(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    def suits_a_pool(self, size: int | None) -> bool:
        """A pool needs margins narrower than its window, and at least one real element under each window."""
        if not (0 <= self.before < self.taps and 0 <= self.after < self.taps):
            return False
        if size is None:
            return self.dilation == 1 or self.before == self.after == 0
        return size >= max(self.dilation, self.extent - self.before - self.after)


def _checked(name: str, values: Sequence[int], count: int, least: int = -_LARGEST_SIZE) -> Sequence[int]:
    if len(values) != count:
        raise Malformed(f"{name} has {len(values)} entries, not {count}")
    if not all(least <= value <= _LARGEST_SIZE for value in values):
        raise Malformed(f"{name} has an entry outside {least} to {_LARGEST_SIZE}")
    return values


def _spread(g: Builder, x: Value, factors: Sequence[int], value: Value) -> Value:
    factors = [1 if size in (0, 1) else factor for size, factor in zip(x.shape, factors, strict=True)]
    return dilate(g, x, g.vector(factors), value)


def _framed(g: Builder, x: Value, margins: Sequence[tuple[int, int]], value: Value) -> Value:
    """A negative margin crops, and may reach into what the opposite one adds."""
    if any(size is not None and size + sum(pair) < 0 for size, pair in zip(x.shape, margins, strict=True)):
        raise Malformed("its negative padding removes more than there is")
    x = padded(g, x, {axis: (max(low, 0), max(high, 0)) for axis, (low, high) in enumerate(margins)}, value)
    return sliced(g, x, {axis: Span(max(-low, 0), min(high, 0) or END) for axis, (low, high) in enumerate(margins)})


@translates("STABLEHLO_PAD", kind="copies")
def pad(
    g: Builder, x: Value, value: Value, *,
    edge_padding_low: Sequence[int], edge_padding_high: Sequence[int], interior_padding: Sequence[int],
) -> Value:  # fmt: skip
    low = _checked("edge_padding_low", edge_padding_low, x.rank)
    high = _checked("edge_padding_high", edge_padding_high, x.rank)
    gaps = _checked("interior_padding", interior_padding, x.rank, least=0)
    value = g.reshape(value, [])
    return _framed(g, _spread(g, x, [gap + 1 for gap in gaps], value), list(zip(low, high, strict=True)), value)


@translates("STABLEHLO_REDUCE_WINDOW", kind="calls")
def reduce_window(
    driver: Driver, x: Value, initial: Value, *, window_dimensions: Sequence[int], window_strides: Sequence[int],
    base_dilations: Sequence[int], window_dilations: Sequence[int], padding: Sequence[int], body_subgraph_index: int,
    site: Site,
) -> Value:  # fmt: skip
    g = driver.g
    ones = [1] * x.rank
    refuse_quantized(site)
    combiner = combiner_of(driver.model.subgraphs[body_subgraph_index], x)
    taps = _checked("window_dimensions", window_dimensions, x.rank, least=1)
    strides = _checked("window_strides", window_strides or ones, x.rank, least=1)
    dilations = _checked("window_dilations", window_dilations or ones, x.rank, least=1)
    factors = _checked("base_dilations", base_dilations or ones, x.rank, least=1)
    padding = _checked("padding", padding or [0] * 2 * x.rank, 2 * x.rank)
    windows = list(map(_Window, taps, strides, dilations, padding[::2], padding[1::2]))
    sizes = [(size or 1) * n + w.before + w.after for size, n, w in zip(x.shape, factors, windows, strict=True)]
    g.limits.check_tensor(sizes, x.dtype.itemsize, "its padded input")

    initial = g.reshape(initial, [])
    x = _spread(g, x, factors, initial)
    is_neutral = initial.is_constant and initial.array == {"Add": 0, "Max": -math.inf}.get(combiner)
    # A pool adds nothing for its margins, where each element should count as `initial`.
    may_pool = combiner == "Max" or (combiner == "Add" and is_neutral and max(dilations, default=1) == 1)
    y = _pooled(g, x, windows, combiner) if may_pool else None
    if y is None:
        y = _gathered(g, x, windows, combiner, initial)
    return y if is_neutral else combine(combiner, y, initial)


def _pooled(g: Builder, x: Value, windows: Sequence[_Window], combiner: str) -> Value | None:
    """None if no pool fits. Two axes that the window does not span serve as the batch and the channels."""
    idle = [axis for axis in x.order if windows[axis] == _Window()][:2]
    spatial = [axis for axis in x.order if axis not in idle]
    if x.dtype != np.float32 or not 1 <= len(spatial) <= 3 or not all(map(_Window.suits_a_pool, windows, x.shape)):
        return None
    added = range(x.rank, x.rank + 2 - len(idle))
    order = (*added, *idle, *spatial)
    taps, strides, dilations, before, after = zip(*(windows[axis] for axis in spatial), strict=True)
    image = g.unsqueeze(x, added).transposed(order)
    options = {"kernel_shape": taps, "pads": before + after}
    if combiner == "Max":  # ONNX Runtime may give the lowest finite float for a window that holds only -inf
        y = g.emit("MaxPool", image, order=order, strides=strides, dilations=dilations, **options)
    else:
        y = g.emit("AveragePool", image, order=order, strides=strides, count_include_pad=1, **options) * math.prod(taps)
    return g.squeeze(y, added)


def _gathered(g: Builder, x: Value, windows: Sequence[_Window], combiner: str, initial: Value) -> Value:
    x = _framed(g, x, [(window.before, window.after) for window in windows], initial)
    for axis, window in enumerate(windows):
        if window.taps == 1:
            x = sliced(g, x, {axis: Span(step=window.stride)})
            continue
        starts = arange(g, larger((x.dim(axis) - window.extent) // window.stride + 1, 0)) * window.stride
        under = take(g, x, g.unsqueeze(starts, [1]) + arange(g, window.taps) * window.dilation, axis)
        x = integers.reduce(g, _REDUCERS[combiner], under, [axis + 1])
    return x
