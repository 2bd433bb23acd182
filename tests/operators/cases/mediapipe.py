"""LiteRT lacks these operators. tests/reference/test_worked_examples.py holds the reference to their definitions."""

import functools

import numpy as np

from tests.operators.dtypes import F32
from tests.operators.grid import B, H, W, const, feed, given, grid, to

ours = functools.partial(grid, judge="ours")
WINDOW = {"filter_height": 2, "filter_width": 3, "stride_h": 2, "stride_w": 3}
TURN = [[0.8, -0.31, 0, 1.23], [0.29, 0.9, 0, -0.57], [0, 0, 1, 0], [0, 0, 0, 1]]
ZOOM = [[0.53, 0, 7, 0.37], [0, 1.21, 7, 0.41], [0, 0, 1, 0], [0, 0, 0, 1]]

CASES = [
    *ours(
        "Convolution2DTransposeBias",
        [(feed(B, H, W, 3), const(4, *taps, 3), const(4)) for taps in [(2, 2), (3, 4)]],
        padding=["SAME", "VALID"],
        stride_h=2,
        stride_w=[1, 3],
    ),
    *ours(
        "MaxPoolingWithArgmax2D",
        [(feed(B, 6, 9, 4), to(F32, F32))],
        padding="SAME",
        **WINDOW,
        fused_activation_function=["NONE", "RELU"],
    ),
    *ours(
        "MaxPoolingWithArgmax2D",
        [(feed(2, 7, 7, 3, among=(-1, -2, -3)), to(F32, F32))],
        padding=["SAME", "VALID"],
        **WINDOW,
    ),
    *ours(
        "MaxPoolingWithArgmax2D",
        [(feed(1, 5, 6, 3), to(F32, F32))],
        padding="SAME",
        filter_height=3,
        filter_width=3,
        stride_h=1,
        stride_w=2,
    ),
    *ours(
        "MaxUnpooling2D",
        [(feed(B, H, W, 3), feed(B, H, W, 3, among=np.arange(6) + 0.1))],
        padding=["SAME", "VALID"],
        **WINDOW,
    ),
    *ours(
        "Landmarks2TransformMatrix",
        [(feed(1, 9, 3),), (feed(B, 9, 3),)],
        op_version=2,
        left_rotation_idx=1,
        right_rotation_idx=4,
        subset_idxs=[(0, 2, 3, 8), (5, 6, 7)],
        target_rotation_radians=0.25,
        output_height=6,
        output_width=8,
        scale_x=1.5,
        scale_y=1.25,
    ),
    *ours("TransformLandmarks", [(feed(1, 5, 2), feed(1, 4, 4)), (feed(B, 5, 3), feed(B, 4, 4))], op_version=2),
    *ours(
        "TransformTensorBilinear",
        [
            (feed(1, 7, 8, 3), given([TURN])),
            (feed(2, 7, 8, 3), given([TURN, ZOOM])),
            (feed(1, 7, 8, 3), given([np.eye(4)])),
            (feed(B, 7, 8, 3), given([TURN])),
        ],
        op_version=2,
        output_height=9,
        output_width=10,
    ),
]
