"""Only a deliberate error calls a model malformed, and a composite may have a translator of its own."""

import dataclasses

import numpy as np
import pytest
from flatbuffers import flexbuffers

from lite2onnx import InvalidModelError, Reference, convert, register_operator
from lite2onnx.errors import InternalError
from lite2onnx.translate import registry
from lite2onnx_reference import registry as kernels
from tests.support.graphs import run_onnx
from tests.support.tflite_writer import Graph, write

X = np.array([[1, -2, 3]], np.float32)
UNIT = {"padding": "SAME", "stride_h": 1, "stride_w": 1}


def one(operator, *operands, **options):
    g = Graph()
    return write(g.output(g.op(operator, g.input(X.shape), *operands, **options)))


def in_composite(operator, name="test.composite", **attributes):
    main, body = Graph(), Graph()
    body.output(body.op(operator, body.input(X.shape)))
    packed = list(flexbuffers.Dumps(attributes))
    x = main.input(X.shape)
    y = main.op("STABLEHLO_COMPOSITE", x, name=name, decomposition_subgraph_index=1, composite_attributes=packed)
    return write(main.output(y), body)


@pytest.mark.parametrize(
    ("operator", "operands", "options", "cause"),
    [
        ("ADD", [], {}, "operand 1 is missing"),
        ("NEG", [X], {}, "too many operands"),
        ("GATHER", [X], {}, "operand 1 is FLOAT32, not an integer"),
        ("REAL", [], {}, "operand 0 is FLOAT32, not complex"),
        ("READ_VARIABLE", [], {}, "not a variable's handle"),
        ("CONV_2D", [X], UNIT, "operand 0 has rank 2, and needs at least 4"),
        ("FULLY_CONNECTED", [X, np.uint32([1])], {}, "operand 2 is UINT32, not float or a signed integer"),
        ("ARG_MAX", [[0, 1]], {}, r"operand 1 has the shape \[2\]"),
        ("BUCKETIZE", [], {"boundaries": [0, np.nan, 1]}, "not sorted"),
        ("SLICE", [np.uint64([0, 2**63]), [1, 1]], {}, "too large for a size or an index"),
        ("SLICE", [[0], [1]], {}, "has 1 entries, and needs 2"),
        ("TransformTensorBilinear", [X], {"op_version": 2, "output_height": "8"}, "output_height is '8'"),
    ],
)
def test_a_malformed_operator_is_refused_with_the_cause(operator, operands, options, cause):
    with pytest.raises(InvalidModelError, match=rf"operator 0 \({operator}\) is malformed: .*{cause}"):
        convert(one(operator, *operands, **options))


@pytest.mark.parametrize("bug", [AttributeError, KeyError, TypeError, ZeroDivisionError])
def test_a_bug_of_ours_is_not_blamed_on_the_model(monkeypatch, bug):
    def broken(*operands):
        raise bug("oops")

    for table in (registry._TRANSLATORS, kernels._BUILTIN):
        monkeypatch.setitem(table, "NEG", dataclasses.replace(table["NEG"], function=broken))
    for attempt in (convert, lambda data: Reference(data).run(X)):
        with pytest.raises(InternalError, match=r"\(NEG\).*a bug in lite2onnx") as caught:
            attempt(in_composite("NEG"))
        assert isinstance(caught.value.__cause__, bug)


def test_a_users_bug_reaches_the_user_as_it_is():
    register_operator("TestTypo", translator=lambda g, x: x.shpae, kernel=lambda x: {}["size"])
    with pytest.raises(AttributeError, match="shpae") as caught:
        convert(in_composite("TestTypo"))
    assert caught.value.__notes__ == ["in the translator of operator 0 (TestTypo)"]
    with pytest.raises(KeyError, match="size"):
        Reference(in_composite("TestTypo")).run(X)


def test_a_users_translator_refuses_an_operator_with_a_value_error():
    def translator(g, x):
        raise ValueError("it needs an image")

    register_operator("TestPicky", translator=translator, kernel=np.sin)
    with pytest.raises(InvalidModelError, match="is malformed: it needs an image"):
        convert(one("TestPicky"))


@pytest.mark.parametrize(
    ("attributes", "node"), [({"factor": -1}, "Mul"), ({"factor": 0}, "Neg"), ({"factor": -1, "other": 1}, "Neg")]
)
def test_a_composite_goes_to_the_translator_of_its_name_if_that_takes_it(attributes, node):
    @registry.translates_composite("test.scale")
    def scale(g, x, *, factor):
        return x * factor if factor else None

    model = convert(in_composite("NEG", "test.scale", **attributes))
    assert [each.op_type for each in model.graph.node] == [node]
    np.testing.assert_array_equal(*run_onnx(model, X), -X)
