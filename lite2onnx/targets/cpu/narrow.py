"""Float convolutions on fewer channels than a block holds."""

from dataclasses import replace

import numpy as np

from lite2onnx.model import ACTIVATION, Array, Op, Subgraph
from lite2onnx.model.operators import facts
from lite2onnx.passes.images import ImageEditor
from lite2onnx.program import Program


def convolve_interleaved(program: Program, block: int) -> Program:
    """
    before: CONV_2D(input[h, w, 3], 3x3 kernel, stride 2)
    after:  CONV_2D(RESHAPE(input, [h, 3w, 1]), 3x9 kernel, strides 2 and 6)

    An image of one channel needs no transpose, and its result is written once, not once for each channel.
    """
    if program.options.layout != "nhwc":
        return program
    editor = ImageEditor(program.entry.graph)
    interleaved = _still_channel_last(editor)

    def rewrite(op: Op) -> bool:
        if op.name != "CONV_2D" or (x := op.operands[0]) not in interleaved:
            return False
        return editor.is_image(x) and 1 < editor.channels(x) < block and _on_one_channel(editor, op)

    return program.with_graph(editor.rewrite(rewrite))


def _still_channel_last(editor: ImageEditor) -> set[int]:
    """The inputs, and what reshapes and elementwise operators make of them, as in a normalization."""
    found = set(editor.graph.inputs)
    for op in editor.graph.ops:
        computed = [index for index in op.operands if editor.tensors[index].data is None]
        if (facts(op.name).elementwise or op.name == "RESHAPE") and found.issuperset(computed):
            found.update(op.outputs)
    return found


def _on_one_channel(editor: ImageEditor, op: Op) -> bool:
    x = op.operands[0]
    channels = editor.channels(x)
    kernel = editor.real_values(op.operand(1))
    if kernel is None or kernel.shape[3:] != (channels,) or not editor.pixels(x):
        return False
    if op.options["dilation_h_factor"] != 1 or op.options["dilation_w_factor"] != 1:
        return False
    height, width = editor.size(x)
    rows, (left, right) = editor.window_margins(op)
    options = {
        **op.options,
        "padding": "VALID",
        "stride_w": op.options["stride_w"] * channels,
        "leading_pad": (rows, (left * channels, right * channels)),
    }
    image = editor.reshape(x, (editor.shape(x)[0], height, width * channels, 1))
    flat_kernel = editor.constant(kernel.reshape(*kernel.shape[:2], -1, 1))
    editor.ops.append(replace(op, inputs=(image, flat_kernel, *op.inputs[2:]), options=options))
    return True


def prelu_in_spare_channels(graph: Subgraph, block: int) -> Subgraph:
    """
    before: CONV_2D(PRELU(CONV_2D(x, k), a), m), with at most half a block of channels between them
    after:  CONV_2D(RELU(CONV_2D(x, [k, -k])), [m, -a m])

    PRELU(y, a) is RELU(y) - a RELU(-y), and the half of the block that would hold zeros computes the second for free.
    Depthwise convolutions after the PRELU work on both halves.
    """
    editor = ImageEditor(graph)
    splitter = _SignSplitter(editor)
    for op in graph.ops:
        if op.name == "PRELU" and editor.is_image(op.outputs[0]) and 2 * editor.channels(op.outputs[0]) <= block:
            splitter.plan(op)
    return editor.rewrite(splitter.rewrite) if splitter.kernels else graph


class _SignSplitter:
    """One convolution may follow one PRELU and come before the next, so all are planned before any is rewritten."""

    def __init__(self, editor: ImageEditor) -> None:
        self._editor = editor
        self.kernels: dict[Op, Array] = {}
        self._biases: dict[Op, Array] = {}
        self._doubled: dict[int, int] = {}
        """What stands for each tensor between the two convolutions."""
        self._rectified: set[Op] = set()

    def plan(self, prelu: Op) -> None:
        editor = self._editor
        y = prelu.operands[0]
        channels = editor.channels(prelu.outputs[0])
        slope = editor.per_channel(prelu.operand(1), channels)
        first = editor.producers.get(y)
        if slope is None or first is None or editor.only_reader(y) is not prelu:
            return
        if first.name != "CONV_2D" or first.activation != "NONE" or not editor.is_plain_conv(first):
            return
        if editor.shape(y) != editor.shape(prelu.outputs[0]) or not (readers := self._up_to_mixing(prelu.outputs[0])):
            return

        self._rectified.add(first)
        self._double(first, axis=0, factors=-1, bias_factor=-1)
        self._doubled[y] = self._doubled[prelu.outputs[0]] = editor.like(y, channels=2 * channels)
        factors = -slope
        for op in readers[:-1]:
            self._double(op, axis=3, factors=factors, bias_factor=0)
            self._doubled[op.outputs[0]] = editor.like(op.outputs[0], channels=2 * channels)
            factors = np.ones_like(slope)
        self._double(readers[-1], axis=3, factors=factors)

    def rewrite(self, op: Op) -> bool:
        editor = self._editor
        if op not in self.kernels:
            return op.name == "PRELU" and op.outputs[0] in self._doubled
        x = op.operands[0]
        y = op.outputs[0]
        bias = editor.constant(self._biases[op]) if op in self._biases else op.operand(2)
        inputs = self._doubled.get(x, x), editor.constant(self.kernels[op]), bias
        options = {**op.options, ACTIVATION: "RELU"} if op in self._rectified else op.options
        editor.ops.append(replace(op, inputs=inputs, outputs=(self._doubled.get(y, y),), options=options))
        return True

    def _up_to_mixing(self, x: int) -> list[Op]:
        """Any linear depthwise convolutions and then a full one, if nothing else reads what they read."""
        editor = self._editor
        readers = []
        while (op := editor.only_reader(x)) and op.operands[0] == x and editor.is_plain_conv(op):
            readers.append(op)
            if op.name == "CONV_2D":
                return readers
            if op.activation != "NONE":
                break
            x = op.outputs[0]
        return []

    def _double(self, op: Op, axis: int, factors: Array | int, bias_factor: int | None = None) -> None:
        """Append `factors` times the kernel along an axis, and as much to the bias if the result is doubled too."""
        kernel = self.kernels.get(op, self._editor.real_values(op.operands[1]))
        assert kernel is not None
        self.kernels[op] = np.concatenate([kernel, factors * kernel], axis)
        bias = self._editor.real_values(op.operand(2))
        if bias is not None and bias_factor is not None:
            self._biases[op] = np.append(bias, bias_factor * bias)
