"""MediaPipe's crop, as in `vision/crop.py`. Only the pixels that it reads become floats, whatever the frame's size."""

import functools
import operator

import numpy as np

from lite2onnx.targets.equivalents import round_
from lite2onnx.tracking.export.stages.arrays import (
    COORDINATES,
    POINTS,
    as_int32,
    at_least,
    at_most,
    constant,
    joined,
    largest,
    part,
    picked,
    shaped,
)
from lite2onnx.tracking.export.stages.regions import Regions, quarter_turned, x_and_y
from lite2onnx.tracking.settings import TrackerSettings
from lite2onnx.tracking.vision.crop import PIXEL, Border
from lite2onnx.translate.builder import Value, arrays

_AXES = POINTS
"""Positions are [slots, 2, samples], with x first."""
_JUST_UNDER_HALF = 0.5 - 0.5 / PIXEL**2
"""Levels come in 1024ths, so Ceil of this much less rounds a half up. WebGPU has no Round."""


class GraphFrame:
    """The graph's frame, of uint8 [height, width, 3].

    `by_bytes` gathers single bytes, which is faster on ONNX Runtime's CPU provider. WebGPU has no kernel for it.
    """

    def __init__(self, pixels: Value, settings: TrackerSettings, *, by_bytes: bool) -> None:
        g = self._g = pixels.g
        self._pixels = pixels
        self._settings = settings
        self._by_bytes = by_bytes
        height, width = (g.scalar(pixels.dim(axis)) for axis in (0, 1))
        self.height, self.width = (g.reshape(g.cast(side, np.float32), [1, 1, 1]) for side in (height, width))
        self.size = joined(COORDINATES, self.width, self.height)
        self.longer_side = largest(self.size, COORDINATES)
        self._row_step = g.reshape(g.cast(width, np.int32), [1, 1, 1])

    def letterbox(self, size: int) -> Value:
        """[1, 3, size, size]: the whole frame, in a square whose margins are black."""
        g = self._g
        steps = constant((np.arange(size) - size / 2) * PIXEL) * self.longer_side / size
        # Here, unlike in a turned region, many positions lie halfway between two steps. They go to the even one.
        positions = round_(g, steps + g.reshape(self.size, [1, 2, 1]) * (PIXEL / 2))
        assert positions is not None
        is_x = constant([1, 0], _AXES)
        with g.folding_any_size():  # for a frame of a fixed size: OpenCV 4 takes no node whose inputs are all constant
            return self._sampled(_grid(positions * is_x, positions * (1 - is_x)), "zero", size)

    def crop(self, regions: Regions, size: int) -> Value:
        """[slots, 3, size, size]."""
        width, height = x_and_y(regions.size)
        from_middle = constant((np.arange(size) / size - 0.5) * PIXEL)
        across = shaped(regions.heading * width, 2, 1) * from_middle
        down = shaped(quarter_turned(regions.heading) * height, 2, 1) * from_middle
        middle = shaped(regions.centre * PIXEL - 0.5, 2, 1)
        return self._sampled(self._g.map("Ceil", _grid(across, down + middle)), "replicate", size)

    def _sampled(self, steps: Value, border: Border, size: int) -> Value:
        """RGB from 0 to 1, at positions that are given in whole steps."""
        g = self._g
        last = g.reshape(self.size, [1, 2, 1]) - 1
        positions = steps * (1 / PIXEL)
        if self._settings.mirrored:
            positions = positions * constant([-1, 1], _AXES) + last * constant([1, 0], _AXES)
        if border == "replicate":
            positions = at_most(g.map("Relu", positions), last)
        first = g.map("Floor", positions)
        first = at_most(first if border == "replicate" else at_least(first, 0), last - 1)

        offsets = positions - first
        column_weights, row_weights = (_weights(part(offsets, _AXES, axis), border) for axis in (0, 1))
        # In integers, since float32 cannot number the pixels of a large photo.
        column, row = (as_int32(part(first, _AXES, axis)) for axis in (0, 1))
        starts = row * self._row_step + column
        shares = [
            self._neighbours(starts, down, across) * (row_weights[down] * column_weights[across])
            for down, across in np.ndindex(2, 2)
        ]
        levels = functools.reduce(operator.add, shares)
        return shaped(g.map("Ceil", levels - _JUST_UNDER_HALF) * (1 / 255), 3, size, size)

    def _neighbours(self, starts: Value, down: int, across: int) -> Value:
        """[slots, 3, samples]: the RGB of one of the 2x2 pixels that start at each of these."""
        g = self._g
        slots, _, samples = map(starts.fixed, range(3))
        channels = [2, 1, 0] if self._settings.bgr else [0, 1, 2]
        offset = self._row_step * down + across
        if self._by_bytes:
            indices = starts * 3 + (offset * 3 + constant(channels, 1).astype(np.int32))
            found = g.emit("GatherElements", g.reshape(self._pixels, [-1]), g.reshape(indices, [-1]))
            return g.reshape(g.cast(found, np.float32), [slots, 3, samples])
        found = arrays.take(g, g.reshape(self._pixels, [-1, 3]), g.reshape(starts + offset, [-1]))
        planes: Value = g.view(g.reshape(g.cast(found, np.float32), [slots, samples, 3]), (0, 2, 1))
        return picked(planes, 1, channels) if self._settings.bgr else planes


def _grid(across: Value, down: Value) -> Value:
    """Each column's (x, y) plus each row's."""
    return shaped(shaped(across, 2, 1, -1) + shaped(down, 2, -1, 1), 2, -1)


def _weights(offsets: Value, border: Border) -> list[Value]:
    """Along one axis, the shares of two neighbours, from how far past the first one each sample lies."""
    g = offsets.g
    if border == "replicate":
        return [1 - offsets, offsets]
    return [at_least(1 - g.map("Abs", distance), 0) for distance in (offsets, offsets - 1)]
