"""Large integers, empty tensors and zero points: where ONNX's operator of the same name is not LiteRT's."""

import numpy as np

from tests.operators.dtypes import BOOL, F16, F32, I8, I16, I32, I64, QI8, QI16, QU8, U8, U32, rescaled, weighted
from tests.operators.grid import Open, const, feed, fixed, given, grid, param, to
from tests.support.tflite_writer import Quantized

LOWEST, HIGHEST = -(2**31), 2**31 - 1
TIMESTAMPS = {"of": I64, "within": (1_766_000_000_000, 1_769_000_000_000)}
AROUND_32_BITS = {"of": I64, "within": (-(2**32), 2**32)}
ANY_INT32 = {"of": I32, "within": (LOWEST, HIGHEST)}
SOME = Open(3, 0)
"""Runs with three elements and with none."""
ROWS = Open(21, 6)
WITH_NAN = [[1, np.nan, 2], [1, 0, np.nan]]
WEIGHTS, BIAS = weighted(QI8, I8, 3)
UNIT = {"padding": "SAME", "stride_h": 1, "stride_w": 1}


def each(names, operand_sets, **options):
    return [case for name in names.split() for case in grid(name, operand_sets, **options)]


def zero_scales(dtype):
    return Quantized(dtype, [0, 0])


def float_range(*numbers):
    return (*(param(number, F32) for number in numbers), to(F32))


LARGE_INTEGERS = [
    *each("MAXIMUM MINIMUM", [(feed(16, 16, **kind), feed(16, **kind)) for kind in (TIMESTAMPS, AROUND_32_BITS)]),
    *each("REDUCE_MAX REDUCE_MIN", [(feed(ROWS, 16, **TIMESTAMPS), fixed(axes)) for axes in ([0], [1], [0, 1])]),
    *each("SUM MEAN", [(feed(ROWS, 5, of=I64, within=(2**57, 2**58)), fixed([0]))], keep_dims=[False, True]),
    *each("SUM REDUCE_PROD", [(feed(ROWS, 5, **ANY_INT32), fixed(axes)) for axes in ([0], [1, 0])]),
    *grid("REDUCE_PROD", [(feed(4, 7, of=I64, within=(300, 500)), fixed([1]))]),
    *grid("POW", [(feed(9, of=I32), fixed(9))]),
    *grid("POW", [(feed(40, **ANY_INT32), feed(40, of=I32, within=(0, HIGHEST)))], judge="ours"),
    *each("SPACE_TO_DEPTH DEPTH_TO_SPACE", [(feed(2, Open(4, 2), 6, 8, of=I64, within=(2**60, 2**61)),)], block_size=2),
    *grid("SIGN", [(feed(64, **AROUND_32_BITS),)], judge="ours"),
    *grid("MAXIMUM", [(feed(64, of=U32, within=(0, 2**32 - 1)),) * 2], judge="ours"),
    *grid("STABLEHLO_MAXIMUM", [(feed(64, **TIMESTAMPS),) * 2], judge="ours"),
    *grid(
        "REDUCE_WINDOW",
        [(feed(4, 32, **TIMESTAMPS), fixed(0, I64), *(fixed(n, I64) for n in ([1, 16], [1, 4], [1, 1])))],
        reduce_function="MAXIMUM",
    ),
    *grid("UNSORTED_SEGMENT_MIN", [(feed(32, **TIMESTAMPS), feed(32, of=I32, within=(0, 2)), fixed(4))], judge="ours"),
]

# Several of LiteRT's own kernels die on these.
DIVISIONS = [
    case
    for dtype in (I8, I16, I32, I64)
    for low in [np.iinfo(dtype).min]
    for case in each(
        "DIV FLOOR_DIV FLOOR_MOD",
        [(given([low, low, low, -7, 7, 6, -low - 1], dtype), param([-1, 1, 3, 2, -2, -1, -1], dtype))],
        judge="ours",
    )
]

