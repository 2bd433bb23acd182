import functools

from tests.operators.dtypes import BOOL, F32, I16, I32, I64, QI8, QU8, QUANTIZED, U8, rescaled
from tests.operators.grid import B, H, Open, W, const, feed, fixed, given, grid, param, to

IMAGE = feed(B, H, W, 3)
FIXED_IMAGE = feed(2, 4, 6, 3)
TYPES = (I32, I64, BOOL, *QUANTIZED)
NUMBERS = (I32, I64, QI8, QU8)
exact = functools.partial(grid, steps=0)

CASES = [
    *(
        c
        for t in (I32, I64)
        for c in grid("SHAPE", [(x, to(t)) for x in (IMAGE, feed(), feed(2, 3, of=QI8))], out_type=t.upper())
    ),
    *grid("RANK", [(IMAGE, to(I32)), (feed(), to(I32))]),
    *grid(
        "BROADCAST_ARGS",
        [(given([2, 1, 4], t), param(other, t)) for t in (I32, I64) for other in ([3, 1], [5, 1, 1, 1])],
    ),
    *grid("BROADCAST_ARGS", [(given([1, 0], I32), given([3, 1], I32))]),
    *exact(
        "RESHAPE",
        [
            (IMAGE, param([-1, 3])),
            (feed(B, 4, 6, 3), fixed([-1, 72])),
            *(
                (FIXED_IMAGE, fixed(shape))
                for shape in ([2, 24, 3], [2, 6, 4, 3], [2, 4, 3, 6], [2, 4, 6, 3], [8, 1, 6, 3])
            ),
            (feed(2, 1, 1, 5), fixed([2, 5])),
            (feed(1, 1), fixed([])),
            (feed(), fixed([1, 1])),
            (feed(0, 4), fixed([2, 0, 3])),
            *((feed(2, 6, of=t), fixed([3, -1])) for t in TYPES),
        ],
    ),
    *exact("RESHAPE", [(feed(B, 4, 6, 3),), (FIXED_IMAGE, fixed([[9, 9]]))], new_shape=(-1, 6, 2)),
    *exact("RESHAPE", [(feed(2, 6), fixed([4, 3]))], new_shape=(6, 2)),
    *exact("RESHAPE", [(feed(1, 1),)], new_shape=(0,)),
    *exact("SQUEEZE", [(feed(2, 1, 1, 5),), (feed(1, 4, 1, 1, of=QI8),)], squeeze_dims=[(), (2,), (-2, 2)]),
    *exact("SQUEEZE", [(feed(B, 1, 1, 5),), (feed(B, 1, 1, of=I64),)], squeeze_dims=(1, 2)),
    *exact("SQUEEZE", [(feed(1, 1),)]),
    *exact(
        "EXPAND_DIMS",
        [*((IMAGE, param(axis)) for axis in (0, [2], -1)), (feed(), fixed(0)), (feed(2, 3, 4, of=QI8), fixed(-3, I64))],
    ),
    *exact(
        "TRANSPOSE",
        [
            *(
                (IMAGE, fixed(order))
                for order in ([0, 3, 1, 2], [0, 2, 3, 1], [0, 1, 2, 3], [3, 2, 1, 0], [0, -2, 1, -1])
            ),
            (FIXED_IMAGE, param([1, 0, 3, 2])),
            (feed(2, 3, 1, 4, 2, 2), fixed([5, 0, 3, 1, 4, 2])),
            *((feed(2, 3, 4, of=t), fixed([2, 0, 1])) for t in TYPES),
        ],
    ),
    *exact(
        "REVERSE_V2",
        [*((IMAGE, param(a)) for a in ([1], [-1], [1, 2])), *((feed(2, 3, of=t), fixed([1])) for t in TYPES)],
    ),
    *exact("REVERSE_SEQUENCE", [(feed(3, 5, 4, 2), given([5, 0, 3], I32))], seq_dim=1, batch_dim=0),
    *exact(
        "REVERSE_SEQUENCE",
        [(feed(4, 2, 3, of=t), param([1, 4, 2], I64)) for t in (F32, U8, I16, I32, I64)],
        seq_dim=0,
        batch_dim=2,
    ),
    *exact("CONCATENATION", [(IMAGE, IMAGE), (FIXED_IMAGE, const(2, 4, 6, 3), FIXED_IMAGE)], axis=[0, 1, 2, -1]),
    *exact("CONCATENATION", [(FIXED_IMAGE, feed(2, 4, 6, 5)), (FIXED_IMAGE,), (FIXED_IMAGE, feed(2, 4, 6, 0))], axis=3),
    *exact("CONCATENATION", [(feed(B, 3, of=t), feed(B, 1, of=t)) for t in TYPES], axis=1),
    *grid(
        "CONCATENATION",
        [
            (
                feed(1, 4, 5, 3, of=QU8),
                feed(1, 4, 5, 2, of=rescaled(QU8, 2, 9)),
                const(1, 4, 5, 1, of=QU8),
                to(rescaled(QU8, 1.4, -20)),
            )
        ],
        axis=3,
    ),
    # LiteRT refuses the activation that the schema allows here.
    *exact("CONCATENATION", [(FIXED_IMAGE, FIXED_IMAGE)], axis=3, fused_activation_function="RELU", judge="ours"),
    *exact("PACK", [(IMAGE, IMAGE), (feed(2, 4, 5), const(2, 4, 5))], values_count=2, axis=[0, 2, -1]),
    *exact(
        "PACK",
        [(feed(of=I32), fixed(4), feed(of=I32)), *((feed(2, 3, of=t),) * 3 for t in (I64, *QUANTIZED))],
        values_count=3,
    ),
    *exact("PACK", [(feed(3),)], values_count=1, axis=1),
    *exact(
        "TILE",
        [
            (IMAGE, param([1, 2, 1, 3])),
            (feed(2, 3), fixed([0, 2])),
            *((feed(2, 3, of=t), fixed([2, 2], I64)) for t in (*NUMBERS, BOOL)),
        ],
    ),
    *exact(
        "BROADCAST_TO",
        [
            (feed(2, 1, 5, 1), param([2, 4, 5, 3])),
            (feed(1, 4, 5, 3), fixed([2, 2, 4, 5, 3])),
            (feed(), param([2, 3], I64)),
            *((feed(3, 1, of=t), fixed([2, 3, 4])) for t in TYPES),
        ],
    ),
    *exact("SPACE_TO_DEPTH", [(feed(B, Open(6, 18), 12, 5),)], block_size=[1, 2, 3]),
    *exact("SPACE_TO_DEPTH", [(feed(1, 4, 6, 3, of=t),) for t in NUMBERS], block_size=2),
    *exact("DEPTH_TO_SPACE", [(feed(B, H, W, 36),)], block_size=[1, 2, 3]),
    *exact("DEPTH_TO_SPACE", [(feed(1, 2, 3, 8, of=t),) for t in NUMBERS], block_size=2),
]
