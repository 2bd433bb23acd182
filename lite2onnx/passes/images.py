"""Editing tensors of [batch, height, width, channels]."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lite2onnx.model import ACTIVATION, Array, Op
from lite2onnx.model.editor import Editor

ACTIVATIONS = frozenset({"HARD_SWISH", "LEAKY_RELU", "LOGISTIC", "PRELU", "RELU", "RELU6", "TANH"})
RESIZES = frozenset({"RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"})
NO_MARGIN = (0, 0)
DENSE_WINDOWS = {"padding": "VALID", "stride_h": 1, "stride_w": 1, "dilation_h_factor": 1, "dilation_w_factor": 1}


class ImageEditor(Editor):
    def is_image(self, index: int) -> bool:
        """Computed, float32, of rank 4, and with a known number of channels."""
        return self._has_channels(index) and self.tensors[index].dtype == np.float32

    def is_8_bit_image(self, index: int) -> bool:
        tensor = self.tensors[index]
        has_one_scale = tensor.quantization is not None and tensor.quantization.per_tensor
        return self._has_channels(index) and has_one_scale and tensor.dtype.itemsize == 1

    def _has_channels(self, index: int) -> bool:
        tensor = self.tensors[index]
        return tensor.data is None and len(tensor.shape) == 4 and bool(tensor.shape[3])

    def size(self, index: int) -> tuple[int, int]:
        """Height and width, each 0 if it is open."""
        _, height, width, _ = self.shape(index)
        return height or 0, width or 0

    def pixels(self, index: int) -> int:
        """0 if not known."""
        return math.prod(self.size(index))

    def is_plain_conv(self, op: Op) -> bool:
        """A float convolution of constant weights, with neither groups nor a depth multiplier."""
        if op.name not in ("CONV_2D", "DEPTHWISE_CONV_2D") or not self.is_image(op.operands[0]):
            return False
        x, *weights = op.operands
        if not all(self.has_real_values(index) for index in weights) or not self.is_image(op.outputs[0]):
            return False
        kernel, *bias = map(self.shape, weights)
        return kernel[3:] == (self.channels(x),) and bias in ([], [(self.channels(op.outputs[0]),)])

    def per_channel(self, index: int | None, channels: int) -> Array | None:
        """A finite float constant that varies along the last axis at most, as a vector."""
        values = self.values(index)
        if values is None or values.dtype != np.float32 or values.ndim > 4 or not np.isfinite(values).all():
            return None
        if values.size == 1 or values.size == values.shape[-1] == channels:
            return np.broadcast_to(values.ravel(), channels)
        return None

    def zero_margins(self, op: Op) -> list[tuple[int, int]] | None:
        """The margins of each axis, if `op` pads a tensor of rank 4 with zeros."""
        if op.name != "PAD" or len(op.operands) != 2:
            return None
        paddings = self.values(op.operand(1))
        if paddings is None or paddings.shape != (4, 2) or paddings.min() < 0:
            return None
        return [(int(before), int(after)) for before, after in paddings]

    def window_margins(self, op: Op) -> list[tuple[int, int]]:
        """The zeros around the rows and the columns of a convolution's input. For known sizes, and no dilation."""
        if "leading_pad" in op.options:
            return list(op.options["leading_pad"])
        strides = op.options["stride_h"], op.options["stride_w"]
        covered = (np.array(self.size(op.outputs[0])) - 1) * strides + self.size(op.operands[1])
        totals = np.maximum(covered - self.size(op.operands[0]), 0).tolist()
        return [(total // 2, total - total // 2) for total in totals]

    def like(self, index: int, *, channels: int | None = None, size: Sequence[int | None] = ()) -> int:
        """A new image with the shape of another, but for what is given."""
        old = self.shape(index)
        return self.copy(index, (old[0], *(size or old[1:3]), channels or old[3]))

    def crop(self, x: int, result: int, origin: Sequence[int] = (0, 0, 0, 0)) -> int:
        """The part of `x` that starts at `origin` and has the shape of `result`."""
        pairs = zip(self.shape(result), self.shape(x), strict=True)
        sizes = [-1 if new == old else new for new, old in pairs]
        return self.add("SLICE", (x, self.integers(origin), self.integers(sizes)), result)

    def scale(
        self, x: int, factors: Any, result: int | None = None, *, offsets: Any = None, activation: str = "NONE"
    ) -> int:
        """x * factors + offsets for each channel, as a 1x1 depthwise convolution."""
        inputs = [x, self.constant(np.broadcast_to(factors, self.channels(x)).reshape(1, 1, 1, -1))]
        if offsets is not None:
            inputs.append(self.constant(np.broadcast_to(offsets, self.channels(x))))
        if result is None:
            result = self.like(x)
        options = DENSE_WINDOWS | {"depth_multiplier": 1, ACTIVATION: activation}
        return self.add("DEPTHWISE_CONV_2D", inputs, result, **options)

    def mix(self, x: int, matrix: Array, result: int, *, bias: Array | None = None, activation: str = "NONE") -> int:
        """A 1x1 convolution by a matrix of [out, in]."""
        inputs = [x, self.constant(matrix[:, None, None])]
        if bias is not None:
            inputs.append(self.constant(bias))
        return self.add("CONV_2D", inputs, result, **(DENSE_WINDOWS | {ACTIVATION: activation}))

    def upsample(self, x: int, size: Sequence[int | None]) -> int:
        """Repeat each pixel."""
        options = {"align_corners": False, "half_pixel_centers": False}
        return self.add("RESIZE_NEAREST_NEIGHBOR", (x, self.integers(size)), self.like(x, size=size), **options)
