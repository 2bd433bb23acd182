from dataclasses import replace

from tests.operators.dtypes import F32, I8, I32, QI8, QI16, QU8, U8, rescaled, weighted
from tests.operators.grid import ACTIVATIONS, B, H, W, const, exactly_quantizable, feed, fixed, grid, param, to

IMAGE = (B, H, W, 3)
PADDINGS = ["SAME", "VALID"]
UNIT = {"stride_h": 1, "stride_w": 1}
STRIDED = {"padding": "SAME", "stride_h": 2, "stride_w": 1}
SCHEMES = [(QI8, I8, True), (QI8, I8, False), (QU8, U8, False), (QI16, I8, True), (QI8, "int4", True)]
"""The types of input and weights, and whether the weights are quantized per channel."""


def quantized(x_shape, weights_shape, axis, schemes=SCHEMES):
    """Input, weights, bias and result."""
    for x, stored, per_channel in schemes:
        weights, bias = weighted(x, stored, weights_shape[axis], axis if per_channel else None)
        yield (
            feed(*x_shape, of=x),
            const(*weights_shape, of=weights),
            const(weights_shape[axis], of=bias),
            to(rescaled(x, 4, 5)),
        )


def hybrid(x_shape, weights_shape, axis, stored=I8, per_channel=True):
    weights, _ = weighted(F32, stored, weights_shape[axis], axis if per_channel else None)
    return exactly_quantizable(*x_shape), const(*weights_shape, of=weights), const(weights_shape[axis])


def legal_sizes(padding, length, taps, stride):
    """Every output size that a forward convolution would bring back to `length`."""
    smallest = (length - 1) * stride + (1 if padding == "SAME" else taps)
    return range(smallest, smallest + stride)


def transposed(padding, taps, strides):
    heights, widths = (legal_sizes(padding, *axis) for axis in zip((3, 4), taps, strides, strict=True))
    count = max(strides)
    sizes = [(heights[i % len(heights)], widths[-1 - i % len(widths)]) for i in range(count)]
    operands = [(param([2, *size, 5]), const(5, *taps, 2), feed(2, 3, 4, 2), const(5)) for size in sizes]
    return grid("TRANSPOSE_CONV", operands, padding=padding, stride_h=strides[0], stride_w=strides[1])


VOLUME = {"stride_d": 1, **UNIT}

