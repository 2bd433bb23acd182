"""TensorFlow's operators on images and volumes."""

from tests.operators.cases.flex_renamed import each
from tests.operators.dtypes import F16, F32, F64, I32, I64, U8
from tests.operators.grid import B, H, Open, W, const, feed, fixed, flex, given, grid, param, to

PADDINGS = ["SAME", "VALID"]
BOTH = [False, True]
IMAGE = feed(B, H, W, 4)
PLANES = feed(2, 4, 7, 8)
VOLUME = feed(B, Open(4, 5), 5, Open(6, 4), 2)
ONES = (1, 1, 1, 1)
STRIDES = (1, 2, 3, 1)
EXPLICIT = {"padding": "EXPLICIT", "explicit_paddings": (0, 0, 2, 0, 1, 1, 0, 0)}
FIRST = {"data_format": "NCHW", "strides": (1, 1, 2, 3)}
BOXES = given([[0, 0, 1, 1], [0.13, 0.21, 0.77, 0.58], [0.9, 1.23, -0.21, 0.33]])
CROPS = BOXES, fixed([0, 0, 0])
VARIANCE = const(4, within=(0.1, 2))


def norm(x, results):
    return x, const(4), const(4), const(4), VARIANCE, to(x.dtype, *[F32] * (results - 1))


def transposed(sizes, x):
    return fixed(sizes), const(3, 2, 4, 2), feed(*x)


def scaled(size, scale, translation=(0, 0), x=IMAGE):
    return x, fixed(size), param(scale, F32), fixed(translation, F32), to(F32)


