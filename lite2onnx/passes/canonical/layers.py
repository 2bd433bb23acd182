"""Convolutions and dense layers with constant weights, seen as maps from channels to channels."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lite2onnx.model import Array, Op
from lite2onnx.model.constants import Weights
from lite2onnx.model.editor import Editor

_KERNEL_RANKS = {"CONV_2D": 4, "DEPTHWISE_CONV_2D": 4, "FULLY_CONNECTED": 2}


@dataclass(frozen=True)
class LinearLayer:
    """In the methods, `values` has an entry for each input channel: its one value, or NaN if it varies."""

    op: Op
    kernel: Weights
    bias: Weights | None

    @classmethod
    def of(cls, editor: Editor, op: Op) -> "LinearLayer | None":
        if op.name not in _KERNEL_RANKS or op.options.get("weights_format", "DEFAULT") != "DEFAULT":
            return None
        kernel = editor.weights(op.operand(1))
        if kernel is None or op.operand(0) is None or len(op.outputs) != 1:
            return None
        if kernel.is_blockwise or kernel.data.ndim != _KERNEL_RANKS[op.name] or not kernel.data.size:
            return None
        layer = cls(op, kernel, editor.weights(op.operand(2)))
        if layer.bias is None:
            return layer if op.operand(2) is None else None
        return layer if layer.bias.shape == (layer.filters,) and not layer.bias.is_blockwise else None

    @property
    def is_depthwise(self) -> bool:
        return self.op.name == "DEPTHWISE_CONV_2D"

    @property
    def filters(self) -> int:
        return self.kernel.shape[-1 if self.is_depthwise else 0]

    @property
    def depth(self) -> int:
        return self.kernel.shape[-1]

    @cached_property
    def reads(self) -> Array:
        """[filters, depth]: whether a filter has any weight for a channel. A depthwise layer has one row."""
        return np.asarray(self._by_window(self.kernel.nonzero()).any(axis=1))

    def varying(self, values: Array) -> Array:
        """The channels that differ from one window to another. Zero padding makes any constant but zero do so."""
        has_window = self.kernel.shape[1:-1] not in ((), (1, 1))
        pads = "leading_pad" in self.op.options or (has_window and self.op.options["padding"] == "SAME")
        return np.asarray(values != 0 if pads else np.isnan(values))

    def real_bias(self) -> Array:
        return np.zeros(self.filters) if self.bias is None else self.bias.real()

    def share_of(self, channels: Array, values: Array) -> Array:
        """What the constant channels in the mask `channels` add to each filter's sum."""
        positions = np.flatnonzero(channels & (values != 0))
        share = np.zeros(self.filters)
        if positions.size:
            weights = self._by_window(self.kernel.take(positions, -1).real()).sum(axis=1)
            if self.is_depthwise:
                share[positions] = weights[0] * values[positions]
            else:
                share = weights @ values[positions]
        return share

    @staticmethod
    def _by_window(kernel: Array) -> Array:
        return kernel.reshape(len(kernel), -1, kernel.shape[-1])
