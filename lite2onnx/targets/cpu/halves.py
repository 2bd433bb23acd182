"""Long runs of layers that fill only half a block of channels, as in the head of a segmentation mask."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import Op, Subgraph
from lite2onnx.passes.images import ImageEditor

_FEWEST_CONVOLUTIONS = 6
"""Fewer do not repay the copies that cut the picture and join it again."""
_FEWEST_PIXELS = 64 * 64
_MOST_OVERLAP = 1 / 8


def stack_halves_of_picture(graph: Subgraph, block: int) -> Subgraph:
    """
    before: layers(x[h, w, 8]), where a block is 16 channels
    after:  join(layers([top half of x, bottom half of x][h / 2 + overlap, w, 16])), with each kernel twice

    The channels that would hold zeros compute the other half. The halves overlap by as many rows as the cut spoils.
    """
    editor = ImageEditor(graph)
    runs = [_Run(editor, ops) for ops in _narrow_runs(editor, block)]
    run_of = {op: run for run in runs if run.pays() for op in run.ops}
    if not run_of:
        return graph
    return editor.rewrite(lambda op: op in run_of and run_of[op].rewrite(op))


def _narrow_runs(editor: ImageEditor, block: int) -> list[list[Op]]:
    """Groups of narrow layers in their order. Of each group, only the last result is read outside it."""
    last_of: dict[Op, Op] = {}
    for op in reversed(editor.graph.ops):
        if not _is_narrow_layer(editor, op, block):
            continue
        (result,) = op.outputs
        lasts = {last_of.get(reader) for reader in editor.readers[result]}
        is_inside = len(lasts) == 1 and result not in editor.graph.outputs
        last_of[op] = (lasts.pop() if is_inside else None) or op
    runs: dict[Op, list[Op]] = {}
    for op in reversed(last_of):
        runs.setdefault(last_of[op], []).append(op)
    return list(runs.values())


def _is_narrow_layer(editor: ImageEditor, op: Op, block: int) -> bool:
    """Whether `op` treats every row alike, on half a block of channels at most."""
    if op.is_custom or op.name not in ("ADD", "CONV_2D", "DEPTHWISE_CONV_2D", "RESIZE_BILINEAR"):
        return False
    images = *_images_read(op), *op.outputs
    if not all(editor.is_image(x) and editor.pixels(x) and 2 * editor.channels(x) <= block for x in images):
        return False
    if op.name == "ADD":
        return len(set(map(editor.shape, images))) == 1
    (height, _), (new_height, _) = sizes = [editor.size(x) for x in images]
    if op.name == "RESIZE_BILINEAR":
        return op.options["half_pixel_centers"] and not op.options["align_corners"] and new_height % height == 0
    steps = [op.options[name] for name in ("stride_h", "dilation_h_factor", "dilation_w_factor")]
    return editor.is_plain_conv(op) and sizes[0] == sizes[1] and steps == [1, 1, 1]


def _images_read(op: Op) -> tuple[int, ...]:
    return op.operands if op.name == "ADD" else op.operands[:1]


class _Run:
    """One group of narrow layers, and the stacked tensors that stand for its own."""

    def __init__(self, editor: ImageEditor, ops: list[Op]) -> None:
        self.ops = ops
        self._editor = editor
        self._result = ops[-1].outputs[0]
        self._stacked: dict[int, int] = {}
        # Rows are counted in the smallest picture, of which the others are whole multiples.
        self._heights = {editor.size(x)[0] for op in ops for x in _images_read(op)}
        self._least_height = min(self._heights)
        self._overlap = -(-self._spoiled_rows() * self._least_height // editor.size(self._result)[0])

    def pays(self) -> bool:
        return (
            sum(op.name.endswith("CONV_2D") for op in self.ops) >= _FEWEST_CONVOLUTIONS
            and self._editor.pixels(self._result) >= _FEWEST_PIXELS
            and self._least_height % 2 == 0
            and all(height % self._least_height == 0 for height in self._heights)
            and self._overlap <= _MOST_OVERLAP * self._least_height
        )

    def rewrite(self, op: Op) -> bool:
        editor = self._editor
        (result,) = op.outputs
        inputs = [self._stack(x) for x in _images_read(op)]
        stacked = self._stacked[result] = self._half(result, channels=2 * editor.channels(result))
        if op.name == "RESIZE_BILINEAR":
            inputs.append(editor.integers(editor.size(stacked)))
        elif op.name != "ADD":
            inputs += self._doubled_weights(op)
        editor.ops.append(replace(op, inputs=tuple(inputs), outputs=(stacked,)))
        if result == self._result:
            self._join(stacked)
        return True

    def _spoiled_rows(self) -> int:
        """How many rows of the result, from the cut, differ from those of the whole picture."""
        editor = self._editor
        spoiled: dict[int, int] = {}
        for op in self.ops:
            rows = max(spoiled.get(x, 0) for x in _images_read(op))
            if op.name == "RESIZE_BILINEAR":
                factor = editor.size(op.outputs[0])[0] // editor.size(op.operands[0])[0]
                rows = rows * factor + factor // 2
            elif op.name != "ADD":
                rows += max(editor.window_margins(op)[0])
            spoiled[op.outputs[0]] = rows
        return spoiled[self._result]

    def _half(self, x: int, channels: int | None = None) -> int:
        """A new tensor with the size of one half of `x`, overlap included."""
        height, width = self._editor.size(x)
        rows = height // 2 + self._overlap * height // self._least_height
        return self._editor.like(x, size=(rows, width), channels=channels)

    def _stack(self, x: int) -> int:
        editor = self._editor
        if x not in self._stacked:
            top, bottom = self._half(x), self._half(x)
            editor.crop(x, top)
            editor.crop(x, bottom, origin=(0, editor.size(x)[0] - editor.size(bottom)[0], 0, 0))
            both = self._half(x, channels=2 * editor.channels(x))
            editor.add("CONCATENATION", (top, bottom), both, axis=3)
            self._stacked[x] = editor.scale(both, 1)  # only a convolution enters the blocked layout
        return self._stacked[x]

    def _join(self, stacked: int) -> None:
        editor = self._editor
        height, width = editor.size(self._result)
        top, bottom = (editor.like(self._result, size=(height // 2, width)) for _ in range(2))
        editor.crop(stacked, top)
        editor.crop(stacked, bottom, origin=(0, editor.size(stacked)[0] - height // 2, 0, editor.channels(bottom)))
        editor.add("CONCATENATION", (top, bottom), self._result, axis=1)

    def _doubled_weights(self, op: Op) -> list[int]:
        kernel, *bias = (np.asarray(self._editor.real_values(index)) for index in op.operands[1:])
        block_diagonal = np.eye(2).reshape(2, 1, 1, 2)  # each half's filters read that half's channels
        kernel = np.kron(block_diagonal, kernel) if op.name == "CONV_2D" else np.tile(kernel, 2)
        return [self._editor.constant(array) for array in (kernel, *(np.tile(each, 2) for each in bias))]
