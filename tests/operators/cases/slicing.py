import functools

from tests.operators.dtypes import BOOL, F32, I32, I64, QI8, QUANTIZED
from tests.operators.grid import B, H, Open, W, feed, fixed, given, grid, param, to

IMAGE = feed(B, H, W, 3)
TYPES = (I32, I64, BOOL, *QUANTIZED)
NUMBERS = (I32, I64, *QUANTIZED)
exact = functools.partial(grid, steps=0)


def strided(x, begin, end, strides, operand=param, **masks):
    return exact("STRIDED_SLICE", [(x, operand(begin), operand(end), operand(strides))], **masks)


CASES = [
    *exact(
        "SLICE",
        [
            (IMAGE, param([0, 1, 2, 1]), param([1, -1, 3, 2])),
            (IMAGE, fixed([0, 0, 0, 1], I64), fixed([-1, -1, -1, -1], I64)),
            (feed(4, 5), feed(2, of=I32, within=(0, 2)), fixed([2, 3])),
            (feed(4, 5), fixed([4, 1]), fixed([0, 3])),
            *((feed(4, 5, of=t), fixed([1, 2]), fixed([2, -1])) for t in TYPES),
        ],
    ),
    *strided(IMAGE, [0, 1, -4, 0], [1, 99, -1, 3], [1, 2, 1, 2]),
    *strided(IMAGE, [0, -1, 99, 2], [2, -99, 1, 0], [1, -1, -3, -1]),
    *strided(IMAGE, [1, 2, 3, 1], [1, 4, 1, 1], [1, 1, -1, -1], begin_mask=0b1001, end_mask=0b1101),
    *strided(
        IMAGE, [0, 2, 0, -1], [0, 3, 0, 0], [1, 1, 1, 1], begin_mask=0b0101, end_mask=0b0101, shrink_axis_mask=0b1010
    ),
    *strided(IMAGE, [0, 1], [0, 3], [1, 1], ellipsis_mask=0b01),
    *strided(
        IMAGE,
        [0, 0, 0, 1],
        [1, 0, 0, 2],
        [1, 1, 1, 1],
        ellipsis_mask=0b0010,
        new_axis_mask=0b0100,
        shrink_axis_mask=0b1000,
    ),
    *strided(IMAGE, [0, 0, 2], [0, 1, 5], [1, 1, 1], new_axis_mask=0b001),
    *strided(IMAGE, [0, 1], [1, 6], [1, 2]),
    *strided(feed(6, 7), [1, 2], [3, 4], [1, 2], offset=True),
    *strided(feed(6, 7), [-4, 5], [3, -4], [1, -1], offset=True),
    *strided(feed(6, 7), [4, 0], [2, 7], [1, 1]),
    *strided(feed(6, 7), [3, 2], [4, 5], [1, 1], begin_mask=1, shrink_axis_mask=1),
    *strided(feed(Open(4, 6), of=I32), [-1], [0], [1], shrink_axis_mask=1),
    *(case for t in TYPES for case in strided(feed(4, 5, of=t), [3, 0], [0, 5], [-1, 2], fixed)),
    *exact(
        "SPLIT",
        [(param(axis), feed(B if axis else 2, 4, 6, 8), to(F32, F32)) for axis in (0, 1, -2, [3])],
        num_splits=2,
    ),
    *exact("SPLIT", [(fixed(1), feed(2, Open(6, 9), of=t), to(t, t, t)) for t in (F32, I32, *QUANTIZED)], num_splits=3),
    *exact("SPLIT", [(fixed(0), feed(3, 2))], num_splits=1),
    *exact(
        "SPLIT_V",
        [
            (IMAGE, param([2, -1, 1]), param(1), to(F32, F32, F32)),
            (IMAGE, fixed([1, 0, 2], I64), fixed(-1), to(F32, F32, F32)),
            *((feed(2, 6, of=t), fixed([1, 2, 3]), fixed(1), to(t, t, t)) for t in NUMBERS),
        ],
        num_splits=3,
    ),
    *exact("UNPACK", [(feed(3, 3, 3, 3), to(F32, F32, F32))], num=3, axis=[0, 1, -2]),
    *exact("UNPACK", [(IMAGE, to(F32, F32, F32)), (feed(3), to(F32, F32, F32))], num=3, axis=-1),
    *exact("UNPACK", [(feed(3, 2, of=t), to(t, t)) for t in (I32, BOOL, *QUANTIZED)], num=2, axis=1),
    *exact(
        "DYNAMIC_UPDATE_SLICE",
        [
            (IMAGE, feed(1, 3, 2, 2), param([0, 2, 1, 1])),
            (feed(4, 5), feed(2, 3), param([9, -2])),
            (feed(4, 5), feed(4, 5), param([1, 1], I64)),
            *((feed(4, 5, of=t), feed(1, 5, of=t), given([2, 0], I32)) for t in (I32, I64, BOOL, QI8)),
        ],
    ),
]
