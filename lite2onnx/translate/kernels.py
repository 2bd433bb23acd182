"""Which dtypes ONNX Runtime's CPU provider has kernels for, as of 1.24."""

from collections.abc import Mapping

import numpy as np

from lite2onnx.model import DType

_COMMON = "float32 float64 int32 int64"
ORT_CPU_TYPES = {
    op_type: frozenset(map(np.dtype, dtypes.split()))
    for op_types, dtypes in {
        "Add Sub Mul Neg Max Min Pow MatMul CumSum TopK Range ReduceSum ReduceProd": _COMMON,
        "Less LessOrEqual Greater GreaterOrEqual": _COMMON,
        "Div": f"{_COMMON} uint64",
        "Equal": f"{_COMMON} bool",
        "Where": f"{_COMMON} uint8",
        "Clip ReduceMax ReduceMin ArgMax ArgMin": f"{_COMMON} int8 uint8",
        "Pad": f"{_COMMON} bool int8 uint8",
        "NonZero": "float32 int32 int64 uint8 bool",
        "Unique": "float32 float64 int8 int64",
        "MaxPool": "float32 int8 uint8",
        "Relu": "float32 float64 int32",
        "DepthToSpace": "float32 float64 uint8",
        "SpaceToDepth": "float32 float64",
        "Acos Acosh Asin Asinh Atan Atanh Cos Cosh Erf Resize Sinh": "float32",
        "AveragePool Conv ConvTranspose Elu GlobalAveragePool LeakyRelu": "float16 float32",
    }.items()
    for op_type in op_types.split()
}
_IN_FLOAT16 = ("Add", "Clip", "DepthToSpace", "MatMul", "Max", "MaxPool", "Min", "Mul", "Pad", "Relu", "Resize", "Sub")
_WIDER = tuple(map(np.dtype, ("int32", "int64", "float32", "float64")))

# Inputs after the first that are indices or sizes, not data; for the rest, every input is data.
_FIRST_INPUT_ONLY = frozenset({"CumSum", "ReduceSum", "Resize", "TopK"})
KEEP_THEIR_RESULT_TYPE = frozenset(
    {"ArgMax", "ArgMin", "Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "NonZero"}
)
ORDERING = frozenset({"ArgMax", "ArgMin", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "TopK"})
"""`arrays.maximum` and `integers.reduce` spell the other extremes of 64 bits with these."""


def data_inputs(op_type: str, count: int) -> list[int]:
    """The positions of the inputs that share the operator's data type."""
    if op_type in _FIRST_INPUT_ONLY:
        return [0]
    return [position for position in range(count) if (op_type, position) not in (("Where", 0), ("Pad", 1))]


def working_dtype(dtype: DType, available: frozenset[DType] | None) -> DType:
    """`dtype`, or the narrowest that holds it among those that have a kernel."""
    if available is None or dtype in available or dtype.kind == "O":
        return dtype
    candidates = [wider for wider in _WIDER if wider in available]
    if dtype == np.uint64 and _WIDER[1] in available:
        return _WIDER[1]
    return next((wider for wider in candidates if np.can_cast(dtype, wider)), candidates[-1])


def with_float16(types: Mapping[str, frozenset[DType]]) -> dict[str, frozenset[DType]]:
    """GPUs have these kernels, and the CPU provider casts around them by itself."""
    half = {np.dtype(np.float16)}
    return {name: available | half if name in _IN_FLOAT16 else available for name, available in types.items()}
