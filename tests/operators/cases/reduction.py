from tests.operators.dtypes import BOOL, F32, F64, I8, I16, I32, I64, QI8, QU8, QUANTIZED, U8, rescaled
from tests.operators.grid import B, H, Open, W, feed, fixed, grid, param, to

IMAGE = (B, H, W, 3)
AXES = [[1, 2], [-1], [0, 2], [3, 1, -1], [0, 1, 2, 3]]
TIES = {"among": (-1, 0, 2)}


def reduction(name, types, within=None):
    axes = AXES if name in ("MEAN", "SUM", "REDUCE_MAX") else AXES[:2]
    yield from grid(name, [(feed(*IMAGE, within=within), param(each)) for each in axes], keep_dims=[False, True])
    yield from grid(name, [(feed(2, 3, 4), fixed(1)), (feed(2, 3), fixed([])), (feed(), fixed([]))])
    yield from grid(name, [(feed(B, 3, 4, of=t), fixed([0, 2] if name == "MEAN" else [1])) for t in types])


def requantizing(factor, types):
    return [(feed(B, H, W, 3, of=q), fixed([1, 2]), to(rescaled(q, factor, 4))) for q in types]


CASES = [
    *reduction("MEAN", (I32, I64, *QUANTIZED)),
    *reduction("SUM", (I32, I64)),
    *reduction("REDUCE_PROD", (I32, I64), within=(0.7, 1.3)),
    *reduction("REDUCE_MAX", (I32, I64, *QUANTIZED)),
    *reduction("REDUCE_MIN", (I32, I64, *QUANTIZED)),
    *grid("MEAN", requantizing(0.3, QUANTIZED), keep_dims=[False, True]),
    *grid("SUM", requantizing(12, QUANTIZED)),
    *grid("REDUCE_PROD", [(feed(9, 2, of=QI8), fixed([1]), to(rescaled(QI8, 4)))]),
    *(c for name in ("SUM", "REDUCE_PROD") for c in grid(name, [(feed(2, 0, 3), fixed([1]))])),
    *(
        case
        for name, among in [("REDUCE_ANY", (0, 0, 0, 1)), ("REDUCE_ALL", (0, 1, 1, 1))]
        for case in grid(
            name, [(feed(B, 3, 4, of=BOOL, among=among), param(a)) for a in ([1], [0, -1])], keep_dims=[False, True]
        )
    ),
    *(
        case
        for name in ("ARG_MAX", "ARG_MIN")
        for case in (
            *grid(name, [(feed(*IMAGE, **TIES), param(axis), to(I64)) for axis in (0, [1], -1)], output_type="INT64"),
            *grid(
                name, [(feed(6, 5, of=t), fixed(1), to(I32)) for t in (F32, I32, BOOL, QI8, QU8)], output_type="INT32"
            ),
            *grid(name, [(feed(6), fixed(0, I64), to(I32))], output_type="INT32"),
        )
    ),
    *grid("CUMSUM", [(feed(*IMAGE), param(axis)) for axis in (1, -1)], exclusive=[False, True], reverse=[False, True]),
    *grid("CUMSUM", [(feed(3, 4, of=t), fixed(0)) for t in (I32, I64)], exclusive=True),
    *grid(
        "TOPK_V2",
        [
            (feed(B, H, W, 6), param(2), to(F32, I32)),
            (feed(4, 9, **TIES), param(5), to(F32, I32)),
            (feed(5), fixed(5), to(F32, I32)),
            (feed(3, 5), fixed(2, I16), to(F32, I16)),
            *((feed(3, 30, of=t), fixed(7), to(t, I32)) for t in (I16, I32, I64, QI8, QU8)),
        ],
        steps=0,
    ),
    *(
        case
        for index in (I32, I64)
        for case in grid(
            "UNIQUE",
            [(feed(Open(12, 5), of=t, among=(7, 1, 4, 2, 9)), to(t, index)) for t in (F32, I8, U8, I16, I32, I64)],
            idx_out_type=index.upper(),
            open_results=True,
        )
    ),
    *grid(
        "BUCKETIZE",
        [
            (feed(*IMAGE, among=(-3, -1, 0, 0.5, 2, 7)), to(I32)),
            *((feed(20, of=t, within=(-3, 3)), to(I32)) for t in (F64, I32, I64)),
        ],
        boundaries=[(-1.0, 0.5, 0.5, 2.0), (0.0,)],
    ),
]
