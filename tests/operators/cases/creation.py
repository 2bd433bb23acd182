import numpy as np

from tests.operators.dtypes import BOOL, F16, F32, I8, I16, I32, I64, QI8, QI16, QU8, U8
from tests.operators.grid import B, H, Open, W, const, feed, fixed, given, grid, param, to


def span(start, limit, delta, of):
    return param(start, of), param(limit, of), param(delta, of), to(of)


def one_hot(indices, of=F32):
    return indices, param(4), param(1 if of == BOOL else 5, of), param(0 if of == BOOL else 2, of), to(of)


CASES = [
    *grid("FILL", [(param([2, 3]), feed(of=t)) for t in (F32, F16, I32, I64, BOOL, QI8, QI16)], steps=0),
    *grid("FILL", [(param([2, 0, 3], I64), fixed(1.5, F32)), (fixed([]), feed())]),
    *grid("ZEROS_LIKE", [(feed(B, H, W, 3),), (given([np.inf, np.nan]),), (feed(B, of=I32),), (feed(of=I64),)]),
    *grid(
        "RANGE",
        [
            span(2, 11, 3, I32),
            span(5, -4, -2, I32),
            span(3, 3, 1, I32),
            span(0, 7, 2, I64),
            span(0.5, 2, 0.4, F32),
            span(1, -1, -0.5, F32),
        ],
    ),
    *grid("ONE_HOT", [one_hot(feed(B, 5, of=I32, within=(-2, 5)))], axis=[-1, 0, 1, 2]),
    *grid(
        "ONE_HOT",
        [one_hot(given(2, I32)), *(one_hot(given([3, -1, 0, 4], I64), t) for t in (I8, U8, I32, I64, BOOL))],
        axis=-1,
    ),
    *grid(
        "MATRIX_DIAG",
        [
            (feed(B, 2, 4, 3),),
            (given([np.inf, 1]),),
            *((feed(Open(3, 4), of=t),) for t in (F32, I8, U8, I16, I32, I64)),
        ],
    ),
    *grid(
        "MATRIX_SET_DIAG",
        [
            (feed(B, 2, 4, 3), feed(B, 2, 3)),
            (feed(3, 5), const(3)),
            *((feed(2, 3, 3, of=t), feed(2, 3, of=t)) for t in (I16, I32, I64, QI8, QU8)),
        ],
        steps=0,
    ),
]
