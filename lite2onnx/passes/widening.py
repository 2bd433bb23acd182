"""Channel counts that fill the CPU's vectors.

In float, ONNX Runtime pads channels to whole blocks anyway, but leaves its blocked layout at a convolution whose count
is below a block or not a multiple of 4, and at a pool whose count is not a multiple of a block. Its fast integer
kernels need 16 filters, and multiples of 16 for a depthwise convolution.
"""

import math
from dataclasses import replace

import numpy as np

from lite2onnx.model import Array, Op, Subgraph
from lite2onnx.model.constants import Weights
from lite2onnx.passes.images import ACTIVATIONS, NO_MARGIN, RESIZES, ImageEditor

INTEGER_BLOCK = 16
_POOLS = frozenset({"AVERAGE_POOL_2D", "MAX_POOL_2D"})
_CHANNEL_WISE = ACTIVATIONS | RESIZES | _POOLS | {"ADD", "DEPTHWISE_CONV_2D", "MEAN", "MUL", "PAD"}
_LOOK_AHEAD = 5
"""How many operators after a convolution are searched for one that gains from whole blocks."""


def widen_channels(graph: Subgraph, block: int) -> Subgraph:
    """
    before: CONV_2D to 24 channels, PRELU, MAX_POOL_2D, PAD to 28 channels, CONV_2D
    after:  CONV_2D to 32 channels, PRELU, MAX_POOL_2D, CONV_2D, with zeros in the new weights
    """
    editor = ImageEditor(graph)
    return editor.rewrite(_Widener(editor, block).rewrite)


