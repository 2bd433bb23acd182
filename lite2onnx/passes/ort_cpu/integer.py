"""8-bit convolutions on few channels, made wide enough for the fast kernels."""

import math

import numpy as np

from lite2onnx.model import Array, Op, Subgraph
from lite2onnx.passes.editor import Editor

_GROUP = 4
"""Integer kernels multiply four input channels at a time."""
_NARROW, _WIDE_ENOUGH = 8, 32


def pack_pixels(graph: Subgraph) -> Subgraph:
    """
    before: CONV_2D(x[h, w, 3], 3x3 kernel, stride 2) giving [h/2, w/2, 16]
    after:  RESHAPE(CONV_2D(RESHAPE(x, [h, w/4, 12]), 3x2 kernel, strides 2 and 1) giving [h/2, w/4, 32])

    Integer kernels are slow on a few channels, depthwise ones too. Neighbouring pixels lie side by side in memory, so
    it costs nothing to call them further channels.
    """
    editor = Editor(graph)

    def rewrite(op: Op) -> bool:
        if op.name not in ("CONV_2D", "DEPTHWISE_CONV_2D"):
            return False
        x, y = op.operands[0], op.outputs[0]
        if not all(editor.is_8_bit_image(index) and editor.pixels(index) for index in (x, y)):
            return False
        depth, filters, stride = editor.channels(x), editor.channels(y), op.options["stride_w"]
        # A count of filters that widening would change waits for that.
        if depth > _NARROW or stride > _GROUP or (filters > _NARROW and filters % 16):
            return False
        step = _GROUP // math.gcd(_GROUP, stride * depth)
        pixels = step * -(-_WIDE_ENOUGH // (step * filters))
        is_dilated = op.options["dilation_h_factor"] != 1 or op.options["dilation_w_factor"] != 1
        weights = editor.integer_weights(op)
        return bool(weights and not is_dilated and 1 < pixels <= 8 and _pack(editor, op, weights, pixels))

    return editor.rewrite(rewrite)


def _pack(editor: Editor, op: Op, weights: list[tuple[int, Array, int]], pixels: int) -> bool:
    x, y, (kernel_index, kernel, zero) = op.operands[0], op.outputs[0], weights[0]
    (height, width, depth), (rows, columns, filters) = ([size or 0 for size in editor.shape(i)[1:]] for i in (x, y))
    if op.name == "DEPTHWISE_CONV_2D":
        reads = np.arange(filters)[:, None] * depth // filters == np.arange(depth)
        kernel = np.where(reads[:, None, None], kernel.transpose(3, 1, 2, 0), kernel.dtype.type(zero))
    batch, stride, (top, left) = editor.shape(x)[0], op.options["stride_w"], _leading_margins(op, editor, kernel)
    groups_in, groups_out = -(-width // (pixels * stride)), -(-columns // pixels)
    if kernel.shape[3] != depth or groups_out < _GROUP:
        return False
    packed, before = _packed_kernel(kernel, zero, pixels, stride, left)
    after = groups_out + packed.shape[2] - 1 - before - groups_in
    bottom = (rows - 1) * op.options["stride_h"] + kernel.shape[1] - top - height
    if after < 0:
        return False

    if spare := groups_in * pixels * stride - width:
        margins = editor.constant([(0, 0), (0, 0), (0, spare), (0, 0)], np.int32)
        x = editor.add("PAD", (x, margins), editor.like(x, size=(height, width + spare)))
    scales = np.tile(np.arange(filters), pixels)
    operands = [
        editor.reshape(x, (batch, height, groups_in, packed.shape[3])),
        editor.rearranged(kernel_index, packed, scales),
        *(editor.rearranged(index, bias[scales], scales) for index, bias, _ in weights[1:]),
    ]
    options = {name: value for name, value in op.options.items() if name != "depth_multiplier"}
    options.update(padding="VALID", stride_w=1, leading_pad=((top, max(bottom, 0)), (before, after)))
    wide = editor.add("CONV_2D", operands, editor.copy(y, (batch, rows, groups_out, pixels * filters)), **options)
    if columns % pixels:
        editor.crop(editor.reshape(wide, (batch, rows, groups_out * pixels, filters)), y)
    else:
        editor.reshape(wide, editor.shape(y), y)
        editor.stand_in(wide, y)
    return True


def _leading_margins(op: Op, editor: Editor, kernel: Array) -> tuple[int, ...]:
    if "leading_pad" in op.options:
        return tuple(before for before, _ in op.options["leading_pad"])
    strides = op.options["stride_h"], op.options["stride_w"]
    sizes = zip(editor.shape(op.operands[0])[1:3], editor.shape(op.outputs[0])[1:3], strict=True)
    return tuple(
        max(((new or 1) - 1) * stride + taps - (old or 1), 0) // 2
        for (old, new), stride, taps in zip(sizes, strides, kernel.shape[1:3], strict=True)
    )


def _packed_kernel(kernel: Array, zero: int, outputs: int, stride: int, left: int) -> tuple[Array, int]:
    """The kernel for groups of `outputs` pixels, and how many groups of padding it needs on the left."""
    filters, height, width, depth = kernel.shape
    inputs = outputs * stride
    before = -(-left // inputs)
    starts = before * inputs - left + stride * np.arange(outputs)
    groups = -(-(starts[-1] + width) // inputs)
    spread = np.full((outputs, filters, height, groups * inputs, depth), zero, kernel.dtype)
    for pixel, start in enumerate(starts):
        spread[pixel, :, :, start : start + width] = kernel
    return spread.reshape(outputs * filters, height, groups, inputs * depth), before
