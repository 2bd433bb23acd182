"""Channel counts that fill the CPU's vectors.

In float, ONNX Runtime pads channels to whole blocks anyway, but leaves its blocked layout at a convolution whose count
is below a block or not a multiple of 4, and at a pool whose count is not a multiple of a block. Its fast integer
kernels need 16 filters, and multiples of 16 for a depthwise convolution.
"""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Array, Op, Subgraph
from lite2onnx.passes.editor import Editor, activation_of, operand, zero_margins
from lite2onnx.passes.ort_cpu.blocked import per_channel

_INTEGER_BLOCK = 16
_CHANNEL_WISE = frozenset(
    {"AVERAGE_POOL_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "MEAN", "PAD", "RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"}
    | {"ADD", "HARD_SWISH", "LEAKY_RELU", "LOGISTIC", "MUL", "PRELU", "RELU", "RELU6", "TANH"}
)
_FARTHEST_LOOK = 5


def widen_channels(graph: Subgraph, block: int) -> Subgraph:
    """
    before: CONV_2D to 24 channels, PRELU, MAX_POOL_2D, PAD to 28 channels, CONV_2D
    after:  CONV_2D to 32 channels, PRELU, MAX_POOL_2D, CONV_2D, with zeros in the new weights
    """
    widener = _Widener(Editor(graph), block)
    return widener.editor.rewrite(widener.rewrite)


class _Widener:
    def __init__(self, editor: Editor, block: int) -> None:
        self.editor, self._block = editor, block
        self._wide: dict[int, int] = {}
        self._dirty: set[int] = set()
        """Tensors whose added channels are not zero."""
        self._leads_to: dict[tuple[int, int], set[str]] = {}

    def rewrite(self, op: Op) -> bool:
        editor, ends = self.editor, (*op.operands[:1], *op.outputs)
        if len(ends) != 2 or not (all(map(editor.is_image, ends)) or all(map(editor.is_8_bit_image, ends))):
            return False
        if op.name == "CONV_2D":
            return self._conv(op)
        if (margins := zero_margins(editor, op)) and margins[3] != (0, 0):
            return margins[:3] == [(0, 0)] * 3 and margins[3][0] == 0 and self._channel_pad(op)
        inputs = self._wide_operands(op) if op.name in _CHANNEL_WISE and op.operands[0] in self._wide else None
        if inputs is None:
            return False
        if op.name == "LOGISTIC" or (op.name != "DEPTHWISE_CONV_2D" and not self._dirty.isdisjoint(op.operands)):
            self._dirty.add(op.outputs[0])
        editor.ops.append(replace(op, inputs=inputs, outputs=(wide := self._new_wide(op.outputs[0]),)))
        return self._provide(op.outputs[0], wide)

    def _width(self, index: int) -> int:
        block = self._block if self.editor.is_image(index) else _INTEGER_BLOCK
        return -(-self.editor.channels(index) // block) * block

    def _new_wide(self, index: int) -> int:
        return self.editor.stand_in(self.editor.like(index, channels=self._width(index)), index)

    def _provide(self, index: int, wide: int) -> bool:
        """Readers that cannot take the wide tensor get a slice of it; if there are none, that is dropped."""
        self._wide[index] = wide
        self.editor.crop(wide, index)
        return True

    def _weights(self, op: Op, filters: int, depth: int) -> list[int] | None:
        """A convolution's kernel and bias, with zeros for the added channels."""
        editor, x = self.editor, op.operands[0]
        if len(op.operands) < 2 or editor.shape(op.operands[1])[3:] != (editor.channels(x),):
            return None
        lengths = [{3: depth} if op.name == "DEPTHWISE_CONV_2D" else {0: filters, 3: depth}, {0: filters}]
        if editor.is_image(x):
            arrays = [array for index in op.operands[1:] if (array := editor.real_values(index)) is not None]
            if [array.ndim for array in arrays] != [4, 1][: len(op.operands) - 1]:
                return None
            return [editor.constant(_padded(array, sizes)) for array, sizes in zip(arrays, lengths, strict=False)]
        scales = np.minimum(np.arange(filters), editor.channels(op.outputs[0]) - 1)
        stored = zip(editor.integer_weights(op) or (), lengths, strict=False)
        return [editor.rearranged(i, _padded(data, sizes, zero), scales) for (i, data, zero), sizes in stored] or None

    def _conv(self, op: Op) -> bool:
        editor, x, y = self.editor, op.operands[0], op.outputs[0]
        widens, source = self._gains(y), self._wide.get(x, x)
        if not widens and source == x:
            return False
        weights = self._weights(op, self._width(y) if widens else editor.channels(y), editor.channels(source))
        if weights is None:
            return False
        editor.ops.append(
            replace(op, inputs=(source, *weights), outputs=(result := self._new_wide(y) if widens else y,))
        )
        return self._provide(y, result) if widens else True

    def _gains(self, index: int) -> bool:
        channels, later = self.editor.channels(index), self._later(index, _FARTHEST_LOOK)
        if channels == self._width(index) or not any(name.endswith(("CONV_2D", "POOL_2D")) for name in later):
            return False
        return self.editor.is_image(index) or channels < _INTEGER_BLOCK or "DEPTHWISE_CONV_2D" in later

    def _later(self, index: int, depth: int) -> set[str]:
        """The operators that the tensor's channels reach before they are mixed."""
        if (index, depth) not in self._leads_to:
            readers = self.editor.readers[index]
            onward = [op.outputs[0] for op in readers if depth and op.name in _CHANNEL_WISE]
            names = {op.name for op in readers}.union(*(self._later(result, depth - 1) for result in onward))
            self._leads_to[index, depth] = names
        return self._leads_to[index, depth]

    def _channel_pad(self, op: Op) -> bool:
        editor, x, y = self.editor, op.operands[0], op.outputs[0]
        source = self._wide.get(x, x)
        if not editor.is_image(x) or editor.channels(source) != self._width(x) or x in self._dirty:
            return False
        is_whole = self._width(y) == editor.channels(y)
        if self._width(y) > self._width(x):
            margins = editor.constant([(0, 0)] * 3 + [(0, self._width(y) - self._width(x))], np.int32)
            source = editor.add("PAD", (source, margins), y if is_whole else self._new_wide(y))
        elif is_whole:
            editor.crop(source, y)
        return is_whole or self._provide(y, source)

    def _wide_operands(self, op: Op) -> tuple[int | None, ...] | None:
        editor, x = self.editor, op.operands[0]
        width, first = self._width(x), self._wide[x]
        if editor.channels(op.outputs[0]) != editor.channels(x) or activation_of(op) == "SIGN_BIT":
            return None
        if op.name == "DEPTHWISE_CONV_2D":
            weights = self._weights(op, width, width)
            return (first, *weights) if weights else None
        if op.name == "PAD" and not zero_margins(editor, op):
            return None
        if op.name == "MEAN":
            axes = editor.values(operand(op, 1))
            return None if axes is None or (axes % 4 == 3).any() else (first, *op.inputs[1:])
        if op.name not in ("ADD", "MUL", "PRELU"):
            return (first, *op.inputs[1:])
        other = op.operands[1]
        if other in self._wide and editor.channels(other) == editor.channels(x):
            return first, self._wide[other]
        values = per_channel(editor, other, editor.channels(x))
        return None if values is None else (first, editor.constant(_padded(values, {0: width})))


def _padded(values: Array, lengths: dict[int, int], filler: int = 0) -> Array:
    margins = [(0, lengths.get(axis, size) - size) for axis, size in enumerate(values.shape)]
    return np.pad(values, margins, constant_values=filler)
