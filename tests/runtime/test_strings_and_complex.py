"""Inputs and outputs that are strings or complex numbers."""

import numpy as np
import pytest

import lite2onnx
from lite2onnx import InputError, Interpreter, Reference, Runner, UnsupportedError
from lite2onnx.verification.graphs import shape_of
from tests.operators.cases.tables import BUILT_IN, SPARSE, WORDS, table_model
from tests.recurrent.graphs import while_loop
from tests.support.litert import run_litert
from tests.support.tflite_writer import Graph, model_object, pack, write

TEXT = np.array([["dog", "żółw", "bird"], ["", "cat", "dog"]])
IDS = [[42, 2**40, -1], [-5, 1138, 42]]


def first_output(model, *inputs):
    return next(iter(model.run(*inputs).values()))


@pytest.fixture(scope="module")
def words_to_ids():
    return write(*table_model(BUILT_IN, WORDS, SPARSE, -1))


def test_strings_come_as_bytes_or_as_text(words_to_ids, tmp_path):
    forms = [TEXT, TEXT.tolist(), TEXT.astype(object), np.char.encode(TEXT), TEXT.astype(np.dtypes.StringDType())]
    for model in (Runner(words_to_ids, "cpu", cache=tmp_path, samples=[TEXT]), Reference(words_to_ids)):
        assert str(model.inputs[0]).endswith("string[2, 3]")
        assert all(first_output(model, strings).tolist() == IDS for strings in forms)


@pytest.mark.parametrize(
    ("given", "problem"), [(np.zeros((2, 3)), "must hold strings"), ([[b"\xff"] * 3] * 2, "not UTF-8")]
)
def test_anything_else_is_refused(words_to_ids, given, problem):
    with pytest.raises(InputError, match=problem):
        Reference(words_to_ids).run(given)


def test_strings_leave_as_text():
    runner = Runner(write(*table_model(BUILT_IN, SPARSE, WORDS, "?")), "cpu")
    assert first_output(runner, np.int64(IDS)).tolist() == [["dog", "żółw", "?"], ["", "cat", "dog"]]


def test_an_interpreter_takes_and_gives_bytes_as_litert_does(words_to_ids):
    to_words = write(*table_model(BUILT_IN, SPARSE, WORDS, "?"))
    for data, x in ((words_to_ids, np.char.encode(TEXT)), (to_words, np.int64(IDS))):
        interpreter = Interpreter(model_content=data)
        interpreter.allocate_tensors()
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], x)
        interpreter.invoke()
        y = interpreter.get_tensor(interpreter.get_output_details()[0]["index"])
        expected = run_litert(data, x)[0]
        assert y.tolist() == (np.char.encode(expected.astype(str)) if expected.dtype == object else expected).tolist()


@pytest.mark.parametrize(("keys", "values", "default"), [(WORDS, SPARSE, -1), (SPARSE, WORDS, "?")])
def test_verification_looks_up_the_keys_of_the_table(keys, values, default):
    """A file whose table has its values in another order must fail, which inputs that all miss would not show."""
    wrong = lite2onnx.convert(write(*table_model(BUILT_IN, keys, values[::-1], default)))
    data = write(*table_model(BUILT_IN, keys, values, default))
    right = lite2onnx.convert(data)
    del wrong.metadata_props[:]
    wrong.metadata_props.extend(right.metadata_props)
    assert lite2onnx.verify(data, right).ok
    assert not lite2onnx.verify(data, wrong).ok


def test_a_table_is_found_inside_a_loop_that_is_handed_its_handle():
    graphs = list(table_model(BUILT_IN, np.int64([1, 2, 3]), np.int64([2, 3, 7]), 0))
    g = graphs[0]
    table = g.operators[1].outputs[0]

    def step(body, count, _, table, x):
        return table, body.op("HASHTABLE_FIND", table, x, np.int64(0), dtype="int64", shape=(2, 3))

    g.outputs = while_loop(g, graphs, 2, [table, g.inputs[0]], step)[1:]
    assert first_output(Runner(write(*graphs), "cpu"), np.int64([[1, 2, 3]] * 2)).tolist() == [[3, 7, 0]] * 2


def test_a_table_that_is_never_filled_is_refused():
    main, initialiser = table_model(BUILT_IN, WORDS, SPARSE, -1)
    initialiser.operators.pop()
    with pytest.raises(UnsupportedError, match="HASHTABLE_FIND on a table that is not filled once, from constants"):
        lite2onnx.convert(write(main, initialiser))


def test_constants_that_are_not_utf8_are_refused():
    with pytest.raises(UnsupportedError, match="strings that are not UTF-8"):
        lite2onnx.convert(write(*table_model(BUILT_IN, SPARSE[:1], np.array([b"\xff"], object), "")))


def test_a_portable_file_names_what_other_runtimes_lack(words_to_ids):
    with pytest.warns(lite2onnx.VerificationWarning, match="some runtimes lack LabelEncoder"):
        lite2onnx.convert(words_to_ids, target="portable")


def squares(shape):
    g = Graph()
    z = g.input(shape, "complex64")
    return write(g.output(g.op("MUL", z, z, shape=shape)))


@pytest.mark.parametrize("options", [{}, {"layout": "nchw"}, {"batch": "dynamic"}])
def test_complex_arrays_are_a_last_axis_of_two_in_a_file(options):
    data = squares((1, 3, 4, 5))
    runner = Runner(data, "cpu", **options)
    shape = runner.inputs[0].shape
    z = np.random.default_rng(0).normal(size=(1, *shape[1:], 2)).view(complex)[..., 0].astype(np.complex64)
    np.testing.assert_allclose(first_output(runner, z), z * z, atol=1e-5)
    assert (runner.outputs[0].shape, runner.outputs[0].dtype) == (shape, np.complex64)

    model = lite2onnx.convert(data, **options)
    assert shape_of(model.graph.input[0]) == shape_of(model.graph.output[0]) == (*shape, 2)
    assert lite2onnx.verify(data, model).ok


def test_verification_sees_a_wrong_imaginary_part():
    model = lite2onnx.convert(squares((6,)))
    next(node for node in model.graph.node if node.op_type == "Add").op_type = "Sub"
    assert not lite2onnx.verify(squares((6,)), model).ok


def test_a_variable_of_strings_is_refused():
    g = Graph()
    model = model_object(g.output(g.op("RESHAPE", g.input((2,), "string"), [1, 2], dtype="string")))
    model.subgraphs[0].inputs = []
    model.subgraphs[0].tensors[0].isVariable = True
    with pytest.raises(UnsupportedError, match="a variable of strings"):
        lite2onnx.convert(pack(model))
