"""One conservative graph for OpenCV, tract, OpenVINO, TensorRT, Unity, ncnn and the web.

Each rule avoids something that one of them lacks or computes differently. `equivalents` says what a rule is.
"""

import operator
from dataclasses import replace

from lite2onnx.program import Program
from lite2onnx.targets import equivalents
from lite2onnx.targets.plain import PLAIN
from lite2onnx.targets.portable import arithmetic, arrays

_OPERATORS = """
    Abs Add And ArgMax ArgMin Atan AveragePool Cast Ceil Clip Concat Conv ConvTranspose Cos CumSum DepthToSpace Div Elu
    Equal Erf Exp Expand Flatten Floor Gather GatherElements Gemm GlobalAveragePool Greater GreaterOrEqual
    GRU HardSigmoid Identity LSTM LeakyRelu Less LessOrEqual Log LogSoftmax MatMul Max MaxPool Min Mod Mul Neg
    Not PRelu Pad Pow Range Reciprocal ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum Relu Reshape Resize
    Round ScatterElements Shape Sigmoid Sign Sin Slice Softmax SpaceToDepth Split Sqrt Squeeze Sub Tanh Tile TopK
    Transpose Unsqueeze Where
"""
_ELEMENTWISE = """
    Abs Atan Ceil Cos Elu Erf Exp Floor Greater GreaterOrEqual HardSigmoid LeakyRelu Less LessOrEqual Log Max Min Mul
    Neg Not Pow Reciprocal Relu Round Sigmoid Sign Sin Sqrt Sub Tanh Where
"""
_REDUCTIONS = "ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum"
_UNRELIABLE = "BITCAST BITWISE_XOR HASHTABLE_LOOKUP RIGHT_SHIFT STABLEHLO_AND STABLEHLO_SHIFT_LEFT"


def _in_floats(program: Program) -> Program:
    """As with `dequantize=True` and `io="float"`."""
    return replace(program, options=replace(program.options, dequantize=True)).with_real_edges()


PORTABLE = replace(
    PLAIN,
    name="portable",
    opset=13,
    prepare=_in_floats,
    integer_kernels=False,
    plain_inputs=True,
    unrolled_trips=256,
    lacks=frozenset({"DFT", "If", "RNN"}),
    any_cell=False,
    operators=frozenset(_OPERATORS.split()),
    unreliable=frozenset(_UNRELIABLE.split()),
    rules={
        **{name: arithmetic.without_vectors(name) for name in _ELEMENTWISE.split()},
        **{name: arrays.reduction(name) for name in _REDUCTIONS.split()},
        "Add": arithmetic.add,
        "And": arithmetic.logical(operator.mul),
        "AveragePool": arrays.average_pool,
        "Cast": arithmetic.cast,
        "Clip": arithmetic.clip,
        "Div": arithmetic.div,
        "Equal": arithmetic.equal,
        "Gather": arrays.gather,
        "GatherND": arrays.gather_nd,
        "Gemm": arrays.gemm,
        "GridSample": equivalents.grid_sample,  # it needs opset 16, which Unity does not take
        "HardSwish": equivalents.hard_swish,
        "LogSoftmax": arrays.log_softmax,
        "MaxPool": arrays.max_pool,
        "Mod": arithmetic.mod,
        "Or": arithmetic.logical(operator.add),
        "Pad": arrays.pad,
        "PRelu": arrays.prelu,
        "Reshape": equivalents.reshape_without_allowzero,
        "Slice": equivalents.slice_backwards,
    },
)
