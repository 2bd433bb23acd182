"""TensorFlow's operators that the reader says in built-in ones, but for those on images."""

import numpy as np

from tests.operators.dtypes import BOOL, C64, C128, F16, F32, F64, I8, I32, I64, STRING, U8
from tests.operators.grid import B, Open, const, feed, fixed, flex, given, param, to

X = feed(B, 3)
POSITIVE = feed(2, 3, within=(0.2, 3))
FLAGS = feed(2, 3, of=BOOL)
MATRICES = feed(B, 3, 4)
WORDS = feed(2, 3, of=STRING, among=("a", "", "naïve"))
PAGES = feed(Open(2, 3), 3, 4, of=STRING, among=tuple("abcdefghij"))
Z = feed(2, 3, of=C64)
IDS = fixed([0, 0, 2, 2, 2])


def each(names, operand_sets, **attributes):
    return [case for name in names.split() for case in flex(name, operand_sets, **attributes)]


def pairs(*dtypes, results=(), **keywords):
    return [(feed(2, 3, of=dtype), feed(3, of=dtype, **keywords), *results) for dtype in dtypes]


def sliced(begin, end, strides, **masks):
    x = feed(B, 4, 5)
    operands = [(x, fixed(begin), fixed(end), fixed(strides))]
    return [
        *flex("StridedSlice", operands, **masks),
        *flex("TensorStridedSliceUpdate", [(*operands[0], feed())], **masks),
    ]


