import numpy as np

from tests.operators.dtypes import (
    BOOL,
    F16,
    F32,
    F64,
    I8,
    I16,
    I32,
    I64,
    QI8,
    QI16,
    QU8,
    QUANTIZED,
    U8,
    U16,
    U32,
    rescaled,
)
from tests.operators.grid import ACTIVATIONS, B, H, W, const, feed, fixed, given, grid, to
from tests.support.tflite_writer import Quantized

IMAGE = (B, H, W, 3)
POSITIVE, NONZERO = (0.1, 4), (-7, -3, -2, -1, 1, 2, 3, 5)
HALVES = given([-2.5, -1.5, -1.0, -0.5, -0.0, 0.0, 0.5, 1.0, 1.5, 2.5, 3.49, 1e9])


def unary(within=None):
    return [(feed(*IMAGE, within=within),), (feed(within=within),)]


def broadcasting(*extra, first=None, **second):
    """Pairs of float operands. `first` and `second` say what values each may have."""
    first = first or {}
    return [
        (feed(*IMAGE, **first), feed(*IMAGE, **second), *extra),
        (feed(*IMAGE, **first), const(3, **second), *extra),
        (feed(2, 7, 8, 3, **first), feed(8, 1, **second), *extra),
        (const(**first), feed(1, 4, 5, 3, **second), *extra),
        (feed(**first), feed(**second), *extra),
    ]


def typed(types, *extra, **second):
    return [(feed(B, 3, 4, of=t), feed(3, 1, of=t, **second), *extra) for t in types]


def requantizing(types, factor, **second):
    return [
        (feed(2, 5, 4, 3, of=q), other(*shape, of=rescaled(q, 0.6, 11), **second), to(rescaled(q, factor, -7)))
        for q in types
        for other, shape in [(feed, (2, 5, 4, 3)), (const, (3,))]
    ]


MORE_SHAPES = [
    (feed(2, 7, 8, 3), feed(2, 1, 1, 3)),
    (feed(2, 7, 8, 3), const(7, 8, 1)),
    (feed(2, 7, 1, 1), feed(1, 1, 8, 3)),
    (feed(1, 4, 5, 3), feed(2, 1, 1, 5, 3)),
    (feed(2, 1, 3, 1, 2, 1), const(2, 1, 4, 1, 3)),
    (feed(0, 3), const(3)),
]
TIES = {"among": (-1, 0, 0.5, 2)}
POSITIVE_QI8 = feed(40, of=Quantized(I8, 0.03, -128), within=(-120, 127))

