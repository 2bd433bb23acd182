"""One conservative graph for OpenCV, tract, OpenVINO, TensorRT, Unity, ncnn and the web."""

from dataclasses import replace

import numpy as np

from lite2onnx.targets import equivalents
from lite2onnx.targets.plain import PLAIN
from lite2onnx.translate.builder import Builder
from lite2onnx.translate.graph import element_type
from lite2onnx.translate.value import Value

_INTEGER_TYPES = ("int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64")

_OPERATORS = """
    Abs Add And ArgMax ArgMin Atan AveragePool Cast Ceil Clip Concat Conv ConvTranspose Cos CumSum DepthToSpace Div Elu
    Equal Erf Exp Expand Flatten Floor Gather GatherElements GatherND Gemm GlobalAveragePool Greater GreaterOrEqual
    GridSample HardSigmoid Identity LSTM LeakyRelu Less LessOrEqual Log LogSoftmax MatMul Max MaxPool Min Mod Mul Neg
    Not PRelu Pad Pow Range Reciprocal ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Resize
    Round ScatterElements Shape Sigmoid Sign Sin Slice Softmax SpaceToDepth Split Sqrt Squeeze Sub Tanh Tile TopK
    Transpose Unsqueeze Where
"""


def _cast(g: Builder, x: Value, *, to: int) -> Value | None:
    """ONNX truncates a float on its way to an integer, and OpenCV 4 rounds it. So it is made whole first."""
    if x.dtype.kind == "f" and to in (element_type(np.dtype(name)) for name in _INTEGER_TYPES):
        whole = g.map("Floor", g.map("Relu", x)) - g.map("Floor", g.map("Relu", -x))
        return g.emit("Cast", whole, to=to)
    return equivalents.cast_to_bool(g, x, to=to)


PORTABLE = replace(
    PLAIN,
    name="portable",
    opset=13,
    is_float=True,
    plain_inputs=True,
    unrolled_trips=256,
    lacks=frozenset({"DFT", "If"}),
    any_cell=False,
    operators=frozenset(_OPERATORS.split()),
    rules={
        "Cast": _cast,
        "HardSwish": equivalents.hard_swish,
        "Or": equivalents.or_,
        "Reshape": equivalents.reshape_without_allowzero,
    },
)