CASES = [
    *flex("Conv2D", [(IMAGE, const(3, 2, 4, 5))], strides=[ONES, STRIDES], padding=PADDINGS),
    *flex("Conv2D", [(IMAGE, const(3, 2, 2, 6))], strides=ONES, dilations=(1, 2, 1, 1), padding="SAME"),
    *flex("Conv2D", [(IMAGE, feed(3, 2, 4, 5))], strides=STRIDES, **EXPLICIT),
    *flex(
        "Conv2D", [(feed(1, 5, 5, 2, of=t), const(3, 3, 2, 2, of=t)) for t in (F16, F64)], strides=ONES, padding="SAME"
    ),
    *flex("Conv2D", [(PLANES, const(3, 2, 4, 5))], padding="SAME", **FIRST),
    *flex("DepthwiseConv2dNative", [(IMAGE, const(3, 2, 4, 2))], strides=[ONES, (1, 2, 2, 1)], padding=PADDINGS),
    *flex("DepthwiseConv2dNative", [(IMAGE, const(3, 3, 4, 1))], strides=ONES, **EXPLICIT),
    *flex("Conv3D", [(VOLUME, const(2, 3, 2, 2, 3))], strides=[(1,) * 5, (1, 2, 1, 2, 1)], padding=PADDINGS),
    *flex("Conv2DBackpropInput", [transposed([2, 7, 8, 4], (2, 4, 3, 2))], strides=STRIDES, padding="SAME"),
    *flex("Conv2DBackpropInput", [transposed([2, 8, 8, 4], (2, 3, 3, 2))], strides=STRIDES, padding="VALID"),
    *flex("Conv2DBackpropInput", [transposed([2, 7, 8, 4], (2, 4, 3, 2))], strides=STRIDES, **EXPLICIT),
    *flex(
        "Conv2DBackpropInput",
        [transposed([1, 7, 8, 4], (1, 7, 8, 2))],
        strides=ONES,
        dilations=(1, 2, 3, 1),
        padding="SAME",
    ),
    *flex("Conv2DBackpropInput", [transposed([2, 4, 7, 8], (2, 2, 4, 3))], padding="SAME", **FIRST),
    *flex(
        "Conv3DBackpropInputV2",
        [(fixed([1, 4, 5, 4, 3]), const(2, 3, 2, 3, 2), feed(1, 2, 5, 2, 2))],
        strides=(1, 2, 1, 2, 1),
        padding="SAME",
    ),
    *each(
        "MaxPool AvgPool",
        [(IMAGE,), (feed(1, 4, 4, 2, of=F64),)],
        ksize=(1, 3, 2, 1),
        strides=STRIDES,
        padding=PADDINGS,
    ),
    *each("MaxPool AvgPool", [(PLANES,)], ksize=(1, 1, 3, 2), padding="SAME", **FIRST),
    *flex("MaxPool", [(IMAGE,)], ksize=(1, 3, 2, 1), strides=STRIDES, **EXPLICIT),
    *flex("MaxPoolV2", [(IMAGE, fixed([1, 2, 3, 1]), fixed(STRIDES))], padding="SAME"),
    *each(
        "MaxPool3D AvgPool3D", [(VOLUME,)], ksize=(1, 2, 3, 2, 1), strides=[(1,) * 5, (1, 3, 2, 2, 1)], padding=PADDINGS
    ),
    *each(
        "MaxPool3D AvgPool3D",
        [(feed(1, 2, 3, 4, 5),)],
        ksize=(1, 1, 3, 4, 5),
        strides=(1,) * 5,
        padding="VALID",
        data_format="NCDHW",
    ),
    *flex(
        "MaxPoolWithArgmax",
        [(feed(B, H, W, 2, among=(-1, 0, 2)), to(F32, I64))],
        ksize=(1, 3, 2, 1),
        strides=STRIDES,
        padding=PADDINGS,
        include_batch_in_index=BOTH,
    ),
    *flex(
        "ExtractImagePatches",
        [(IMAGE,)],
        ksizes=(1, 3, 2, 1),
        strides=[ONES, STRIDES],
        rates=[ONES, (1, 2, 3, 1)],
        padding=PADDINGS,
    ),
    *flex(
        "ExtractImagePatches",
        [(feed(1, 4, 4, 2, of=U8),)],
        ksizes=(1, 2, 3, 1),
        strides=STRIDES,
        rates=ONES,
        padding="SAME",
    ),
    *flex("ExtractVolumePatches", [(VOLUME,)], ksizes=(1, 2, 3, 2, 1), strides=(1, 3, 1, 2, 1), padding=PADDINGS),
    *flex(
        "Dilation2D", [(IMAGE, const(3, 2, 4))], strides=[ONES, STRIDES], rates=[ONES, (1, 2, 3, 1)], padding=PADDINGS
    ),
    *each("BiasAdd", [(feed(2, 4, 3, 4, of=F64), const(4, of=F64)), (feed(2, 4, 3), const(4))], data_format="NCHW"),
    *each("BiasAdd BiasAddV1", [(IMAGE, const(4))]),
    *flex("FusedBatchNormV3", [norm(IMAGE, 6)], epsilon=0.01, is_training=BOTH, exponential_avg_factor=[1.0, 0.1]),
    *flex("FusedBatchNormV3", [norm(PLANES, 6)], is_training=BOTH, data_format="NCHW"),
    *flex("FusedBatchNormV3", [norm(feed(2, 2, 3, 2, 4), 6)], is_training=BOTH, data_format="NDHWC"),
    *flex("FusedBatchNormV2", [norm(feed(2, 3, 3, 4, of=F16), 5)], is_training=False),
    *flex("FusedBatchNorm", [norm(IMAGE, 5)]),
    *each("DepthToSpace SpaceToDepth", [(feed(1, 4, 2, 8),)], block_size=2, data_format="NHWC"),
    # TensorFlow has no kernel for this on the CPU.
    *grid("FlexDepthToSpace", [(feed(1, 8, 2, 3),)], block_size=2, data_format="NCHW", judge="ours"),
    *[
        case
        for corners, centres in ((False, False), (True, False), (False, True))
        for case in each(
            "ResizeBicubic ResizeBilinear",
            [(IMAGE, param([11, 3])), (feed(1, 1, 3, 2, of=U8), fixed([2, 1]), to(F32))],
            align_corners=corners,
            half_pixel_centers=centres,
        )
    ],
    *flex("ResizeNearestNeighbor", [(IMAGE, fixed([11, 3]))], half_pixel_centers=BOTH),
    *flex(
        "ResizeArea", [(IMAGE, param([3, 11])), (feed(1, 6, 5, 1, of=U8), fixed([1, 2]), to(F32))], align_corners=BOTH
    ),
    *flex(
        "ScaleAndTranslate",
        [scaled([3, 12], [3 / 7, 1.5], x=feed(1, 7, 8, 2))],
        kernel_type=["box", "gaussian", "keyscubic", "lanczos1", "lanczos3", "lanczos5", "mitchellcubic", "triangle"],
        antialias=BOTH,
    ),
    *flex(
        "ScaleAndTranslate",
        [scaled([6, 5], [0.7, 1.3], [1.6, -2.2]), scaled([2, 2], [0.5, 0.5], x=feed(1, 4, 4, 1, of=I32))],
    ),
    *flex(
        "CropAndResize",
        [
            (IMAGE, *CROPS, param([3, 4])),
            (feed(2, 5, 6, 2, of=U8), BOXES, given([1, 0, 1], I32), fixed([1, 5]), to(F32)),
        ],
        method=["bilinear", "nearest"],
        extrapolation_value=[0.0, -7.5],
    ),
]
