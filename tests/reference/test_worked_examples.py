"""The kernels that LiteRT cannot judge, on values small enough to work out from their definitions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

PAIRS = {"filter_height": 2, "filter_width": 2, "stride_h": 2, "stride_w": 2, "padding": "SAME"}


def picture(rows):
    return np.array(rows, np.float32)[None, :, :, None]


def matrix(linear, shift):
    full = np.eye(4, dtype=np.float32)
    full[:2, :2], full[:2, 3] = linear, shift
    return full[None]


@pytest.mark.parametrize(
    ("padding", "row"), [("VALID", [1, 10, 102, 20, 203, 30, 300]), ("SAME", [10, 102, 20, 203, 30])]
)
def test_transposed_convolution_with_bias(compute, padding, row):
    x, weights = picture([[1, 2, 3]]), picture([[1, 10, 100]])
    y = compute("Convolution2DTransposeBias", x, weights, [0.5], padding=padding, stride_h=1, stride_w=2)
    assert_allclose(y, picture([row]) + 0.5, strict=True)


def test_argmax_counts_within_the_window_and_takes_the_first_of_equals(compute):
    x = picture([[1, 5, -2, -3, -9], [5, 0, -1, -1, -7]])
    values, indices = compute("MaxPoolingWithArgmax2D", x, results=["float32"] * 2, **PAIRS)
    assert_allclose(values, picture([[5, -1, -7]]), strict=True)
    assert_allclose(indices, picture([[1.1, 2.1, 2.1]]), strict=True)


def test_unpooling_puts_values_back(compute):
    y = compute("MaxUnpooling2D", picture([[5, -1]]), picture([[1.1, 2.1]]), **PAIRS)
    assert_allclose(y, picture([[0, 5, 0, 0], [0, 0, -1, 0]]), strict=True)


def test_the_matrix_maps_a_crop_onto_the_rotated_box(compute):
    """The line between the first two points runs down, so the box is 4 along it and 2 across, around (2, 3)."""
    points = np.array([[[1, 1, 9], [1, 5, 9], [3, 2, 9], [50, 50, 9]]], np.float32)
    options = {
        "left_rotation_idx": 0,
        "right_rotation_idx": 1,
        "subset_idxs": (0, 1, 2),
        "target_rotation_radians": 0.0,
    }
    sizes = {"output_width": 8, "output_height": 2, "scale_x": 1.0, "scale_y": 2.0}
    y = compute("Landmarks2TransformMatrix", points, op_version=2, **options, **sizes)
    assert_allclose(y, matrix([[0, -2], [0.5, 0]], [4, 1]), atol=1e-6, strict=True)


def test_landmarks_keep_their_depth(compute):
    y = compute("TransformLandmarks", [[[1.0, 2.0, 7.0]]], matrix([[0, -2], [3, 0]], [10, 20]), op_version=2)
    assert y.tolist() == [[[6, 23, 7]]]


def test_sampling_is_bilinear_inside_and_zero_outside(compute):
    x, shift = picture([[10, 20, 40], [30, 40, 60]]), matrix(np.eye(2), [0.5, 0.25])
    y = compute("TransformTensorBilinear", x, shift, op_version=2, output_height=2, output_width=3)
    assert_allclose(y, picture([[20, 35, 0], [0, 0, 0]]), strict=True)


def test_rows_that_no_detection_fills_are_zero(compute):
    anchors, scores = [[1.0, 1, 2, 2], [1, 1.1, 2, 2], [7, 7, 2, 4]], [[[0.25, 0.75], [0.5, 0.5], [0.5, 0.125]]]
    boxes, classes, scores, count = compute(
        "TFLite_Detection_PostProcess",
        *(np.zeros((1, 3, 4), np.float32), scores, anchors),
        results=["float32"] * 4,
        **dict.fromkeys(["y_scale", "x_scale", "h_scale", "w_scale"], 1.0),
        num_classes=2,
        max_detections=3,
        max_classes_per_detection=1,
        nms_score_threshold=0.5,
        nms_iou_threshold=0.5,
    )
    assert boxes.tolist() == [[[0, 0, 2, 2], [6, 5, 8, 9], [0, 0, 0, 0]]]
    assert (classes.tolist(), scores.tolist(), count.tolist()) == ([[1, 0, 0]], [[0.75, 0.5, 0]], [2])


def test_local_response_normalization_reaches_both_ways(compute):
    x = np.array([1, 2, 3], np.float32).reshape(1, 1, 1, 3)
    y = compute("LOCAL_RESPONSE_NORMALIZATION", x, radius=1, bias=2.0, alpha=0.5, beta=1.0)
    assert_allclose(y.ravel(), [1 / (2 + 5 / 2), 2 / (2 + 14 / 2), 3 / (2 + 13 / 2)], rtol=1e-6)