CASES = [
    *(c for name in ("ABS", "NEG", "SIGN", "SQUARE", "EXP", "SIN", "COS") for c in grid(name, unary())),
    *(c for name in ("CEIL", "FLOOR", "ROUND") for c in grid(name, [*unary(), (HALVES,)])),
    *(c for name in ("LOG", "SQRT", "RSQRT") for c in grid(name, [*unary(POSITIVE), (given([0, -1, 4]),)])),
    *grid(
        "ABS",
        [(feed(9, of=I32),), (feed(9, of=I16),), *((feed(40, of=q), to(rescaled(q, 0.7, -90))) for q in (QI8, QI16))],
    ),
    *grid("NEG", [(feed(9, of=t),) for t in (I32, I64)]),
    *grid("SIGN", [(HALVES,), (feed(9, of=I32, among=(-4, 0, 3)),), (feed(9, of=F64),)]),
    *grid("EXP", [(feed(40, of=QI8), to(Quantized(I8, 0.2, -128)))]),
    *grid("LOG", [(POSITIVE_QI8, to(QI8))]),
    *grid("SQRT", [(POSITIVE_QI8, to(Quantized(I8, 0.012, -128)))]),
    *grid("RSQRT", [(POSITIVE_QI8, to(Quantized(I8, 0.008, -128)))]),
    *grid("LOGICAL_NOT", [(feed(*IMAGE, of=BOOL),)]),
    *(
        case
        for name, integers, factor in [
            ("ADD", (I16, I32, I64), 1.3),
            ("SUB", (I32, I64), 1.3),
            ("MUL", (I16, I32, I64, U32), 2),
        ]
        for case in (
            *grid(name, broadcasting() + MORE_SHAPES + typed(integers)),
            *grid(name, requantizing(QUANTIZED, factor), **({} if name == "MUL" else {"pot_scale_int16": False})),
            *grid(
                name,
                [(feed(2, 5, 4, 3, within=(-6, 6)), feed(3)), *typed([I32]), requantizing([QI8], factor)[0]],
                fused_activation_function=ACTIVATIONS[1:],
            ),
        )
    ),
    *grid("ADD", [(feed(9, of=Quantized(I16, 2**-12)), feed(9, of=Quantized(I16, 2**-13)))], pot_scale_int16=True),
    *grid("DIV", broadcasting(within=POSITIVE) + typed([I32], among=NONZERO) + MORE_SHAPES[:1]),
    *grid(
        "DIV",
        [(feed(4, 9), feed(9, among=NONZERO)), *typed([I32], among=NONZERO)],
        fused_activation_function=ACTIVATIONS[1:],
    ),
    *grid("DIV", requantizing([QU8], 1.5, within=(170, 255))),
    # LiteRT's own kernels clamp an infinity to the largest float; its default, XNNPACK, keeps it.
    *grid("DIV", [(given([1, -1, 0]), given([0, 0, 0]))], judge="xnnpack"),
    *(c for name in ("ADD", "MUL", "MAXIMUM") for c in grid(name, typed([F16]))),
    *(c for name in ("NEG", "FLOOR", "SIN") for c in grid(name, [(feed(B, 5, of=F16),)])),
    *(
        case
        for name, integers in [("FLOOR_DIV", (I8, I16, I32)), ("FLOOR_MOD", (I8, I16, I32, I64))]
        for case in grid(
            name,
            [
                *broadcasting(among=(-2.5, -0.75, 0.5, 2)),
                *typed(integers, among=NONZERO),
                (given([6, -6, 6, -6, 0, 7, -7]), given([3, 3, -3, -3, -3, -2, 2])),
                (given([2**31 - 1, -(2**31) + 1, 2**24 + 1], I32), given([2, 3, -1], I32)),
            ],
        )
    ),
    *grid(
        "POW",
        [*broadcasting(first={"within": POSITIVE}, within=(-2, 2)), (feed(9), fixed(3, F32)), (feed(9), fixed(2, F32))],
    ),
    *grid(
        "POW",
        [(feed(4, 5, of=I32, within=(-9, 9)), feed(5, of=I32, within=(0, 9))), (given([0, -2, 0]), given([0, 0.5, 2]))],
    ),
    *grid("ATAN2", [(feed(*IMAGE), feed(*IMAGE)), (feed(9, of=F64), feed(9, of=F64))]),
    *grid("ATAN2", [(given([0, 0, 0, 1, -1, 1, -1]), given([0, 1, -1, 0, 0, -1, -1]))]),
    *grid("SQUARED_DIFFERENCE", broadcasting() + typed([I32]) + requantizing([QI8], 5)),
    *(
        c
        for name in ("MAXIMUM", "MINIMUM")
        for c in grid(name, broadcasting() + typed([I8, U8, I16, I32, I64, *QUANTIZED]), steps=0)
    ),
    *grid("ADD_N", [(feed(*IMAGE),) * 3, (feed(2, 3), const(2, 3)), (feed(B, 3, of=I32),) * 4]),
    *(
        case
        for name in ("EQUAL", "NOT_EQUAL", "GREATER", "GREATER_EQUAL", "LESS", "LESS_EQUAL")
        for case in grid(
            name,
            [
                *broadcasting(to(BOOL), first=TIES, **TIES)[:3],
                *typed([I32, I64, QI8, QU8], to(BOOL)),
                (
                    feed(50, of=Quantized(I8, 0.5, 1), within=(-3, 3)),
                    feed(50, of=Quantized(I8, 0.25), within=(-6, 6)),
                    to(BOOL),
                ),
                (given([np.nan, 1, np.inf]), given([np.nan, np.nan, np.inf]), to(BOOL)),
            ],
        )
    ),
    *(c for name in ("EQUAL", "NOT_EQUAL") for c in grid(name, typed([BOOL], to(BOOL)))),
    *(c for name in ("EQUAL", "LESS", "GREATER_EQUAL") for c in grid(name, typed([I16], to(BOOL)))),
    *(
        c
        for name in ("LOGICAL_AND", "LOGICAL_OR")
        for c in grid(name, [*typed([BOOL]), (feed(9, of=BOOL), const(of=BOOL))])
    ),
    *grid("BITWISE_XOR", typed([I8, U8, I16, U16, I32, U32])),
    *grid("RIGHT_SHIFT", typed([I8, U8, I16, U16, I32, U32], within=(0, 4))),
    *grid("RIGHT_SHIFT", [(given([-(2**31), 2**31 - 1, -5, 5, -5], I32), given([31, 30, 40, 99, -1], I32))]),
    *grid(
        "SELECT",
        [
            (feed(*IMAGE, of=BOOL), feed(*IMAGE), feed(*IMAGE), to(F32)),
            (feed(3, of=BOOL), feed(3, 4, 5, 3), feed(3, 4, 5, 3), to(F32)),
            (feed(of=BOOL), feed(2, 3), const(2, 3), to(F32)),
            *((feed(4, of=BOOL), feed(4, 4, of=t), feed(4, 4, of=t), to(t)) for t in (BOOL, I16, I32, I64, QI8, QU8)),
        ],
        steps=0,
    ),
    *grid(
        "SELECT_V2",
        [
            (feed(B, H, W, 1, of=BOOL), feed(*IMAGE), const(3), to(F32)),
            (feed(3, of=BOOL), feed(3, 4, 5, 3), feed(3, 1, 1, 3), to(F32)),
            *(
                (feed(4, 1, of=BOOL), feed(3, of=t), const(of=t), to(t))
                for t in (BOOL, I8, I16, I32, I64, U32, QI8, QU8)
            ),
        ],
        steps=0,
    ),
]
