"""TensorFlow's operators that have translators and kernels of their own, but for those on images."""

import numpy as np

from tests.operators.cases.flex_renamed import each, pairs
from tests.operators.dtypes import BOOL, C64, C128, F16, F32, F64, I8, I32, I64, STRING, U8
from tests.operators.grid import B, Open, const, feed, fixed, flex, given, param, to

BOTH = [False, True]
WIDE = given([-30, -9.5, -1.5, -1e-4, 0, 1e-7, 0.3, 2, 11, 30])
UNIT = given([-0.999999, -0.97, -0.3, 0, 1e-6, 0.5, 0.9999])
SPECIAL = given([0, -np.inf, np.inf, np.nan, 3e38, -1])
WITH_ZEROS = given([0, 0, 2, -3, 0.5]), given([0, np.inf, 0, 2, 0.25])
SEQUENCE = feed(B, Open(5, 9), 3)
SPLITS = given([0, 2, 2, 5], I64)
SMALL_NUMBERS = {"of": I32, "within": (0, 6)}
NO_WEIGHTS = fixed(np.zeros(0), F32)


def transforms(suffix, shape, lengths):
    z = feed(B, *shape, of=C64)
    return [
        *each(f"FFT{suffix} IFFT{suffix}", [(z,), (feed(*map(int, shape), of=C128),)]),
        *flex(f"RFFT{suffix}", [(feed(B, *shape), param(each), to(C64)) for each in lengths]),
        *flex(f"IRFFT{suffix}", [(z, param(each), to(F32)) for each in lengths]),
    ]


def boxes(*shape):
    """Corners in any order."""
    return feed(*shape, 4, within=(-0.1, 1.1))


def suppression(*thresholds):
    return boxes(Open(12, 20)), feed(Open(12, 20), within=(0, 1)), param(6), *(param(x, F32) for x in thresholds)


TIED = (
    given([[0, 0, 1, 2], [0, 0, 1, 1], [0, 1, 1, 2]]),
    given([0.9, 0.8, 0.5]),
    fixed(3),
    fixed(0.5, F32),
    fixed(0.5, F32),
)


def einsum(equation, *shapes, of=F32):
    return flex("Einsum", [tuple(feed(*shape, of=of) for shape in shapes)], equation=equation)


def ragged(kinds, values, *partitions, shapes, default=None):
    default = default or fixed(-1, values.dtype)
    operand_sets = [(param(shape, I64), values, default, *partitions, to(values.dtype)) for shape in shapes]
    return flex("RaggedTensorToTensor", operand_sets, row_partition_types=kinds, open_results=True)


