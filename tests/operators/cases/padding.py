import functools

from tests.operators.dtypes import F32, I8, I32, I64, QUANTIZED
from tests.operators.grid import B, H, Open, W, const, feed, fixed, grid, param

IMAGE = feed(B, H, W, 3)
SPATIAL, CHANNELS, EVERY = (
    [[0, 0], [1, 2], [3, 0], [0, 0]],
    [[0, 0], [0, 0], [0, 0], [0, 2]],
    [[1, 0], [0, 2], [1, 1], [2, 1]],
)
TYPES = (I32, I64, *QUANTIZED)
exact = functools.partial(grid, steps=0)

CASES = [
    *exact(
        "PAD",
        [
            *((IMAGE, param(amounts)) for amounts in (SPATIAL, CHANNELS, EVERY)),
            (feed(5), param([[2, 1]], I64)),
            (feed(2, 3), fixed([[0, 0], [0, 0]])),
            (feed(1, 2, 3, 2, 2), fixed([[0, 1], *EVERY])),
            *((feed(2, 4, 5, 3, of=t), fixed(EVERY)) for t in TYPES),
        ],
    ),
    *exact(
        "PADV2",
        [
            (IMAGE, param(EVERY), param(-1.5, F32)),
            (IMAGE, fixed(SPATIAL), feed(1)),
            *((feed(2, 4, 5, 3, of=t), fixed(SPATIAL), const(of=t)) for t in TYPES),
        ],
    ),
    *exact(
        "MIRROR_PAD",
        [
            (feed(2, H, W, 3), param(EVERY)),
            (feed(3, 4), fixed([[2, 2], [3, 0]], I64)),
            *((feed(2, 4, 5, 3, of=t), fixed(SPATIAL)) for t in TYPES),
        ],
        mode=["REFLECT", "SYMMETRIC"],
    ),
    *exact("MIRROR_PAD", [(feed(3, 1), param([[3, 3], [1, 1]]))], mode="SYMMETRIC"),
    *exact(
        "DILATE",
        [
            (IMAGE, param([1, 2, 3, 1]), fixed(0.5, F32)),
            *((feed(3, 4, of=t), fixed([3, 2]), feed(of=t)) for t in (I8, I32, I64)),
        ],
    ),
    *exact(
        "SPACE_TO_BATCH_ND",
        [
            (feed(B, Open(7, 11), W, 3), param([2, 3]), param([[1, 0], [1, 3]])),
            (feed(2, 7, 3), param([4]), param([[0, 1]])),
            *((feed(1, 4, 5, 3, of=t), fixed([2, 2]), fixed([[0, 0], [2, 1]])) for t in TYPES),
        ],
    ),
    *exact(
        "BATCH_TO_SPACE_ND",
        [
            (feed(Open(12, 6), H, W, 3), param([2, 3]), param([[1, 0], [1, 3]])),
            (feed(8, 2, 3), param([4]), param([[0, 1]])),
            *((feed(4, 2, 5, 3, of=t), fixed([2, 2]), fixed([[0, 0], [2, 1]])) for t in TYPES),
        ],
    ),
]
