"""MediaPipe's custom operators."""

import itertools

import numpy as np

from lite2onnx.model import Array, Op
from lite2onnx_reference.call import Call, require
from lite2onnx_reference.kernels.convolution import add_bias, spread
from lite2onnx_reference.kernels.operands import check_indices, extremes
from lite2onnx_reference.kernels.windows import Window, windows
from lite2onnx_reference.registry import Operands, kernel

# Added to an index that is kept in a float, so that truncation recovers it.
_INDEX_MARGIN = 0.1


@kernel("Convolution2DTransposeBias", custom=True)
def transposed_conv_with_bias(
    x: Array, weights: Array, bias: Array, *, call: Call, padding: str, stride_h: int, stride_w: int
) -> Array:
    """Under SAME, the output is not always `stride` times the input."""
    require(padding in ("SAME", "VALID") and min(stride_h, stride_w) > 0, "its padding or a stride is invalid")
    axes = []
    for count, taps, stride in zip(x.shape[1:-1], weights.shape[1:-1], (stride_h, stride_w), strict=True):
        cut = max(taps - 1 - (count - 1) % stride, 0) if padding == "SAME" else 0
        axes.append(Window(stride * (count - 1) + taps - cut, taps, stride, 1, count, cut // 2))
    return add_bias(spread(x, weights, axes, call), bias)


@kernel("MaxPoolingWithArgmax2D", custom=True)
def max_pool_with_argmax(
    x: Array, *, padding: str, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> tuple[Array, Array]:
    """Indices count within the window, row by row, and the first of equals wins."""
    rows, columns = windows(padding, x.shape[1:-1], (filter_height, filter_width), (stride_h, stride_w))
    best = np.full((len(x), rows.count, columns.count, x.shape[3]), extremes(x)[0], x.dtype)
    indices = np.zeros_like(best)
    for (i, out_rows, in_rows), (j, out_columns, in_columns) in itertools.product(rows.overlaps(), columns.overlaps()):
        values = x[:, in_rows, in_columns]
        places = (slice(None), out_rows, out_columns)
        indices[places] = np.where(values > best[places], i * filter_width + j, indices[places])
        best[places] = np.maximum(values, best[places])
    return best, indices + _INDEX_MARGIN


def _tensorflow_unpooling(op: Op, operands: Operands) -> str | None:
    indices = operands[1] if len(operands) > 1 else None
    if indices and indices.dtype.kind != "f":
        return "with integer indices, which is TensorFlow's operator"
    return None


# MediaPipe does not read the padding.
@kernel("MaxUnpooling2D", custom=True, ignores=("padding",), refuses=_tensorflow_unpooling)
def max_unpool(
    x: Array, indices: Array, *, call: Call, stride_h: int, stride_w: int, filter_height: int, filter_width: int
) -> Array:
    require(indices.shape == x.shape, f"indices of {list(indices.shape)} do not fit {list(x.shape)}")
    require(min(stride_h, stride_w, filter_height, filter_width) > 0, "window sizes and strides must be positive")
    y = call.full((len(x), x.shape[1] * filter_height, x.shape[2] * filter_width, x.shape[3]), 0, x.dtype)
    taps = indices.astype(np.int64)
    check_indices(taps, filter_height * filter_width)
    batch, row, column, channel = np.ix_(*map(np.arange, x.shape))
    top = max((x.shape[1] - 1) * (stride_h - filter_height), 0) // 2
    left = max((x.shape[2] - 1) * (stride_w - filter_width), 0) // 2
    row = row * stride_h + taps // filter_width - top
    column = column * stride_w + taps % filter_width - left
    check_indices(row, y.shape[1])
    check_indices(column, y.shape[2])
    y[batch, row, column, channel] = x
    return y


def _other_version(op: Op, operands: Operands) -> str | None:
    return None if op.version == 2 else f"version {op.version}"


def _affine(matrix: Array, batch: int) -> tuple[Array, Array]:
    """The linear part [batch, 2, 2] and the shift [batch, 1, 2] of 4x4 matrices."""
    matrices = matrix.reshape(-1, 4, 4)
    require(len(matrices) in (1, batch), f"{len(matrices)} matrices do not fit a batch of {batch}")
    return matrices[:, :2, :2], matrices[:, None, :2, 3]


@kernel("Landmarks2TransformMatrix", custom=True, refuses=_other_version)
def landmarks_to_transform_matrix(
    landmarks: Array, *, call: Call, left_rotation_idx: int, right_rotation_idx: int, subset_idxs: tuple[int, ...],
    output_height: int, output_width: int,
    target_rotation_radians: float = 0.0, scale_x: float = 1.0, scale_y: float = 1.0,
) -> Array:  # fmt: skip
    """The map from a crop's pixels to the rotated box around some of the landmarks."""
    points = landmarks.reshape(len(landmarks), -1, 3)[..., :2].astype(np.float64)
    check_indices(np.array([left_rotation_idx, right_rotation_idx, *subset_idxs]), points.shape[1])
    require(min(output_height, output_width) > 0, "the output size must be positive")
    call.check_size((len(points), max(len(subset_idxs), 8), 2), points.dtype)
    dx, dy = (points[:, right_rotation_idx] - points[:, left_rotation_idx]).T
    angle = np.arctan2(dy, dx) - target_rotation_radians
    rotation = np.stack([np.cos(angle), -np.sin(angle), np.sin(angle), np.cos(angle)], -1).reshape(-1, 2, 2)
    upright = points[:, list(subset_idxs)] @ rotation
    low = upright.min(1)
    high = upright.max(1)
    size = np.array([output_width, output_height])
    linear = rotation * ((high - low) * (scale_x, scale_y) / size)[:, None]

    matrix = np.tile(np.eye(4, dtype=np.float32), (len(points), 1, 1))
    matrix[:, :2, :2] = linear
    matrix[:, :2, 3] = (rotation @ (low + high)[..., None])[..., 0] / 2 - linear @ size / 2
    return matrix


@kernel("TransformLandmarks", custom=True, refuses=_other_version)
def transform_landmarks(landmarks: Array, matrix: Array) -> Array:
    require(landmarks.ndim > 2 and landmarks.shape[-1] in (2, 3), f"{list(landmarks.shape)} is not a batch of points")
    linear, shift = _affine(matrix, len(landmarks))
    points = landmarks.reshape(len(landmarks), -1, landmarks.shape[-1])
    moved = points[..., :2] @ linear.mT + shift
    return np.concatenate([moved, points[..., 2:]], -1).reshape(landmarks.shape)


@kernel("TransformTensorBilinear", custom=True, refuses=_other_version)
def transform_tensor_bilinear(x: Array, matrix: Array, *, call: Call, output_height: int, output_width: int) -> Array:
    """A sample outside the picture is exactly 0, with no fade."""
    batch, height, width, channels = x.shape
    call.check_size((batch, output_height, output_width, max(channels, 4)), x.dtype)
    linear, shift = _affine(matrix, batch)
    centres = np.indices((output_height, output_width), np.float32)[::-1].reshape(2, -1).T + 0.5
    source = centres @ linear.mT + shift - 0.5
    last = np.array([width - 1, height - 1])
    inside = ((source >= 0) & (source <= last)).all(-1, keepdims=True)
    source = np.where(inside, source, 0)

    low = source.astype(np.intp)
    left, top = np.moveaxis(low, -1, 0)
    right, bottom = np.moveaxis(np.minimum(low + 1, last), -1, 0)
    across, down = np.split(source % 1, 2, -1)
    pictures = np.arange(batch)[:, None]
    upper = x[pictures, top, left] * (1 - across) + x[pictures, top, right] * across
    lower = x[pictures, bottom, left] * (1 - across) + x[pictures, bottom, right] * across
    samples = np.where(inside, upper * (1 - down) + lower * down, 0)
    return samples.reshape(batch, output_height, output_width, channels)
