"""TensorFlow's operators on images, in either of its data formats. The built-in ones are all channel-last."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.reader.lowering.editor import LoweringEditor, lowers

_FORMATS = ("NHWC", "NCHW", "NDHWC", "NCDHW")


@dataclass(frozen=True)
class _Format:
    editor: LoweringEditor
    axes: str

    @classmethod
    def of(cls, editor: LoweringEditor, data_format: str, rank: int | None = None) -> "_Format":
        if data_format not in _FORMATS or rank not in (None, len(data_format)):
            raise UnsupportedError(f"with the option data_format={data_format!r:.40}")
        return cls(editor, data_format)

    @property
    def order(self) -> list[int]:
        """Where its batch, spatial and channel axes are."""
        return [self.axes.index(axis) for axis in self.axes.replace("C", "") + "C"]

    def to_channel_last(self, x: int) -> int:
        return x if self.axes.endswith("C") else self.editor.permuted(x, self.order)

    def from_channel_last(self, y: int) -> int:
        return y if self.axes.endswith("C") else self.editor.permuted(y, np.argsort(self.order).tolist())

    def spatial(self, values: tuple[int, ...], name: str, neutral: Any = 1) -> tuple[Any, ...]:
        """The entries for the spatial axes, of an attribute that has one for every axis."""
        if len(values) != len(self.axes):
            raise Malformed(f"its option {name} has {len(values)} entries")
        batch, *spatial, channels = (values[axis] for axis in self.order)
        if batch != neutral or channels != neutral:
            raise UnsupportedError(f"with {name} across the batch or the channels")
        return tuple(spatial)

    def named(self, template: str, values: tuple[int, ...], name: str) -> dict[str, int]:
        """The same as the options of a built-in operator."""
        axes = self.axes.strip("NC").lower()
        return {template.format(axis): value for axis, value in zip(axes, self.spatial(values, name), strict=True)}

    def window(self, strides: tuple[int, ...], dilations: tuple[int, ...]) -> dict[str, int]:
        dilations = dilations or (1,) * len(self.axes)
        return self.named("stride_{}", strides, "strides") | self.named("dilation_{}_factor", dilations, "dilations")

    def margins(self, padding: str, amounts: tuple[int, ...]) -> Any:
        """[axes, 2] in channel-last order if the padding is EXPLICIT, and else None."""
        if padding not in ("SAME", "VALID", "EXPLICIT"):
            raise Malformed(f"its padding is {padding!r:.40}")
        if padding != "EXPLICIT":
            return None
        before, after = (self.spatial(amounts[side::2], "explicit_paddings", 0) for side in (0, 1))
        return np.array([(0, 0), *zip(before, after, strict=True), (0, 0)])

    def padded(self, x: int, padding: str, amounts: tuple[int, ...], *value: int) -> tuple[int, str]:
        """`x` channel-last with any EXPLICIT padding added, and the padding that is left to do."""
        x = self.to_channel_last(x)
        if (margins := self.margins(padding, amounts)) is None:
            return x, padding
        return self.editor.then("PADV2" if value else "PAD", x, self.editor.integers(margins), *value), "VALID"


@lowers("Conv2D")
def conv_2d(
    editor: LoweringEditor, x: int, kernel: int, *, strides: tuple[int, ...], padding: str,
    explicit_paddings: tuple[int, ...] = (), data_format: str = "NHWC", dilations: tuple[int, ...] = (),
) -> int:  # fmt: skip
    layout = _Format.of(editor, data_format, 4)
    x, padding = layout.padded(x, padding, explicit_paddings)
    kernel = editor.permuted(kernel, (3, 0, 1, 2))
    y = editor.then("CONV_2D", x, kernel, padding=padding, **layout.window(strides, dilations))
    return layout.from_channel_last(y)


@lowers("DepthwiseConv2dNative")
def depthwise_conv_2d(
    editor: LoweringEditor, x: int, kernel: int, *, strides: tuple[int, ...], padding: str,
    explicit_paddings: tuple[int, ...] = (), data_format: str = "NHWC", dilations: tuple[int, ...] = (),
) -> int:  # fmt: skip
    layout = _Format.of(editor, data_format, 4)
    x, padding = layout.padded(x, padding, explicit_paddings)
    shape = editor.shape(kernel)
    if len(shape) != 4 or None in shape[:2]:
        raise UnsupportedError("with a kernel whose size is not declared")
    kernel = editor.then("RESHAPE", kernel, editor.integers([1, *shape[:2], -1]))
    y = editor.then("DEPTHWISE_CONV_2D", x, kernel, padding=padding, **layout.window(strides, dilations))
    return layout.from_channel_last(y)


@lowers("Conv3D")
def conv_3d(
    editor: LoweringEditor, x: int, kernel: int, *, strides: tuple[int, ...], padding: str,
    data_format: str = "NDHWC", dilations: tuple[int, ...] = (),
) -> int:  # fmt: skip
    layout = _Format.of(editor, data_format, 5)
    x, padding = layout.padded(x, padding, ())
    y = editor.then("CONV_3D", x, kernel, padding=padding, **layout.window(strides, dilations))
    return layout.from_channel_last(y)


@lowers("Conv2DBackpropInput")
def transposed_conv_2d(
    editor: LoweringEditor, shape: int, kernel: int, x: int, *, strides: tuple[int, ...], padding: str,
    explicit_paddings: tuple[int, ...] = (), data_format: str = "NHWC", dilations: tuple[int, ...] = (),
) -> int:  # fmt: skip
    layout = _Format.of(editor, data_format, 4)
    shape = editor.then("GATHER", shape, editor.integers(layout.order))
    rates = layout.spatial(dilations or (1,) * 4, "dilations")
    if rates != (1, 1):  # the built-in operator has no dilations
        kernel = editor.then("DILATE", kernel, editor.integers([*rates, 1, 1]), editor.number(0, kernel))
    operands = editor.permuted(kernel, (2, 0, 1, 3)), layout.to_channel_last(x)
    options = layout.named("stride_{}", strides, "strides")
    if (margins := layout.margins(padding, explicit_paddings)) is None:
        return layout.from_channel_last(editor.last("TRANSPOSE_CONV", shape, *operands, padding=padding, **options)[0])
    with_margins = editor.then("ADD", shape, editor.integers(margins.sum(axis=1)))
    (y,) = editor.last("TRANSPOSE_CONV", with_margins, *operands, padding="VALID", **options)
    return layout.from_channel_last(editor.then("SLICE", y, editor.integers(margins[:, 0]), shape))


@lowers("Conv3DBackpropInputV2")
def transposed_conv_3d(
    editor: LoweringEditor, shape: int, kernel: int, x: int, *, strides: tuple[int, ...], padding: str,
    data_format: str = "NDHWC", dilations: tuple[int, ...] = (),
) -> int:  # fmt: skip
    layout = _Format.of(editor, data_format, 5)
    shape = editor.then("GATHER", shape, editor.integers(layout.order))
    x, padding = layout.padded(x, padding, ())
    options = layout.window(strides, dilations)
    y = editor.then("CONV_3D_TRANSPOSE", shape, kernel, x, dtype=editor.tensors[x], padding=padding, **options)
    return layout.from_channel_last(y)


@lowers("MaxPool AvgPool")
def pool_2d(
    editor: LoweringEditor, x: int, *, ksize: tuple[int, ...], strides: tuple[int, ...], padding: str,
    explicit_paddings: tuple[int, ...] = (), data_format: str = "NHWC",
) -> int:  # fmt: skip
    layout = _Format.of(editor, data_format, 4)
    dtype = editor.tensors[x].dtype
    lowest = np.iinfo(dtype).min if dtype.kind in "iu" else -np.inf
    x, padding = layout.padded(x, padding, explicit_paddings, editor.number(lowest, x))
    height, width = layout.spatial(ksize, "ksize")
    name = "AVERAGE_POOL_2D" if editor.op.name == "FlexAvgPool" else "MAX_POOL_2D"
    options = layout.named("stride_{}", strides, "strides")
    y = editor.then(name, x, padding=padding, filter_height=height, filter_width=width, **options)
    return layout.from_channel_last(y)


@lowers("MaxPoolV2")
def max_pool_v2(
    editor: LoweringEditor, x: int, ksize: int, strides: int, *, padding: str, data_format: str = "NHWC"
) -> int:
    window, steps = (tuple(editor.fixed(index, "its window")) for index in (ksize, strides))
    return pool_2d(editor, x, ksize=window, strides=steps, padding=padding, data_format=data_format)


@lowers("MaxPool3D AvgPool3D")
def pool_3d(
    editor: LoweringEditor, x: int, *, ksize: tuple[int, ...], strides: tuple[int, ...], padding: str,
    data_format: str = "NDHWC",
) -> int:  # fmt: skip
    layout = _Format.of(editor, data_format, 5)
    options = {"window_dimensions": layout.spatial(ksize, "ksize"), "strides": layout.spatial(strides, "strides")}
    return layout.from_channel_last(editor.then(editor.op.name, layout.to_channel_last(x), padding=padding, **options))


@lowers("MaxPoolWithArgmax")
def max_pool_with_argmax(
    editor: LoweringEditor, x: int, *, ksize: tuple[int, ...], strides: tuple[int, ...], padding: str,
    include_batch_in_index: bool = False,
) -> list[int]:  # fmt: skip
    layout = _Format.of(editor, "NHWC")
    options = {"window_dimensions": layout.spatial(ksize, "ksize"), "strides": layout.spatial(strides, "strides")}
    return editor.last(editor.op.name, x, padding=padding, include_batch_in_index=include_batch_in_index, **options)


@lowers("ExtractImagePatches ExtractVolumePatches")
def patches(
    editor: LoweringEditor, x: int, *, ksizes: tuple[int, ...], strides: tuple[int, ...], padding: str,
    rates: tuple[int, ...] = (),
) -> int:  # fmt: skip
    layout = _Format.of(editor, "NHWC" if "Image" in editor.op.name else "NDHWC")
    return editor.then(
        editor.op.name, x, padding=padding, window_dimensions=layout.spatial(ksizes, "ksizes"),
        strides=layout.spatial(strides, "strides"), rates=layout.spatial(rates or (1,) * len(layout.axes), "rates"),
    )  # fmt: skip


@lowers("Dilation2D")
def dilation_2d(
    editor: LoweringEditor, x: int, kernel: int, *, strides: tuple[int, ...], rates: tuple[int, ...], padding: str
) -> int:
    layout = _Format.of(editor, "NHWC")
    options = {"strides": layout.spatial(strides, "strides"), "rates": layout.spatial(rates, "rates")}
    return editor.then(editor.op.name, x, kernel, padding=padding, **options)


@lowers("BiasAdd BiasAddV1")
def bias_add(editor: LoweringEditor, x: int, bias: int, *, data_format: str = "NHWC") -> int:
    """NCHW stands for the channels on axis 1, whatever the rank."""
    if not _Format.of(editor, data_format).axes.endswith("C"):
        if not (rank := len(editor.shape(x))):
            raise UnsupportedError("channel-first, on an input whose rank is not declared")
        bias = editor.then("RESHAPE", bias, editor.integers([-1] + [1] * (rank - 2)))
    return editor.then("ADD", x, bias)


@lowers("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3")
def batch_norm(
    editor: LoweringEditor, x: int, scale: int, offset: int, mean: int, variance: int, *,
    epsilon: float = 1e-4, exponential_avg_factor: float = 1, data_format: str = "NHWC", is_training: bool = True,
) -> list[int]:  # fmt: skip
    layout = _Format.of(editor, data_format)
    operands = layout.to_channel_last(x), scale, offset, mean, variance
    types = [editor.tensors[x], editor.tensors[scale], editor.tensors[scale]]
    options = {"epsilon": epsilon, "exponential_avg_factor": exponential_avg_factor, "is_training": is_training}
    y, *statistics = editor.then_many("FlexFusedBatchNormV3", operands, types, **options)
    scratch = [editor.number(0, scale)] * (3 if editor.op.name.endswith("V3") else 2)  # only gradients read these
    return [layout.from_channel_last(y), *statistics, *scratch]


@lowers("DepthToSpace SpaceToDepth")
def blocks(editor: LoweringEditor, x: int, *, block_size: int, data_format: str = "NHWC") -> int:
    layout = _Format.of(editor, data_format, 4)
    name = "DEPTH_TO_SPACE" if editor.op.name == "FlexDepthToSpace" else "SPACE_TO_DEPTH"
    return layout.from_channel_last(editor.then(name, layout.to_channel_last(x), block_size=block_size))


@lowers("ResizeBilinear ResizeNearestNeighbor")
def resize(
    editor: LoweringEditor, x: int, size: int, *, align_corners: bool = False, half_pixel_centers: bool = False
) -> int:
    """A bilinear resize gives float32, whatever it takes."""
    name = "RESIZE_BILINEAR" if editor.op.name == "FlexResizeBilinear" else "RESIZE_NEAREST_NEIGHBOR"
    x = editor.as_type(x, editor.declared().dtype)
    return editor.then(name, x, size, align_corners=align_corners, half_pixel_centers=half_pixel_centers)