class _Widener:
    def __init__(self, editor: ImageEditor, block: int) -> None:
        self._editor = editor
        self._block = block
        self._wide: dict[int, int] = {}
        """The widened form of each tensor that has one."""
        self._nonzero_extras: set[int] = set()
        """Tensors whose added channels are not zero."""
        self._reached: dict[tuple[int, int], set[str]] = {}

    def rewrite(self, op: Op) -> bool:
        editor = self._editor
        if not op.operands or len(op.outputs) != 1:
            return False
        ends = op.operands[0], op.outputs[0]
        if not all(map(editor.is_image, ends)) and not all(map(editor.is_8_bit_image, ends)):
            return False
        if op.name == "CONV_2D":
            return self._conv(op)
        margins = editor.zero_margins(op)
        if margins and margins[3] != NO_MARGIN:
            only_appends_channels = margins[:3] == [NO_MARGIN] * 3 and margins[3][0] == 0
            return only_appends_channels and self._channel_pad(op)
        return op.name in _CHANNEL_WISE and op.operands[0] in self._wide and self._channel_wise(op)

    def _conv(self, op: Op) -> bool:
        editor = self._editor
        x = op.operands[0]
        y = op.outputs[0]
        widens = self._gains(y)
        if not widens and x not in self._wide:
            return False
        source = self._wide.get(x, x)
        filters = self._width(y) if widens else editor.channels(y)
        weights = self._weights(op, filters, editor.channels(source))
        if not weights:
            return False
        op = replace(op, inputs=(source, *weights))
        if widens:
            self._add_widened(op)
        else:
            editor.ops.append(op)
        return True

    def _channel_pad(self, op: Op) -> bool:
        editor = self._editor
        x = op.operands[0]
        y = op.outputs[0]
        source = self._wide.get(x, x)
        if not editor.is_image(x) or editor.channels(source) != self._width(x) or x in self._nonzero_extras:
            return False
        fills_its_blocks = self._width(y) == editor.channels(y)
        if missing := self._width(y) - self._width(x):
            margins = editor.integers([NO_MARGIN] * 3 + [(0, missing)])
            op = replace(op, inputs=(source, margins))
            if fills_its_blocks:
                editor.ops.append(op)
            else:
                self._add_widened(op)
        elif fills_its_blocks:
            editor.crop(source, y)
        else:
            self._provide(y, source)
        return True

    def _channel_wise(self, op: Op) -> bool:
        x = op.operands[0]
        y = op.outputs[0]
        if self._editor.channels(y) != self._editor.channels(x) or op.activation == "SIGN_BIT":
            return False
        others = self._other_operands(op)
        if others is None:
            return False
        inherits_extras = op.name != "DEPTHWISE_CONV_2D" and not self._nonzero_extras.isdisjoint(op.operands)
        if inherits_extras or op.name == "LOGISTIC":
            self._nonzero_extras.add(y)
        self._add_widened(replace(op, inputs=(self._wide[x], *others)))
        return True

    def _other_operands(self, op: Op) -> tuple[int | None, ...] | None:
        """What follows the first operand once that is wide. None if the operator cannot be widened."""
        editor = self._editor
        width = self._width(op.operands[0])
        match op.name:
            case "DEPTHWISE_CONV_2D":
                return tuple(self._weights(op, width, width)) or None
            case "PAD" if not editor.zero_margins(op):
                return None
            case "MEAN":
                axes = editor.values(op.operand(1))
                if axes is None or (axes % 4 == 3).any():
                    return None
            case "ADD" | "MUL" | "PRELU":
                x, other = op.operands
                if other in self._wide and editor.channels(other) == editor.channels(x):
                    return (self._wide[other],)
                values = editor.per_channel(other, editor.channels(x))
                return None if values is None else (editor.constant(_padded(values, (width,))),)
        return op.inputs[1:]

    def _weights(self, op: Op, filters: int, depth: int) -> list[int]:
        """A convolution's kernel and any bias, with zeros for the added channels. Empty if they are not constants."""
        editor = self._editor
        x, *constants = op.operands
        if not constants or editor.shape(constants[0])[3:] != (editor.channels(x),):
            return []
        height, width = editor.size(constants[0])
        kernel_shape = (1 if op.name == "DEPTHWISE_CONV_2D" else filters, height, width, depth)
        shapes = [kernel_shape, (filters,)]
        widened = []
        if editor.is_image(x):
            for index, shape in zip(constants, shapes, strict=False):
                values = editor.real_values(index)
                if values is None or values.ndim != len(shape):
                    return []
                widened.append(editor.constant(_padded(values, shape)))
            return widened
        sources = np.minimum(np.arange(filters), editor.channels(op.outputs[0]) - 1)
        for stored, shape in zip(integer_weights(editor, op), shapes, strict=False):
            data = _padded(stored.data, shape, stored.zero_point)
            filter_axis = data.ndim - 1 if op.name == "DEPTHWISE_CONV_2D" else 0
            widened.append(editor.new(stored.rearranged(data, sources, filter_axis).tensor))
        return widened

    def _width(self, index: int) -> int:
        """The tensor's channels, rounded up to whole blocks."""
        block = self._block if self._editor.is_image(index) else INTEGER_BLOCK
        return math.ceil(self._editor.channels(index) / block) * block

    def _add_widened(self, op: Op) -> None:
        editor = self._editor
        y = op.outputs[0]
        wide = editor.record_origin(editor.like(y, channels=self._width(y)), y)
        editor.ops.append(replace(op, outputs=(wide,)))
        self._provide(y, wide)

    def _provide(self, index: int, wide: int) -> None:
        """Readers that cannot take the wide tensor get a slice of it; if there are none, that is dropped."""
        self._wide[index] = wide
        self._editor.crop(wide, index)

    def _gains(self, index: int) -> bool:
        channels = self._editor.channels(index)
        if channels == self._width(index):
            return False
        reached = self._reached_by(index, _LOOK_AHEAD)
        if not any(name.endswith(("CONV_2D", "POOL_2D")) for name in reached):
            return False
        return self._editor.is_image(index) or channels < INTEGER_BLOCK or "DEPTHWISE_CONV_2D" in reached

    def _reached_by(self, index: int, depth: int) -> set[str]:
        """The operators that the tensor's channels reach before they are mixed."""
        if (index, depth) not in self._reached:
            names = set()
            for op in self._editor.readers[index]:
                names.add(op.name)
                if depth and op.name in _CHANNEL_WISE:
                    names |= self._reached_by(op.outputs[0], depth - 1)
            self._reached[index, depth] = names
        return self._reached[index, depth]


def _padded(values: Array, shape: tuple[int, ...], filler: int = 0) -> Array:
    margins = [(0, new - old) for old, new in zip(values.shape, shape, strict=True)]
    return np.pad(values, margins, constant_values=filler)


def integer_weights(editor: ImageEditor, op: Op) -> list[Weights]:
    """The kernel and any bias. Empty unless each is a constant with one zero point, and at most a scale a filter."""
    found = []
    for tensor in (editor.tensors[index] for index in op.operands[1:]):
        quantization = tensor.quantization
        if tensor.data is None or quantization is None or quantization.block_size or np.ptp(quantization.zero_point):
            return []
        filter_axis = tensor.data.ndim - 1 if op.name == "DEPTHWISE_CONV_2D" else 0
        if not quantization.per_tensor and quantization.axis != filter_axis:
            return []
        found.append(Weights(tensor))
    return found if [weights.data.ndim for weights in found] in ([4], [4, 1]) else []
