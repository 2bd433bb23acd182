"""MediaPipe's custom operators, in standard ONNX."""

import itertools

import numpy as np

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.translate.builder import Builder, Value
from lite2onnx.translate.builder.arrays import (
    END,
    Span,
    as_float,
    concat,
    filled,
    padded,
    pick,
    product,
    reduce,
    sliced,
    stack,
    take,
)
from lite2onnx.translate.builder.layout import NCHW
from lite2onnx.translate.ops.arithmetic import atan2
from lite2onnx.translate.ops.convolution import conv_transposed
from lite2onnx.translate.ops.pooling import max_pool_2d
from lite2onnx.translate.ops.window import check_positive, margin, margins
from lite2onnx.translate.registry import translates

_LARGEST_WINDOW = 1024
"""The pools below emit nodes for each place in the window."""


@translates("Convolution2DTransposeBias", custom=True)
def convolution_2d_transpose_bias(
    g: Builder, x: Value, kernel: Value, bias: Value, *, padding: str, stride_h: int, stride_w: int
) -> Value:
    strides = (stride_h, stride_w)
    check_positive(strides)
    # Unlike TRANSPOSE_CONV, it takes the margins from the input's size.
    crops = [margin(padding, x.dim(axis), kernel.fixed(axis), strides[axis - 1]) for axis in (1, 2)]
    full = [(x.dim(axis) - 1) * strides[axis - 1] + kernel.fixed(axis) for axis in (1, 2)]
    y = conv_transposed(g, x, kernel.transposed((3, 0, 1, 2)), bias, "VALID", full, strides, (1, 1))
    return sliced(g, y, {i + 1: Span(before, full[i] - after) for i, (before, after) in enumerate(crops)})


def _places(height: int, width: int) -> list[tuple[int, int]]:
    if height * width > _LARGEST_WINDOW:
        raise UnsupportedError(f"a window of {height} x {width}")
    return list(itertools.product(range(height), range(width)))