CASES = [
    *each("Asinh Atan Erf Erfc Selu Softplus Softsign Tan", [(WIDE,), (feed(B, 3, of=F64),)], tolerance=2e-6),
    *each("Erf Erfc Softplus", [(feed(9, of=F16),)]),
    *each("Cosh Expm1 Sinh Reciprocal", [(feed(B, 7),)]),
    *each("Acos Asin Atanh Erfinv Expm1 Log1p", [(UNIT,)]),
    *each("Expm1 Log1p", [(given([1e-7, -3e-9]),)], tolerance=1e-13),
    *each("Erfinv Log1p Softplus", [(given([-1, 1, np.inf, -np.inf]),)]),
    *each("Acosh Log1p", [(feed(9, within=(1, 50)),)]),
    *flex("Lgamma", [(feed(20, within=(-4, 9)),), (given([0, -2, 1e-5, np.inf, 1, 2]),)]),
    *flex("Reciprocal", [(feed(5, of=C64),)]),
    *each("IsFinite IsInf IsNan", [(SPECIAL, to(BOOL))]),
    *each("DivNoNan MulNoNan Xdivy Xlog1py Xlogy", [WITH_ZEROS, *pairs(F64, within=(0.1, 3))]),
    *each("Mod TruncateMod", [*pairs(I32, I64, among=(-3, -1, 7)), *pairs(F32, among=(-0.7, 1.3))]),
    *each(
        "BitwiseAnd BitwiseOr", [*pairs(I8, U8, I32), (given([-(2**62), 2**40 + 5], I64), given([2**62 + 3, -4], I64))]
    ),
    *flex("LeftShift", pairs(I8, I64, within=(0, 7))),
    *flex("Invert", [(feed(5, of=dtype),) for dtype in (I8, U8, I64)]),
    # Complex numbers.
    *flex("Complex", [(feed(B, 3), feed(3), to(C64)), (feed(2, of=F64), feed(2, of=F64), to(C128))]),
    *flex("Conj", [(feed(B, 3, of=C64),)]),
    *flex("Angle", [(feed(B, 9, of=C64), to(F32)), (given([0, 1, -1, 1j, -1j], C64), to(F32))]),
    *transforms("", [Open(8, 12)], [[8], [7], [2]]),
    *transforms("", [5], [[4], [5]]),
    *transforms("2D", [Open(4, 6), 6], [[4, 6], [3, 4]]),
    *transforms("3D", [3, 4, 4], [[2, 4, 4], [3, 3, 3]]),
    *flex("FFT", [(feed(2050, of=C64),)]),
    # Searches.
    *flex("NonMaxSuppressionV2", [(*suppression(0.2), to(I32))], open_results=True),
    *flex("NonMaxSuppressionV3", [(*suppression(0.2, 0.4), to(I32)), (*TIED, to(I32))], open_results=True),
    *flex(
        "NonMaxSuppressionV4", [(*suppression(0.1, 0.6), to(I32, I32))], pad_to_max_output_size=BOTH, open_results=True
    ),
    *flex(
        "NonMaxSuppressionV5",
        [(*suppression(0.2, 0.4, sigma), to(I32, F32, I32)) for sigma in (0, 0.3)]
        + [(*TIED, param(0, F32), to(I32, F32, I32))],
        pad_to_max_output_size=BOTH,
        open_results=True,
    ),
    *flex(
        "CombinedNonMaxSuppression",
        [
            (
                boxes(B, 9, q),
                feed(B, 9, 3, within=(0, 1)),
                param(each),
                param(total),
                fixed(0.2, F32),
                fixed(floor, F32),
                to(F32, F32, F32, I32),
            )
            for q, each, total, floor in ((1, 2, 10, 0.3), (3, 4, 5, 0.1), (1, 9, 40, 0.9))
        ],
        pad_per_class=BOTH,
        clip_boxes=BOTH,
    ),
    *flex(
        "CTCGreedyDecoder",
        [(feed(Open(9, 12), 3, 3), given([9, 0, 5], I32), to(I64, I64, I64, F32))],
        merge_repeated=BOTH,
        blank_index=[-1, 0],
        open_results=True,
    ),
    *each(
        "LowerBound UpperBound",
        [(given([[1, 2, 2, 5], [0, 0, 3, 9]]), feed(2, 5, among=(0, 2, 3, 10)), to(t)) for t in (I32, I64)],
    ),
    # Along axes.
    *einsum("bqhd,bkhd->bhqk", (B, 3, 2, 4), (B, Open(5, 2), 2, 4)),
    *einsum("...ij,...jk->...ik", (2, 1, 3, 4), (5, 4, 2)),
    *einsum("a...b,bcd->d...ac", (2, B, 3, 4), (4, 2, 3)),
    *einsum("ij,k->kj", (2, 3), (4,)),
    *einsum("i,i->", (4,), (4,), of=I32),
    *einsum(",ab->ba", (), (2, 3), of=F64),
    *einsum("ji,kj->ik", (3, 2), (4, 3), of=F64),
    *einsum("iij,jk->ik", (3, 3, 2), (2, 4)),
    *einsum("aba->b", (3, 2, 3)),
    *einsum("...ab->b...", (B, 3, 4)),
    *each("Cumprod CumulativeLogsumexp", [(SEQUENCE, param(-2)), (feed(1), fixed(0))], exclusive=BOTH, reverse=BOTH),
    *flex("Cumprod", [(feed(2, 6, of=I64), fixed(1))]),
    *flex("Roll", [(SEQUENCE, param([2, -13, 1]), fixed([1, 2, -2])), (feed(4, of=C64), fixed(1), param(0))]),
    *flex(
        "MatrixBandPart",
        [(SEQUENCE, param(low, I64), fixed(high, I64)) for low, high in ((-1, 0), (1, -1), (0, 0), (2, 1))],
    ),
    *flex("MatrixBandPart", [(feed(3, 3, of=dtype), fixed(-1), fixed(0)) for dtype in (BOOL, C64)]),
    *flex("MatrixDiagPart", [(SEQUENCE,)]),
    # Scatters, counts and ragged tensors.
    *each(
        "TensorScatterUpdate TensorScatterAdd TensorScatterSub TensorScatterMax TensorScatterMin",
        [
            (feed(4, B), param([[3], [0], [3]]), feed(3, B)),
            (feed(3, 2, of=I64), fixed([[[2, 1]], [[0, 1]]], I64), feed(2, 1, of=I64)),
            (feed(3, 2), fixed(np.zeros((0, 1))), const(0, 2)),
        ],
    ),
    *flex(
        "Bincount", [(feed(B, 5, **SMALL_NUMBERS), param(5), weights, to(F32)) for weights in (NO_WEIGHTS, feed(B, 5))]
    ),
    *flex(
        "DenseBincount",
        [(feed(*shape, **SMALL_NUMBERS), param(5), NO_WEIGHTS, to(F32)) for shape in ((9,), (B, 6))],
        binary_output=BOTH,
    ),
    *flex("DenseBincount", [(feed(2, 6, of=I64, within=(0, 6)), fixed(5, I64), feed(2, 6, of=I32), to(I32))]),
    *flex("RaggedBincount", [(SPLITS, feed(5, **SMALL_NUMBERS), fixed(5), NO_WEIGHTS, to(F32))], binary_output=BOTH),
    *flex("RaggedBincount", [(SPLITS, feed(5, **SMALL_NUMBERS), fixed(5), feed(5), to(F32))]),
    *flex(
        "SparseBincount",
        [
            (fixed(indices, I64), feed(3, **SMALL_NUMBERS), param(shape, I64), fixed(5), NO_WEIGHTS, to(F32))
            for indices, shape in (([[0, 1], [2, 0], [2, 3]], [3, 4]), ([[0], [2], [3]], [4]))
        ],
        binary_output=BOTH,
    ),
    *flex(
        "RaggedRange",
        [
            (given([2, 5, 9], I32), given([7, 5, 2], I32), fixed([2, 1, -3]), to(I64, I32)),
            (fixed(0.5, F32), given([2.1, -1, 1]), fixed(0.5, F32), to(I32, F32)),
        ],
        open_results=True,
    ),
    *ragged(("ROW_SPLITS",), feed(5), SPLITS, shapes=[-1, [2, 4], [5, -1], [-1, 1]]),
    *ragged(("ROW_SPLITS",), feed(5, 2), SPLITS, shapes=[[-1, 4, 2]], default=fixed([7, 8], F32)),
    *ragged(("ROW_SPLITS",), feed(5, of=STRING, among=("a", "bc")), SPLITS, shapes=[-1], default=fixed("", STRING)),
    *ragged(("ROW_SPLITS",) * 2, feed(6, of=I32), SPLITS, given([0, 1, 3, 3, 4, 6], I64), shapes=[-1, [4, 2, 3]]),
    *ragged(("FIRST_DIM_SIZE", "VALUE_ROWIDS"), feed(4), given(4, I64), given([0, 0, 2, 2], I64), shapes=[-1, [3, 1]]),
    *ragged(
        ("FIRST_DIM_SIZE", "VALUE_ROWIDS", "VALUE_ROWIDS"),
        feed(4),
        given(2, I32),
        given([0, 1, 1], I32),
        given([0, 0, 2, 2], I32),
        shapes=[-1],
    ),
]
