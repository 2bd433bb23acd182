"""What TensorRT and Unity take, by their documentation. Neither has run our files.

The sources are docs/operators.md of onnx-tensorrt 10.1, and supported-operators.md of Unity's Sentis 2.4. Only
operators that a conversion might use are listed.
"""

from dataclasses import dataclass

import onnx
from onnx import TensorProto

FLOATS = frozenset({TensorProto.FLOAT, TensorProto.FLOAT16})
NUMBERS = FLOATS | {TensorProto.INT32, TensorProto.INT64}
BOOL = frozenset({TensorProto.BOOL})
ANY = NUMBERS | BOOL


def operators(types, names):
    return dict.fromkeys(names.split(), types)


@dataclass(frozen=True)
class Documented:
    opsets: range
    types: dict
    """For each operator, the types of the data that it works on."""
    refused: dict
    """For some operators, attributes that must be left out or have this value."""


_FLOAT_IN_BOTH = """
    Atan AveragePool Ceil Conv ConvTranspose Cos Einsum Elu Erf Exp Floor Gemm GlobalAveragePool GlobalMaxPool
    GridSample HardSigmoid HardSwish InstanceNormalization IsInf IsNaN LRN LSTM LayerNormalization LeakyRelu Log
    LogSoftmax MatMul MaxPool NonMaxSuppression PRelu Reciprocal Resize Round Sigmoid Sin Softmax Softplus Sqrt Tan Tanh
"""
_NUMBERS_IN_BOTH = """
    Abs Add ArgMax ArgMin DepthToSpace Div Equal Greater GreaterOrEqual Less LessOrEqual Max Min Mod Mul Neg Pad Range
    ReduceL1 ReduceMax ReduceMin ReduceProd ReduceSum ReduceSumSquare ScatterElements ScatterND Sign SpaceToDepth Sub
    Sum TopK
"""
_ANY_IN_BOTH = """
    Concat Constant ConstantOfShape Expand Flatten Gather GatherElements GatherND Identity OneHot Reshape Shape Size
    Slice Split Squeeze Tile Transpose Trilu Unsqueeze Where
"""
_IN_BOTH = (
    operators(FLOATS, _FLOAT_IN_BOTH)
    | operators(NUMBERS, _NUMBERS_IN_BOTH)
    | operators(ANY, _ANY_IN_BOTH)
    | operators(BOOL, "And Not Or Xor")
    | operators(ANY | {TensorProto.UINT8}, "Cast")
)

TENSORRT = Documented(
    opsets=range(9, 21),
    types=_IN_BOTH
    | operators(FLOATS, "Clip CumSum GRU NonZero Pow RNN")
    | operators(NUMBERS, "ReduceL2 ReduceMean Relu")
    | operators(ANY, "If Loop ReverseSequence"),
    refused={
        "AveragePool": {"dilations": 1},
        "LSTM": {"input_forget": 0, "layout": 0},
        "MaxPool": {"dilations": 1},
        "ScatterND": {"reduction": b"none"},
        "TopK": {"sorted": 1},
    },
)

UNITY = Documented(
    opsets=range(7, 16),
    types=_IN_BOTH
    | operators(FLOATS, "ReduceL2 ReduceMean Relu")
    | operators(NUMBERS, "Clip CumSum Pow")
    | operators(ANY, "Compress Equal NonZero"),
    refused={
        "AveragePool": {"ceil_mode": 0, "count_include_pad": 0},
        "ConvTranspose": {"output_shape": None},
        "MaxPool": {"ceil_mode": 0, "dilations": 1, "storage_order": 0},
        "Resize": {"exclude_outside": 0},
    },
)


def objections(model, documented):
    """Everything in `model` that the documentation rules out."""
    graph = onnx.shape_inference.infer_shapes(model, strict_mode=True).graph
    types = {value.name: value.type.tensor_type.elem_type for value in (*graph.input, *graph.value_info, *graph.output)}
    types |= {tensor.name: tensor.data_type for tensor in graph.initializer}
    found = {f"opset {opset.version}" for opset in model.opset_import if opset.version not in documented.opsets}
    for node in graph.node:
        if node.op_type not in documented.types:
            found.add(node.op_type)
            continue
        data = node.input[1:] if node.op_type == "Where" else node.input[:1]
        for name in (*data, *node.output[:1]) if node.op_type in ("Cast", "Constant") else data:
            if types[name] not in documented.types[node.op_type]:
                found.add(f"{node.op_type} of {TensorProto.DataType.Name(types[name])}")
        for attribute in node.attribute:
            value = onnx.helper.get_attribute_value(attribute)
            usual = documented.refused.get(node.op_type, {}).get(attribute.name, value)
            if value != usual and not (isinstance(value, list) and set(value) == {usual}):
                found.add(f"{node.op_type} with {attribute.name}")
        if node.op_type == "MaxPool" and len(node.output) > 1:
            found.add("MaxPool with indices")
    return found