CASES = [
    *each(
        "Abs Ceil Cos Elu Floor Relu Relu6 Rint Round Sigmoid Sign Sin Softmax LogSoftmax Tanh",
        [(X,), (feed(4, of=F64),)],
    ),
    *each("Exp Neg Square OnesLike ZerosLike", [(X,), (feed(4, of=F16),), (Z,)]),
    *each("Log Sqrt Inv", [(POSITIVE,), (Z,), (feed(5, of=C128),)]),
    *each("Rsqrt", [(POSITIVE,)]),
    *each("LeakyRelu", [(X,), (feed(4, of=F64),)]),
    *each("LeakyRelu", [(X,)], alpha=0.05),
    *each("Add AddV2 Mul Sub", pairs(F64, I64, C64)),
    *each("Div RealDiv", pairs(F64, C64, within=(1, 3))),
    *each("Div FloorDiv FloorMod TruncateDiv", pairs(I32, I64, among=(-3, 2, 7))),
    *each("FloorDiv FloorMod TruncateDiv", pairs(F32, among=(-0.7, 1.3))),
    *each("Atan2 Maximum Minimum SquaredDifference", pairs(F32, F64)),
    *each("Pow", [(POSITIVE, feed(3))]),
    *each("AddN", [(X, X, X), (Z, Z)]),
    *each("BitwiseXor RightShift", pairs(I8, I64, within=(0, 6))),
    *each("Greater GreaterEqual Less LessEqual", pairs(F64, I8, results=[to(BOOL)])),
    *each("Equal NotEqual", [(WORDS, fixed(["", "a", "b"], STRING), to(BOOL)), (Z, Z, to(BOOL))]),
    *each("Equal", pairs(I64, results=[to(BOOL)]), incompatible_shape_error=False),
    *each("ApproximateEqual", [(X, X, to(BOOL))], tolerance_=1.5),
    *each("LogicalAnd LogicalOr", [(FLAGS, FLAGS)]),
    *each("LogicalNot", [(FLAGS,)]),
    *each("Select", [(feed(2, of=BOOL), feed(2, 3), feed(2, 3), to(F32))]),
    *each("SelectV2", [(feed(3, of=BOOL), x, x, to(x.dtype)) for x in (Z, WORDS)]),
    *each("ClipByValue", [(X, fixed(-1, F32), fixed(0.5, F32))]),
    *each("Cast", [(X, to(dtype)) for dtype in (F64, I64, BOOL, C128)] + [(Z, to(C128))], Truncate=False),
    *each("Bitcast", [(feed(3, of=I32), to(U8))]),
    *each("Real Imag ComplexAbs", [(Z, to(F32))]),
    *each("Bucketize", [(X, to(I32))], boundaries=(-1.0, 0.5, 2.0)),
    *each("FakeQuantWithMinMaxArgs", [(X,)], min=-2.0, max=1.5, num_bits=4, narrow_range=[False, True]),
    *each("Identity DeepCopy PreventGradient Snapshot StopGradient", [(X,), (Z,)]),
    *each("CheckNumerics CheckNumericsV2", [(X,)], message="x"),
    *each("IdentityN", [(X, WORDS, to(F32, STRING))]),
    # Along axes.
    *each("Sum Mean", [(MATRICES, param([0, -1])), (Z, fixed(1))], keep_dims=[False, True]),
    *each("Max Min Prod", [(MATRICES, fixed([1], I64))], keep_dims=[False, True]),
    *each("All Any", [(FLAGS, fixed(0))]),
    *each("ArgMax ArgMin", [(MATRICES, fixed(-2), to(dtype)) for dtype in (I32, I64)]),
    *each("Cumsum", [(MATRICES, fixed(1))], exclusive=[False, True], reverse=[False, True]),
    *each("LRN", [(feed(1, 2, 2, 7),)], depth_radius=2, bias=1.5, alpha=0.3, beta=0.75),
    *each("LRN", [(feed(1, 2, 2, 7),)]),
    *each("TopKV2", [(MATRICES, param(2), to(F32, I32))], sorted=True),
    *each("Unique", [(feed(9, of=I32, within=(0, 4)), to(I32, I64))], open_results=True),
    *each(
        "MatMul",
        [(feed(3, 3, of=t), const(3, 3, of=t)) for t in (F32, C64)],
        transpose_a=[False, True],
        transpose_b=[False, True],
    ),
    *each("MatMul", [(feed(2, 3, of=t), feed(3, 4, of=t)) for t in (F64, I32)]),
    *each(
        "BatchMatMulV2",
        [(feed(2, 3, 3, of=t), feed(3, 3, of=t)) for t in (F32, F64, C64)],
        adj_x=[False, True],
        adj_y=[False, True],
    ),
    *each("BatchMatMul", [(MATRICES, MATRICES)], adj_y=True),
    *each("BatchMatMulV3", [(feed(2, 3, of=I8), feed(3, 2, of=I8), to(I32))]),
    *each("AudioSpectrogram", [(feed(40, 2),)], window_size=12, stride=5, magnitude_squared=[False, True]),
    # Shapes and indices.
    *each("Shape Size", [(MATRICES, to(I32)), (WORDS, to(I64))]),
    *each("ShapeN", [(MATRICES, X, to(I64, I64))]),
    *each("Rank", [(MATRICES, to(I32))]),
    *each("Reshape", [(MATRICES, param([-1, 6], I64)), (WORDS, fixed([6]))]),
    *each("Squeeze", [(feed(1, 3, 1),)], squeeze_dims=[(), (-1,)]),
    *each("ExpandDims", [(X, fixed(-1)), (WORDS, fixed(0))]),
    *each(
        "Transpose ConjugateTranspose", [(Z, fixed([1, 0])), (feed(2, 1, 2, 3, 1, 2, 2), fixed([6, 0, 3, 1, 5, 2, 4]))]
    ),
    *each("ConcatV2", [(x, x, fixed(-1)) for x in (X, Z, WORDS)]),
    *each("Concat", [(fixed(0), X, X)]),
    *each("Pack", [(X, X), (WORDS, WORDS)], axis=[0, -1]),
    *each("Unpack", [(X, to(F32, F32, F32))], num=3, axis=1),
    *each("Split", [(fixed(2), MATRICES, to(F32, F32))], num_split=2),
    *each("SplitV", [(MATRICES, fixed([1, -1], I64), fixed(1), to(F32, F32))], num_split=2),
    *each("Slice", [(MATRICES, fixed([0, 1, 1]), fixed([-1, 2, -1]))]),
    *sliced([0, 3, 1], [0, 0, 4], [1, -2, 2], begin_mask=1, end_mask=3),
    *sliced([0, 0, -1], [0, 0, 0], [1, 1, 1], new_axis_mask=1, ellipsis_mask=2, shrink_axis_mask=4),
    *each("StridedSlice", [(x, fixed([1]), fixed([2]), fixed([1])) for x in (FLAGS, WORDS)], shrink_axis_mask=[0, 1]),
    *each("Pad", [(x, fixed([[1, 0], [0, 2]])) for x in (X, Z)]),
    *each("PadV2", [(X, fixed([[1, 0], [0, 2]]), feed())]),
    *each("MirrorPad", [(X, fixed([[0, 0], [2, 1]]))], mode=["REFLECT", "SYMMETRIC"]),
    *each("Tile", [(x, fixed([2, 1])) for x in (X, WORDS)]),
    *each("BroadcastTo", [(feed(3), param([2, 3]))]),
    *each("BroadcastArgs", [(given([2, 1], I32), fixed([3]))]),
    *each("Fill", [(fixed([2, 3]), feed(of=F64))]),
    *each("Range", [(given(1, I64), fixed(9, I64), fixed(3, I64))], open_results=True),
    *each("ReverseV2", [(MATRICES, fixed([0, 2]))]),
    *each("ReverseSequence", [(feed(4, 2), fixed([3, 1], I64))], seq_dim=0, batch_dim=1),
    *each("SpaceToBatchND", [(feed(1, 4, 3, 2), fixed([2, 2]), fixed([[0, 0], [1, 0]]))]),
    *each("BatchToSpaceND", [(feed(4, 2, 2, 1), fixed([2, 2]), fixed([[0, 0], [1, 0]]))]),
    *each("SpaceToBatch BatchToSpace", [(feed(4, 2, 3, 1), fixed([[0, 0], [1, 0]]))], block_size=2),
    *each("Gather", [(const(4, 2), feed(3, of=I32, within=(0, 3)), to(F32))], validate_indices=True),
    *each("GatherV2", [(x, feed(2, 4, of=I64, within=(0, 2)), fixed(1)) for x in (Z, WORDS)], batch_dims=[0, 1]),
    *each("GatherNd", [(WORDS, fixed([[1, 2], [0, 0]]))], bad_indices_policy=""),
    # Strings, in whole rows.
    *each(
        "GatherV2",
        [(PAGES, feed(*shape, of=I32, within=(0, 1)), fixed(axis)) for shape in ((), (3,), (2, 2)) for axis in (0, 1)],
    ),
    *each("GatherNd", [(PAGES, fixed([[1], [0]])), (PAGES, fixed([[1, 2]]))]),
    *each("Unpack", [(PAGES, to(STRING, STRING, STRING))], num=3, axis=1),
    *each("Split", [(fixed(2), PAGES, to(STRING, STRING))], num_split=2),
    *each("Slice", [(PAGES, fixed([0, 1, 1]), fixed([-1, 2, -1]))]),
    *each("StridedSlice", [(PAGES, fixed([0, 2]), fixed([2, 0]), fixed([1, -1]))], shrink_axis_mask=[0, 1]),
    *each("Transpose", [(PAGES, fixed(order)) for order in ([1, 0, 2], [2, 0, 1])]),
    *each("ReverseV2", [(PAGES, fixed([axis])) for axis in (0, 1)]),
    *each("Tile", [(PAGES, fixed([2, 2, 1]))]),
    *each("BroadcastTo", [(WORDS, param([2, 2, 3]))]),
    *each("Roll", [(PAGES, fixed(1), fixed(1))]),
    *each("ScatterNd", [(fixed([[2], [0], [2]]), feed(3, 2), fixed([4, 2]))]),
    *each("SparseToDense", [(fixed([[0, 1], [1, 0]]), fixed([2, 2]), feed(2), feed())], validate_indices=False),
    *each(
        "OneHot", [(feed(B, of=I64, within=(-1, 3)), fixed(3), fixed(2, F32), fixed(-1, F32), to(F32))], axis=[-1, 0]
    ),
    *each("Where", [(FLAGS, to(I64))], open_results=True),
    *each("InvertPermutation", [(given([2, 0, 3, 1], dtype),) for dtype in (I32, I64)]),
    *each("MatrixDiag", [(X,)]),
    *each("MatrixSetDiag", [(MATRICES, X)]),
    *each("MatrixDiagV2 MatrixDiagV3", [(X, fixed(0), fixed(-1), fixed(-1), feed())]),
    *each("MatrixSetDiagV2 MatrixSetDiagV3", [(MATRICES, X, fixed(0))]),
    *each("MatrixDiagPartV2 MatrixDiagPartV3", [(MATRICES, fixed(k), fixed(0, F32)) for k in (0, 2, -1, [1, 1])]),
    *each(
        "SegmentSum SegmentProd SegmentMean SegmentMax SegmentMin", [(feed(5, Open(2, 3)), IDS), (feed(5, of=I32), IDS)]
    ),
    *each("SparseSegmentSum SparseSegmentMean SparseSegmentSqrtN", [(feed(3, 2), fixed([1, 2, 0, 1, 1]), IDS)]),
    *each(
        "UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum",
        [(feed(4, 2), fixed(np.int64([2, -1, 0, 2]), I64), fixed(3))],
    ),
]
