"""8-bit convolutions on few channels, made wide enough for the fast kernels."""

import math

import numpy as np

from lite2onnx.model import Array, Op, Subgraph
from lite2onnx.model.constants import Weights
from lite2onnx.passes.images import NO_MARGIN, ImageEditor
from lite2onnx.passes.widening import INTEGER_BLOCK, integer_weights

_CHANNELS_AT_ONCE = 4
"""Integer kernels multiply this many input channels at a time."""
_FEW_CHANNELS = 8
_ENOUGH_FILTERS = 32
_LARGEST_STRIDE = 4
_MOST_PIXELS = 8
_FEWEST_GROUPS = 4


def pack_pixels(graph: Subgraph, *, signed_weights: bool) -> Subgraph:
    """
    before: CONV_2D(x[h, w, 3], 3x3 kernel, stride 2) giving [h/2, w/2, 16]
    after:  RESHAPE(CONV_2D(x, 3x5 kernel, strides 2 and 4) giving [h/2, w/4, 32])

    Integer kernels are slow on a few channels or filters, depthwise ones too. Neighbouring pixels lie side by side in
    memory, so it costs nothing to call a group of them one pixel with further channels. The kernels for signed weights
    without a zero point want that of their input too, which becomes RESHAPE(x, [h, w/4, 12]).
    """
    editor = ImageEditor(graph)

    def rewrite(op: Op) -> bool:
        if op.name not in ("CONV_2D", "DEPTHWISE_CONV_2D") or not (weights := integer_weights(editor, op)):
            return False
        x = op.operands[0]
        y = op.outputs[0]
        if not all(editor.is_8_bit_image(index) and editor.pixels(index) for index in (x, y)):
            return False
        if op.options["dilation_h_factor"] != 1 or op.options["dilation_w_factor"] != 1:
            return False
        kernel = weights[0]
        depth = editor.channels(x)
        stride = op.options["stride_w"]
        pixels = _pixels_in_a_group(depth, editor.channels(y), kernel.data.shape[2], stride)
        is_symmetric = kernel.zero_point == (128 if kernel.data.dtype == np.uint8 else 0)
        is_pointwise = kernel.shape[1:3] == (1, 1)  # it stays so on grouped pixels, and reads its input in place
        groups_input = depth <= _FEW_CHANNELS and ((signed_weights and is_symmetric) or is_pointwise)
        pixels_in = pixels * stride if groups_input else 1
        return 1 < pixels <= _MOST_PIXELS and _pack(editor, op, weights, pixels_in, pixels)

    return editor.rewrite(rewrite)


def _pixels_in_a_group(depth: int, filters: int, kernel_width: int, stride: int) -> int:
    """How many output pixels to compute together."""
    will_be_widened = filters > _FEW_CHANNELS and filters % INTEGER_BLOCK != 0
    if stride > _LARGEST_STRIDE or will_be_widened:
        return 1
    if depth <= _FEW_CHANNELS:
        step = _CHANNELS_AT_ONCE // math.gcd(_CHANNELS_AT_ONCE, stride * depth)
        return step * math.ceil(_ENOUGH_FILTERS / (step * filters))
    if filters <= _FEW_CHANNELS and kernel_width > stride:  # the windows overlap, so one wider window does less work
        return 4 if 4 * filters <= INTEGER_BLOCK else 2
    return 1


def _pack(editor: ImageEditor, op: Op, weights: list[Weights], pixels_in: int, pixels: int) -> bool:
    x = op.operands[0]
    y = op.outputs[0]
    stored_kernel, *biases = weights
    kernel = stored_kernel.data
    if op.name == "DEPTHWISE_CONV_2D":
        kernel = _full_kernel(kernel, stored_kernel.zero_point, editor.channels(x))
    filters, kernel_height, _, depth = kernel.shape
    height, width = editor.size(x)
    rows, columns = editor.size(y)
    stride = op.options["stride_w"]
    groups_in = math.ceil(width / pixels_in)
    groups_out = math.ceil(columns / pixels)
    if depth != editor.channels(x) or groups_out < _FEWEST_GROUPS:
        return False

    (top, _), (left, _) = editor.window_margins(op)
    packed, groups_before = _packed_kernel(kernel, stored_kernel.zero_point, pixels_in, pixels, stride, left)
    group_stride = pixels * stride // pixels_in
    groups_after = (groups_out - 1) * group_stride + packed.shape[2] - groups_before - groups_in
    if groups_after <= -group_stride:  # one more window would fit
        return False
    bottom = max((rows - 1) * op.options["stride_h"] + kernel_height - top - height, 0)
    columns_margin = groups_before, max(groups_after, 0)

    sources = np.tile(np.arange(filters), pixels)
    inputs = [
        _in_groups(editor, x, pixels_in),
        editor.new(stored_kernel.rearranged(packed, sources, 0).tensor),
        *(editor.new(bias.take(sources, 0).tensor) for bias in biases),
    ]
    options = {name: value for name, value in op.options.items() if name != "depth_multiplier"}
    options.update(padding="VALID", stride_w=group_stride, leading_pad=((top, bottom), columns_margin))
    grouped = editor.copy(y, (editor.shape(y)[0], rows, groups_out, pixels * filters))
    editor.add("CONV_2D", inputs, grouped, **options)
    _out_of_groups(editor, grouped, pixels, y)
    return True


def _in_groups(editor: ImageEditor, x: int, pixels: int) -> int:
    height, width = editor.size(x)
    if missing := -width % pixels:
        margins = editor.integers([NO_MARGIN, NO_MARGIN, (0, missing), NO_MARGIN])
        x = editor.add("PAD", (x, margins), editor.like(x, size=(height, width + missing)))
    groups = (width + missing) // pixels
    return editor.reshape(x, (editor.shape(x)[0], height, groups, pixels * editor.channels(x)))


def _out_of_groups(editor: ImageEditor, grouped: int, pixels: int, result: int) -> None:
    rows, groups = editor.size(grouped)
    batch, _, columns, filters = editor.shape(result)
    if columns == groups * pixels:
        editor.reshape(grouped, editor.shape(result), result)
        editor.record_origin(grouped, result)
    else:
        editor.crop(editor.reshape(grouped, (batch, rows, groups * pixels, filters)), result)


def _full_kernel(depthwise: Array, zero_point: int, depth: int) -> Array:
    """A depthwise kernel as an ordinary one, in which each filter has zeros for all channels but its own."""
    filters = depthwise.shape[3]
    own_channel = np.arange(filters) * depth // filters
    is_own = own_channel[:, None] == np.arange(depth)
    return np.where(is_own[:, None, None], depthwise.transpose(3, 1, 2, 0), depthwise.dtype.type(zero_point))


def _packed_kernel(
    kernel: Array, zero_point: int, pixels_in: int, pixels: int, stride: int, left: int
) -> tuple[Array, int]:
    """The kernel for groups of `pixels` outputs, and how many groups of padding it needs on the left."""
    filters, height, width, depth = kernel.shape
    groups_before = math.ceil(left / pixels_in)
    starts = groups_before * pixels_in - left + stride * np.arange(pixels)
    groups = math.ceil((starts[-1] + width) / pixels_in)
    spread = np.full((pixels, filters, height, groups * pixels_in, depth), zero_point, kernel.dtype)
    for pixel, start in enumerate(starts):
        spread[pixel, :, :, start : start + width] = kernel
    return spread.reshape(pixels * filters, height, groups, pixels_in * depth), groups_before