CASES = [
    # LiteRT insists on this bias, which the schema makes optional.
    *grid("CONV_2D", [(feed(*IMAGE), const(5, 3, 2, 3), None)], **STRIDED, judge="ours"),
    *grid("CONV_2D", [(feed(*IMAGE), const(5, 3, 2, 3), const(5))], padding=PADDINGS, stride_h=[1, 2], stride_w=[1, 3]),
    *grid(
        "CONV_2D",
        [(feed(*IMAGE), const(5, 3, 2, 3), const(5))],
        padding=PADDINGS,
        stride_h=[1, 2],
        stride_w=1,
        dilation_h_factor=2,
        dilation_w_factor=3,
    ),
    *grid(
        "CONV_2D",
        [(feed(1, 5, 6, 3), const(4, 3, 3, 3), const(4))],
        **STRIDED,
        fused_activation_function=ACTIVATIONS[1:],
    ),
    *grid(
        "CONV_2D",
        [
            (feed(*IMAGE), const(5, 1, 1, 3), const(5)),
            (feed(1, 2, 3, 4), const(2, 5, 6, 4), const(2)),
            (feed(B, 1, W, 3), const(5, 1, 4, 3), const(5)),
            (feed(B, H, W, 4), const(6, 3, 2, 2), const(6)),
            (feed(2, 7, 8, 3), const(6, 2, 2, 1), const(6)),
            (feed(2, 7, 8, 3), feed(5, 3, 2, 3), feed(5)),
            (feed(1, 7, 8, 1), const(1, 3, 3, 1), const(1)),
        ],
        padding="SAME",
        stride_h=2,
        stride_w=2,
    ),
    *grid("CONV_2D", list(quantized(IMAGE, (5, 3, 2, 3), 0)), **STRIDED, fused_activation_function=["NONE", "RELU6"]),
    *grid(
        "CONV_2D",
        list(quantized((1, 7, 8, 4), (6, 2, 2, 2), 0, SCHEMES[:1])),
        padding="VALID",
        **UNIT,
        dilation_h_factor=2,
    ),
    *grid(
        "CONV_2D",
        [
            (x, w, const(5, of=replace(b.dtype, dtype=I32)), y)
            for x, w, b, y in quantized(IMAGE, (5, 3, 2, 3), 0, SCHEMES[3:4])
        ],
        **STRIDED,
        quantized_bias_type="INT32",
    ),
    *grid("CONV_2D", [hybrid((2, 7, 8, 3), (5, 3, 2, 3), 0, per_channel=each) for each in (True, False)], **STRIDED),
    *grid("CONV_2D", [hybrid((2, 7, 8, 4), (5, 3, 2, 4), 0, "int4")], **STRIDED),
    *grid(
        "DEPTHWISE_CONV_2D",
        [(feed(*IMAGE), const(1, 3, 2, 3), const(3))],
        padding=PADDINGS,
        stride_h=[1, 2],
        stride_w=[1, 3],
        depth_multiplier=1,
    ),
    *grid(
        "DEPTHWISE_CONV_2D",
        [(feed(*IMAGE), const(1, 3, 2, 6), const(6))],
        padding=PADDINGS,
        **UNIT,
        dilation_h_factor=2,
        dilation_w_factor=3,
        depth_multiplier=2,
    ),
    *grid(
        "DEPTHWISE_CONV_2D",
        [(feed(1, 5, 6, 3), const(1, 3, 3, 6), const(6))],
        **STRIDED,
        depth_multiplier=[0, 2],
        fused_activation_function=["RELU", "RELU6"],
    ),
    *grid(
        "DEPTHWISE_CONV_2D",
        [
            (feed(1, 5, 6, 4), const(1, 5, 5, 4)),
            (feed(1, 5, 6, 4), const(1, 1, 1, 4), const(4)),
            (feed(1, 5, 6, 4), feed(1, 3, 2, 4), feed(4)),
            hybrid((2, 7, 8, 4), (1, 3, 2, 4), 3),
        ],
        **STRIDED,
        depth_multiplier=1,
    ),
    *grid(
        "DEPTHWISE_CONV_2D",
        list(quantized(IMAGE, (1, 3, 2, 6), 3)),
        **STRIDED,
        depth_multiplier=2,
        fused_activation_function=["NONE", "RELU"],
    ),
    *(
        case
        for padding in PADDINGS
        for taps, strides in [((3, 2), (1, 1)), ((3, 4), (2, 3)), ((2, 2), (2, 2)), ((1, 2), (3, 3))]
        for case in transposed(padding, taps, strides)
    ),
    *grid(
        "TRANSPOSE_CONV",
        [
            (fixed([1, 6, 4, 5]), const(5, 3, 3, 2), feed(1, 3, 4, 2)),
            (fixed([1, 6, 4, 5]), feed(5, 3, 3, 2), feed(1, 3, 4, 2), feed(5)),
            *(
                (fixed([1, 6, 4, 5]), w, x, b, y)
                for x, w, b, y in quantized((1, 3, 4, 2), (5, 3, 3, 2), 0, SCHEMES[:4])
            ),
        ],
        **STRIDED,
        fused_activation_function=["NONE", "RELU6"],
    ),
    *grid(
        "TRANSPOSE_CONV",
        [(fixed([1, 6, 4, 5]), w, x, b) for x, w, b in [hybrid((1, 3, 4, 2), (5, 3, 3, 2), 0)]],
        **STRIDED,
    ),
    *grid(
        "TRANSPOSE_CONV",
        [(fixed([1, 6, 4, 5]), w, x, b, y) for x, w, b, y in quantized((1, 3, 4, 2), (5, 3, 3, 2), 0, SCHEMES[3:4])],
        **STRIDED,
        quantized_bias_type="INT64",
    ),
    *grid(
        "CONV_3D",
        [(feed(B, 5, H, W, 2), const(2, 3, 2, 2, 4), const(4))],
        padding=PADDINGS,
        stride_d=[1, 2],
        stride_h=1,
        stride_w=[1, 3],
    ),
    *grid(
        "CONV_3D",
        [(feed(1, 5, 7, 8, 2), const(2, 3, 2, 2, 4))],
        padding=PADDINGS,
        stride_d=1,
        stride_h=2,
        stride_w=1,
        dilation_d_factor=3,
        dilation_h_factor=[1, 2],
        dilation_w_factor=4,
        fused_activation_function="RELU",
    ),
    *(
        case
        for padding, sizes in [("SAME", [(4, 3, 12), (3, 3, 10)]), ("VALID", [(5, 4, 11), (6, 4, 13)])]
        for case in grid(
            "CONV_3D_TRANSPOSE",
            [(param([1, *size, 5]), const(3, 2, 2, 5, 2), feed(1, 2, 3, 4, 2), const(5)) for size in sizes],
            padding=padding,
            stride_d=2,
            stride_h=1,
            stride_w=3,
        )
    ),
    *(
        case
        for padding, size in [("SAME", (2, 3, 4)), ("VALID", (6, 6, 6))]
        for case in grid(
            "CONV_3D_TRANSPOSE",
            [(fixed([1, *size, 5]), const(3, 2, 2, 5, 2), feed(1, 2, 3, 4, 2))],
            padding=padding,
            **VOLUME,
            dilation_d_factor=2,
            dilation_h_factor=3,
            dilation_w_factor=2,
            fused_activation_function="RELU6",
        )
    ),
]