EMPTY = [
    *each(
        "MEAN SUM REDUCE_PROD REDUCE_MAX REDUCE_MIN",
        [(feed(2, size, of=dtype), fixed([1])) for dtype in (F32, I32, I64) for size in (0, SOME)],
    ),
    *each("MEAN REDUCE_MAX REDUCE_MIN", [(feed(2, size, of=QI8), fixed([1])) for size in (0, SOME)], keep_dims=True),
    *each("REDUCE_ANY REDUCE_ALL", [(feed(2, SOME, of=BOOL), fixed([1]))]),
    *grid("RESHAPE", [(feed(Open(1, 3), 4, 0), fixed(shape)) for shape in ([2, 0, -1], [-1, 0], [-1, 2])]),
    *grid("FULLY_CONNECTED", [(feed(2, 3, 0), const(4, 0), None)], keep_num_dims=[False, True]),
    *each("UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM", [(feed(SOME, 2), feed(SOME, of=I32, within=(0, 1)), fixed(3))]),
]

ZERO_POINTS = [
    *grid("SCATTER_ND", [(fixed([[1], [3], [1]]), feed(3, 2, of=t), fixed([5, 2])) for t in (QI8, QU8, BOOL)], steps=0),
    *grid("MATRIX_DIAG", [(feed(2, 3, of=t),) for t in (QI8, QU8)], steps=0),
    *grid("HASHTABLE_LOOKUP", [(given([4, 5], I32), fixed([1, 4]), const(2, 3, of=QU8), to(QU8, U8))], steps=0),
    *grid("LOG", [(feed(64, of=QI8), to(rescaled(QI8, 2)))]),
    *grid("LOG", [(feed(64, of=QI16), to(rescaled(QI16, 2)))], judge="ours"),
    *grid("DIV", [(given([0, 0, 5], QI16), given([0, 3, 0], QI16))], judge="ours"),
]

ZERO_SCALES = [
    *grid("FULLY_CONNECTED", [(feed(2, 4), const(3, 4, of=Quantized(I8, 0.0)), const(3))]),
    *grid("DEQUANTIZE", [(const(3, of=Quantized(I8, 0.0)), to(F32))]),
    *(
        case
        for x, bias in ((QI8, I32), (QI16, I64))
        for case in grid(
            "CONV_2D",
            [
                (
                    feed(1, 2, 2, 3, of=x),
                    const(2, 1, 1, 3, of=zero_scales(I8)),
                    const(2, of=zero_scales(bias)),
                )
            ],
            **UNIT,
        )
    ),
]

LONG_TABLES = [
    *each(
        "UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_MIN",
        [(feed(Open(900, 70), 4), feed(Open(900, 70), of=I32, within=(-1, ids)), param(400)) for ids in (2, 399)],
    ),
    *grid("BUCKETIZE", [(feed(50, of=I32, within=(-5, 60)), to(I32))], boundaries=tuple(np.arange(100) // 2 * 1.0)),
    *grid(
        "HASHTABLE_LOOKUP", [(feed(50, of=I32, within=(-3, 110)), fixed(range(0, 99, 2)), const(50, 2), to(F32, U8))]
    ),
]

OTHERS = [
    *grid("RANGE", [float_range(0, 0.3, 0.1), float_range(1, -0.2, -0.3), float_range(0, 900, 0.9)], tolerance=0),
    *grid("DEPTHWISE_CONV_2D", [(feed(1, 4, 4, Open(3, 2)), const(1, 3, 3, 6), const(6))], **UNIT, depth_multiplier=2),
    *each(
        "UNSORTED_SEGMENT_SUM UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX",
        [(feed(5, 2, of=F16), fixed([2, 0, 2, 1, 0]), fixed(4))],
        judge="ours",
    ),
    *grid("SEGMENT_SUM", [(feed(3, 2, of=F16), fixed([0, 0, 1]))], judge="ours"),
    *grid("SCATTER_ND", [(fixed([[1], [1]]), feed(2, of=F16), fixed([3]))], judge="ours"),
    *each("ARG_MAX ARG_MIN", [(given(WITH_NAN), fixed(1), to(I32))], output_type="INT32"),
    *grid("FULLY_CONNECTED", [(feed(2, 4, of=QI8), const(3, 4, of=WEIGHTS), feed(3, of=BIAS), to(rescaled(QI8, 3)))]),
    *grid("RANK", [(fixed([[1j]], "complex64"), to(I32))]),
]

CASES = [*LARGE_INTEGERS, *DIVISIONS, *EMPTY, *ZERO_POINTS, *ZERO_SCALES, *LONG_TABLES, *OTHERS]
