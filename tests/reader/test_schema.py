"""The `tflite` package's schema is older than LiteRT's. All that is newer is decoded or refused, never misread."""

import inspect
import re

import numpy as np
import pytest
import tflite
from ai_edge_litert import schema_py_generated as litert

from lite2onnx import Reference, UnsupportedError, convert
from lite2onnx.reader import read_model
from lite2onnx.reader.options import OPERATORS, TYPES
from lite2onnx.reader.tables import enum_names
from tests.reader.specimens import dense_object, floats
from tests.support.tflite_writer import Graph, Quantized, model_object, pack

NEWER = {
    "BlockwiseQuantization": {"Scales", "ZeroPoints", "BlockSize", "BlockShape"},
    "BuiltinOperator": {"STABLEHLO_CASE"},
    "BuiltinOptions2": {"StablehloCaseOptions"},
    "ExternalBuffer": {"Id", "Group", "Offset", "Length", "Packing"},
    "ExternalBufferGroup": {"Name"},
    "FullyConnectedOptions": {"QuantSpec"},
    "Model": {"ExternalBufferGroups", "ExternalBuffers"},
    "MultiAxisQuantization": {"Scales", "ZeroPoints", "BlockSize", "QuantizedDimensions"},
    "OperatorCode": {"BuiltinCode"},  # the same field, behind a getter that was edited by hand
    "QuantizationDetails": {"BlockwiseQuantization", "MultiAxisQuantization"},
    "StablehloCaseOptions": {"BranchSubgraphIndices"},
    "Tensor": {"ExternalBuffer"},
    "TensorType": {"INT2", "UINT4", "FLOAT8_E4M3FN", "FLOAT8_E5M2"},
}
"""Each has a test below, or in test_forms.py."""


def members(generated):
    """An enum's values, or each field's slot, type and default."""
    if not hasattr(generated, "Init"):
        return {name: value for value, name in enum_names(generated).items()}
    fields = {}
    for name, getter in vars(generated).items():
        source = inspect.getsource(getter) if inspect.isfunction(getter) else ""
        if slot := re.search(r"Offset\((\d+)\)", source):
            fields.setdefault(slot[1], (name, (slot[1], re.findall(r"\w+Flags", source), source.split()[-1])))
    return dict(fields.values())


def test_the_differences_are_the_known_ones():
    found = {}
    for name, theirs in vars(litert).items():
        if inspect.isclass(theirs) and not hasattr(theirs, "Pack"):
            ours = members(getattr(tflite, name)) if hasattr(tflite, name) else {}
            if differing := {member for member, form in members(theirs).items() if ours.get(member) != form}:
                found[name] = differing
    assert found == NEWER


def test_operators_and_types_have_their_names():
    assert (enum_names(litert.BuiltinOperator), enum_names(litert.TensorType)) == (OPERATORS, TYPES)


def blockwise():
    g, weights = Graph(), np.arange(-8, 8).reshape(2, 8)
    constant = g.constant(weights, Quantized("int4", [[0.5, 2], [1, 0.25]], block_size=4))
    return model_object(g.output(g.op("FULLY_CONNECTED", g.input((1, 8)), constant, None)))


def test_blockwise_scales_and_zero_points_are_decoded():
    g, model = Graph(), blockwise()
    zero_points = model_object(g.output(g.constant(np.int8([[1, 2], [3, 4]]))))
    tensors = model.subgraphs[0].tensors
    tensors[0].quantization.details.zeroPoints = len(tensors)
    tensors.append(zero_points.subgraphs[0].tensors[0])
    tensors[-1].buffer = len(model.buffers)
    model.buffers.append(zero_points.buffers[1])
    found = read_model(pack(model)).subgraphs[0].tensors[0].quantization
    assert (found.scale.tolist(), found.zero_point.tolist()) == ([[0.5, 2], [1, 0.25]], [[1, 2], [3, 4]])


def quant_spec(model, graph):
    graph.operators[0].builtinOptions.quantSpec = [1, 2, 3]


def newer_options(model, graph):
    graph.operators[0].builtinOptionsType = 250


def newer_operator(model, graph):
    model.operatorCodes[0].builtinCode = 300


def newer_format(model, graph):
    model.version = 4


def assert_refused(model, message):
    for consumer in (convert, Reference):
        with pytest.raises(UnsupportedError, match=message):
            consumer(pack(model))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (quant_spec, "quant_spec"),
        (newer_options, "newer_schema"),
        (newer_operator, "BUILTIN_300"),
        (newer_format, "version 4"),
    ],
)
def test_newer_features_are_refused_by_name(change, message):
    model = blockwise()
    change(model, model.subgraphs[0])
    assert_refused(model, message)


@pytest.mark.parametrize(("number", "name"), [(21, "FLOAT8_E4M3FN"), (22, "FLOAT8_E5M2"), (99, "number 99")])
def test_types_that_numpy_lacks_are_refused_by_name(number, name):
    model = dense_object(floats(2, 8))
    next(tensor for tensor in model.subgraphs[0].tensors if tensor.buffer).type = number
    assert_refused(model, name)