@translates("MaxPoolingWithArgmax2D", custom=True)
def max_pooling_with_argmax_2d(
    g: Builder, x: Value, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> tuple[Value, Value]:
    """The index is the first maximum's place in its window, plus 0.1."""
    largest = max_pool_2d(
        g, x, padding=padding, stride_h=stride_h, stride_w=stride_w,
        filter_height=filter_height, filter_width=filter_width,
    )  # fmt: skip
    pairs = margins(x, padding, (filter_height, filter_width), (stride_h, stride_w))
    x = padded(g, x, dict(enumerate(pairs, 1)), -np.inf)
    index = g.const(0.1, np.float32)
    # Count the places before the first that holds the maximum.
    searching = None
    for row, column in _places(filter_height, filter_width)[:-1]:
        rows = Span(row, row + largest.dim(1) * stride_h, stride_h)
        columns = Span(column, column + largest.dim(2) * stride_w, stride_w)
        lower = g.cast(sliced(g, x, {1: rows, 2: columns}) < largest, np.float32)
        searching = lower if searching is None else searching * lower
        index = index + searching
    if searching is None:  # the window has one place
        index = g.emit("Expand", index, largest.dims(), shape=largest.shape)
    return largest, index


@translates("MaxUnpooling2D", custom=True)
def max_unpooling_2d(
    g: Builder, x: Value, indices: Value, *,
    padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int,
) -> Value:  # fmt: skip
    del padding  # MediaPipe's kernel does not read it
    if indices.dtype != np.float32:
        raise UnsupportedError("TensorFlow's operator of this name, with int32 indices into the whole image")
    if (stride_h, stride_w) != (filter_height, filter_width):
        raise UnsupportedError("a stride that differs from the window")
    check_positive([stride_h, stride_w])
    batch, height, width, channels = x.dims()
    # Channel-last, each row of the result is whole pixels joined, and nothing large needs transposing.
    x, place = (g.reshape(value, [batch * height, width, channels]) for value in (g.view(x), g.view(indices)))
    place = g.cast(place, np.int32)
    count = len(_places(filter_height, filter_width))
    pixels = [x * g.cast(place.equals(k), np.float32) for k in range(count)]
    rows = [concat(g, pixels[first : first + filter_width], 2) for first in range(0, len(pixels), filter_width)]
    return g.reshape(concat(g, rows, 1), [batch, height * stride_h, width * stride_w, channels])


@translates("Landmarks2TransformMatrix", custom=True, version=2)
def landmarks_to_transform_matrix(
    g: Builder, landmarks: Value, *, subset_idxs: tuple[int, ...], output_width: int, output_height: int,
    left_rotation_idx: int = 0, right_rotation_idx: int = 0, target_rotation_radians: float = 0,
    scale_x: float = 1, scale_y: float = 1,
) -> Value:  # fmt: skip
    """The matrix from a crop's pixels to the image, for the crop that frames a subset of the landmarks."""
    check_positive([output_width, output_height, len(subset_idxs)])
    triples = g.reshape(landmarks, [landmarks.dim(0), product(landmarks.dims()[1:]) // 3, 3])
    points = sliced(g, triples, {2: Span(0, 2)})
    named = (*subset_idxs, left_rotation_idx, right_rotation_idx)
    if min(named) < 0 or max(named) >= (points.shape[1] or END):
        raise Malformed("it names a landmark that does not exist")
    direction = pick(g, points, right_rotation_idx, 1) - pick(g, points, left_rotation_idx, 1)
    angle = atan2(g, pick(g, direction, 1, 1), pick(g, direction, 0, 1)) - target_rotation_radians
    cos = g.map("Cos", angle)
    sin = g.map("Sin", angle)
    rotation = g.reshape(stack(g, [cos, -sin, sin, cos], 1), [-1, 2, 2])
    upright = g.emit("MatMul", take(g, points, g.const(subset_idxs, np.int64), 1), rotation)
    low, high = (reduce(g, reducer, upright, [1], keep_dims=True) for reducer in ("ReduceMin", "ReduceMax"))
    size = (high - low) * np.array([scale_x, scale_y], np.float32)
    linear = rotation * (size / np.array([output_width, output_height], np.float32))
    shift = g.emit("MatMul", rotation, ((low + high - size) * 0.5).transposed((0, 2, 1)))
    affine = concat(g, [padded(g, linear, {2: (0, 1)}), shift], 2)
    return padded(g, affine, {1: (0, 2)}) + np.diag(np.array([0, 0, 1, 1], np.float32))


def _transform(g: Builder, points: Value, matrix: Value) -> Value:
    """[batch, n, 2] points through the matrix's planar part."""
    rows = sliced(g, g.reshape(matrix, [-1, 4, 4]), {1: Span(0, 2)}).transposed((0, 2, 1))
    return g.emit("MatMul", points, sliced(g, rows, {1: Span(0, 2)})) + sliced(g, rows, {1: Span(3, 4)})


@translates("TransformLandmarks", custom=True, version=2)
def transform_landmarks(g: Builder, landmarks: Value, matrix: Value) -> Value:
    if landmarks.rank > 3:  # a product would pair the matrices with the wrong axis
        points = g.reshape(landmarks, [landmarks.dim(0), -1, landmarks.dim(-1)])
        return g.reshape(transform_landmarks(g, points, matrix), landmarks.dims())
    moved = _transform(g, sliced(g, landmarks, {-1: Span(0, 2)}), matrix)
    return concat(g, [moved, sliced(g, landmarks, {-1: Span(2)})], -1)


@translates("TransformTensorBilinear", custom=True, version=2)
def transform_tensor_bilinear(g: Builder, x: Value, matrix: Value, *, output_height: int, output_width: int) -> Value:
    check_positive([output_height, output_width])
    g.limits.check_tensor([output_height, output_width, 2], 8, "the sampling grid")
    pixels = np.meshgrid(np.arange(output_width), np.arange(output_height))
    centres = np.stack(pixels, -1).reshape(1, -1, 2) + 0.5
    points = _transform(g, g.const(centres, np.float32), matrix)
    points = g.reshape(points, [-1, output_height, output_width, 2])
    if points.shape[0] == 1 and x.shape[0] != 1:  # one matrix for the whole batch
        points = filled(g, [x.dim(0), output_height, output_width, 2], points)
    size = stack(g, [as_float(g, x.dim(2)), as_float(g, x.dim(1))], 0)
    sampled = g.emit("GridSample", x.transposed(NCHW), points * (2 / size) - 1, order=NCHW, padding_mode="border")
    # Outside the outermost pixel centres the result is zero, with no fade.
    inside = g.cast((points >= 0.5) & (points <= size - 0.5), np.float32)
    return sampled * reduce(g, "ReduceMin", inside, [3], keep_dims=True)
