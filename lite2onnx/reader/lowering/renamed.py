"""TensorFlow's operators that are a built-in one under another name, with the same operands."""

import re
from collections.abc import Mapping
from typing import Any

from lite2onnx.errors import Malformed, UnsupportedError
from lite2onnx.reader.lowering.editor import LoweringEditor, lowers

_SPELLED_ALIKE = """
    Abs Add AddN Atan2 BroadcastArgs BroadcastTo Bitcast BitwiseXor Ceil ComplexAbs Cos Div Elu Exp ExpandDims Fill
    Floor FloorDiv FloorMod GatherNd Greater GreaterEqual Imag Less LessEqual Log LogSoftmax LogicalAnd LogicalNot
    LogicalOr MatrixDiag MatrixSetDiag Maximum Minimum Mul Neg Pad Pow Range Rank Real Relu Relu6 ReverseV2 RightShift
    Round Rsqrt ScatterNd Select SelectV2 Sign Sin Slice Sqrt Square SquaredDifference Sub Tanh Tile Transpose
    UnsortedSegmentMax UnsortedSegmentMin UnsortedSegmentProd UnsortedSegmentSum Where ZerosLike
"""


def _same(names: str, builtin: str, /, **options: tuple[str, Any]) -> None:
    """Each option of `builtin` is given as the attribute that holds it, and that attribute's default."""

    def lower(editor: LoweringEditor, /, *operands: int, **attributes: Any) -> list[int]:
        chosen = {name: attributes.pop(attribute, default) for name, (attribute, default) in options.items()}
        for name, value in attributes.items():
            raise UnsupportedError(f"with the option {name}={value!r:.40}")
        _check_types(chosen, {name: default for name, (_, default) in options.items()})
        return editor.last(builtin, *operands, **chosen)

    lowers(names)(lower)


def _check_types(chosen: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    for name, value in chosen.items():
        is_list = isinstance(value, tuple) and all(isinstance(entry, int) for entry in value)
        if type(value) is not type(defaults[name]) or (isinstance(value, tuple) and not is_list):
            raise Malformed(f"its option {name} is {value!r:.40}, which is of the wrong type")


def _by_result_type(names: str, builtin: str, option: str, position: int = 0) -> None:
    """The built-in operator repeats the type of its result at `position` in an option."""

    @lowers(names)
    def lower(editor: LoweringEditor, *operands: int) -> list[int]:
        return editor.last(builtin, *operands, **{option: editor.declared(position).type_name})


for _name in _SPELLED_ALIKE.split():
    _same(_name, re.sub(r"(?<=.)(?=[A-Z])", "_", _name).upper())

_same("AddV2", "ADD")
_same("RealDiv", "DIV")
_same("Rint", "ROUND")
_same("Sigmoid", "LOGISTIC")
_same("PadV2", "PADV2")
_same("SpaceToBatchND", "SPACE_TO_BATCH_ND")
_same("BatchToSpaceND", "BATCH_TO_SPACE_ND")
_same("ReadVariableOp", "READ_VARIABLE")
_same("Inv", "FlexReciprocal")
_same("TruncateMod", "FlexMod")
_same("DeepCopy PreventGradient Snapshot StopGradient", "FlexIdentity")

_KEEP_DIMS = {"keep_dims": ("keep_dims", False)}
_MASKS = {name: (name, 0) for name in ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")}

_same("Sum", "SUM", **_KEEP_DIMS)
_same("Mean", "MEAN", **_KEEP_DIMS)
for _name in ("All", "Any", "Max", "Min", "Prod"):
    _same(_name, f"REDUCE_{_name.upper()}", **_KEEP_DIMS)
_same("Cumsum", "CUMSUM", exclusive=("exclusive", False), reverse=("reverse", False))
_same("LeakyRelu", "LEAKY_RELU", alpha=("alpha", 0.2))
_same("MatMul", "BATCH_MATMUL", adj_x=("transpose_a", False), adj_y=("transpose_b", False))
_same("StridedSlice", "STRIDED_SLICE", **_MASKS)
_same("Squeeze", "SQUEEZE", squeeze_dims=("squeeze_dims", ()))
_same("Unpack", "UNPACK", num=("num", 0), axis=("axis", 0))
_same("Split", "SPLIT", num_splits=("num_split", 0))
_same("SplitV", "SPLIT_V", num_splits=("num_split", 0))
_same("OneHot", "ONE_HOT", axis=("axis", -1))
_same("ReverseSequence", "REVERSE_SEQUENCE", seq_dim=("seq_dim", 0), batch_dim=("batch_dim", 0))
_same("SparseToDense", "SPARSE_TO_DENSE", validate_indices=("validate_indices", True))
_same(
    "LRN", "LOCAL_RESPONSE_NORMALIZATION",
    radius=("depth_radius", 5), bias=("bias", 1.0), alpha=("alpha", 1.0), beta=("beta", 0.5),
)  # fmt: skip
_same(
    "FakeQuantWithMinMaxArgs", "FAKE_QUANT",
    min=("min", -6.0), max=("max", 6.0), num_bits=("num_bits", 8), narrow_range=("narrow_range", False),
)  # fmt: skip
_same(
    "AudioSpectrogram", "AudioSpectrogram",
    window_size=("window_size", 0), stride=("stride", 0), magnitude_squared=("magnitude_squared", False),
)  # fmt: skip

_by_result_type("ArgMax", "ARG_MAX", "output_type")
_by_result_type("ArgMin", "ARG_MIN", "output_type")
_by_result_type("Shape", "SHAPE", "out_type")
_by_result_type("Unique", "UNIQUE", "idx_out_type", position=1)
