"""Choosing the real numbers that each channel's 256 integers cover."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from lite2onnx.model import Array, Subgraph
from lite2onnx.passes.quantization.layers import MOST_COLOURS, Layer
from lite2onnx.passes.quantization.plan import Coding, Plan

MARGIN = 1.3
"""A channel's range is this much wider than the one that calibration saw."""
_SMALL_MAP = 16 * 16
"""A map of so few pixels holds features that calibration may never have excited. RELU6 gets its whole range there."""
_LEAST_SHARE = 1 / 64
"""No channel gets less than this share of its tensor's widest range: one that was quiet may wake."""


@dataclass(frozen=True, eq=False)
class Statistics:
    """What calibration saw of a tensor, channel by channel."""

    shape: tuple[int, ...]
    low: Array
    high: Array
    mean: Array
    is_complete: bool
    """Whether the tensor is a picture that took every value that it can."""

    @property
    def pixels(self) -> int:
        return math.prod(self.shape[1:3])


def make_plan(graph: Subgraph, layers: Sequence[Layer], seen: Mapping[int, Statistics], *, full_weights: bool) -> Plan:
    clamps = _clamps(graph)
    offsets = _offsets(layers, seen, clamps)
    ranges = {index: _range(seen[index], offset, clamps.get(index, "")) for index, offset in offsets.items()}
    gains = _gains(layers, ranges, clamps)

    codings = {}
    for tensors in _sharing_integers(layers, offsets):
        low = min(float(np.min(ranges[index][0] / gains[index])) for index in tensors)
        high = max(float(np.max(ranges[index][1] / gains[index])) for index in tensors)
        if any(clamps.get(index) == "RELU6" for index in tensors):
            high = min(high, 1)  # gains are at most 6, so the integers saturate no later than RELU6 does
        zero_point = min(math.ceil(255 * low / (low - high)), 254) if low else 0
        scale = float(np.float32((max(high, -low / 254) or 1) / (255 - zero_point)))
        for index in tensors:
            codings[index] = Coding(scale, zero_point, gains[index], offsets[index], _coarse(seen[index].mean))
    return Plan(frozenset(layer.result for layer in layers), codings, full_weights)


def _clamps(graph: Subgraph) -> dict[int, str]:
    """The tensors that a RELU or a RELU6 has clamped."""
    return {op.outputs[0]: op.activation for op in graph.ops if op.activation in ("RELU", "RELU6")}


def _offsets(layers: Sequence[Layer], seen: Mapping[int, Statistics], clamps: Mapping[int, str]) -> dict[int, Array]:
    """A channel's mean is moved into the biases, unless its zero must stay zero: for a clamp, or for padding."""
    keeps_zero = {*clamps, *(index for index in seen if seen[index].shape[-1] <= MOST_COLOURS)}
    for layer in reversed(layers):
        if layer.is_convolution:
            has_window = layer.kernel_shape[1:3] != (1, 1)
            if has_window and layer.op.options["padding"] != "VALID":
                keeps_zero.update(layer.images)
        elif layer.op.name == "PAD" or layer.result in keeps_zero:
            keeps_zero.update(layer.images)

    def own_offset(index: int) -> Array:
        return np.zeros_like(seen[index].mean) if index in keeps_zero else _coarse(seen[index].mean)

    offsets: dict[int, Array] = {}
    for layer in layers:
        inherited = [offsets.setdefault(index, own_offset(index)) for index in layer.images]
        if layer.is_convolution:
            offsets[layer.result] = own_offset(layer.result)
        elif layer.op.name == "ADD":
            offsets[layer.result] = np.sum(inherited, axis=0).astype(np.float32).astype(np.float64)
        elif layer.op.name == "PAD":
            offsets[layer.result] = np.zeros_like(seen[layer.result].mean)
        else:
            offsets[layer.result] = np.concatenate(inherited)
    return offsets


def _range(seen: Statistics, offset: Array, clamp: str) -> tuple[Array, Array]:
    """The lowest and the highest value that each channel must hold, less its offset. Zero lies between them."""
    margin = 1 if seen.is_complete else MARGIN
    low = margin * np.minimum(seen.low - offset, 0)
    high = margin * np.maximum(seen.high - offset, 0)
    if clamp == "RELU6":
        return low, np.full_like(high, 6) if seen.pixels <= _SMALL_MAP else np.clip(high, 6 * _LEAST_SHARE, 6)
    return low, high


def _gains(
    layers: Sequence[Layer], ranges: Mapping[int, tuple[Array, Array]], clamps: Mapping[int, str]
) -> dict[int, Array]:
    """Each channel's reach. Only a convolution can change a gain, so channels that other layers join share one."""
    reaches = {}
    limits = {}
    for index, (low, high) in ranges.items():
        reach = np.maximum(-low, high)
        reaches[index] = _coarse(np.maximum(reach, _LEAST_SHARE * reach.max() or 1))
        limits[index] = np.full_like(reach, 6 if clamps.get(index) == "RELU6" else np.inf)
    _spread(layers, reaches, np.maximum)
    _spread(layers, limits, np.minimum)
    gains = {index: np.minimum(reaches[index], limits[index]) for index in ranges}
    # A picture's colours need no gains, which saves a pass over it.
    added = {index for layer in layers if layer.op.name in ("ADD", "CONCATENATION") for index in layer.images}
    computed = {layer.result for layer in layers if layer.rounds}
    for tensors in _sharing_integers(layers, ranges):
        is_picture = all(len(gains[index]) <= MOST_COLOURS and index not in clamps for index in tensors)
        if is_picture and tensors.isdisjoint(added | computed):
            gains.update((index, np.ones_like(gains[index])) for index in tensors)
    return gains


def _spread(layers: Sequence[Layer], values: Mapping[int, Array], choose: np.ufunc) -> None:
    """In place, until the channels that are joined have the same value: the one that `choose` prefers."""
    joined = []
    for layer in layers:
        start = 0
        for index in () if layer.is_convolution else layer.images:
            joined.append((values[index], values[layer.result][start : start + len(values[index])]))
            start += len(values[index]) if layer.op.name == "CONCATENATION" else 0
    while not all(np.array_equal(a, b) for a, b in joined):
        for a, b in (*joined, *reversed(joined)):
            a[:] = b[:] = choose(a, b)


def _sharing_integers(layers: Sequence[Layer], tensors: Iterable[int]) -> set[frozenset[int]]:
    """The sets of tensors between which integers are only moved, and which therefore need one scale."""
    sets = {index: frozenset([index]) for index in tensors}
    for layer in layers:
        if not layer.rounds:
            united = sets[layer.result].union(*(sets[index] for index in layer.images))
            sets.update(dict.fromkeys(united, united))
    return set(sets.values())


def _coarse(values: Array) -> Array:
    """Rounded to 8 significant bits. That is exact enough, and seldom depends on how a CPU rounds its sums."""
    fraction, exponent = np.frexp(values)
    return np.asarray(np.ldexp(np.round(fraction * 256) / 256, exponent), np.float32).astype(np.float64)
