"""The many forms in which sound files come."""

import io
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

from lite2onnx import InputError, InvalidModelError, Reference
from lite2onnx.model import Normalization
from lite2onnx.reader import full_name, read_bundle, read_model
from tests.reader import specimens
from tests.reader.specimens import bundle, conv_graph, conv_model, floats, zipped
from tests.support.environment import shared
from tests.support.litert import run_litert
from tests.support.tflite_writer import Graph, model_object, pack, write


def constants(data):
    return [tensor.data for tensor in read_model(data).subgraphs[0].tensors if tensor.data is not None]


def test_sources_are_paths_bytes_and_files(tmp_path):
    data, path = conv_model(), tmp_path / "ANY name.bin"
    path.write_bytes(data)
    sources = path, str(path), bytearray(data), memoryview(data), io.BytesIO(data)
    assert {read_model(source).sha256 for source in sources} == {read_model(data).sha256}
    with path.open(encoding="latin-1") as file, pytest.raises(InputError, match="'rb'"):
        read_model(file)


@pytest.mark.parametrize(("old", "new", "name"), [(14, 0, "LOGISTIC"), (0, 14, "LOGISTIC"), (127, 152, "RELU_0_TO_1")])
def test_the_operator_code_is_the_larger_of_its_two_fields(old, new, name):
    model = model_object(conv_graph())
    model.operatorCodes[1].deprecatedBuiltinCode, model.operatorCodes[1].builtinCode = old, new
    assert read_model(pack(model)).subgraphs[0].ops[1].name == name


@pytest.mark.parametrize("padded", [True, False])
def test_weights_after_the_flatbuffer(padded):
    found = constants(specimens.detached(model_object(conv_graph()), padded))
    np.testing.assert_equal(found, constants(conv_model()))
    assert all(data.flags.aligned and not data.flags.writeable for data in found)


def test_absent_shapes():
    g = Graph()
    model = model_object(g.output(g.op("MUL", g.input((2,)), np.float32(3))))
    for tensor in model.subgraphs[0].tensors[1:]:
        tensor.shape, tensor.hasRank = None, False
    (product,) = Reference(pack(model)).run(np.float32([1, 2])).values()
    assert product.tolist() == [3, 6]


def test_open_dimensions():
    g = Graph()
    x = read_model(write(g.output(g.input((None, 7, None))))).subgraphs[0].tensors[0]
    assert (x.shape, x.default_shape) == ((None, 7, None), (1, 7, 1))


@pytest.mark.parametrize("index_type", ["Int32Vector", "Uint16Vector", "Uint8Vector"])
@pytest.mark.parametrize("block", [(1, 1), (1, 4), (2, 2), (3, 4)])
def test_block_sparse_weights_match_litert(block, index_type):
    keep = np.random.default_rng(1).random((6 // block[0], 8 // block[1])) < 0.5
    dense = floats(6, 8) * np.kron(keep, np.ones(block, np.float32)) + 0
    data = pack(specimens.block_sparse(dense, block, index_type))
    np.testing.assert_array_equal(constants(data)[0], dense, strict=True)
    np.testing.assert_array_equal(run_litert(data, np.zeros_like(dense))[0], dense)


def test_sparse_rows_match_litert():
    g, dense = Graph(), floats(2, 3, 5) * (floats(2, 3, 5, seed=1) > 0)
    weights = g.op("DENSIFY", g.constant(dense, sparse=True), shape=dense.shape)
    data = write(g.output(g.op("ADD", g.input(dense.shape), weights)))
    np.testing.assert_array_equal(constants(data)[0], run_litert(data, np.zeros_like(dense))[0])


@pytest.mark.parametrize(
    ("type_name", "raw", "values"),
    [
        ("INT4", b"\x87\x1f\x03", np.int8([7, -8, -1, 1, 3])),
        ("UINT4", b"\x87\x1f\x03", np.uint8([7, 8, 15, 1, 3])),
        ("INT2", b"\xe4\x02", np.int8([0, 1, -2, -1, -2])),
        ("BFLOAT16", b"\x80\x3f\x20\xc0", np.float32([1, -2.5])),
        ("BOOL", b"\x00\x01\x02", np.array([False, True, True])),
    ],
)
def test_packed_types_are_widened(type_name, raw, values):
    g = Graph()
    model = model_object(g.output(g.constant(values)))
    model.subgraphs[0].tensors[0].type = getattr(schema.TensorType, type_name)
    model.buffers[1].data = np.frombuffer(raw, np.uint8)
    np.testing.assert_array_equal(constants(pack(model))[0], values, strict=True)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_metadata_and_labels(encoding, newline):
    labels = newline.join(["cat", "", "señor dog", ""]).encode(encoding)
    metadata = read_model(specimens.with_metadata(model_object(conv_graph()), labels)).metadata
    assert metadata.about == {"name": "pets"}
    assert metadata.normalization == {0: Normalization((127.5,), (64.0,))}
    assert metadata.labels == {"labels.txt": ("cat", "", "señor dog")}


def test_damaged_metadata_is_left_out_with_a_warning(caplog):
    model = model_object(conv_graph())
    specimens.with_metadata(model)
    model.buffers[-1].data = model.buffers[-1].data[:20]
    assert read_model(pack(model)).metadata.about == {}
    assert "metadata is damaged" in caplog.text


def test_nested_bundles_and_repeated_names():
    a, b = conv_model(), conv_model(seed=1)
    with pytest.warns(UserWarning, match="Duplicate"):
        data = bundle([("a.tflite", a), ("in.task", bundle({"b.bin": b})), ("x/a.tflite", b), ("x/a.tflite", a)])
    models = read_bundle(data)
    assert models == {"a": a, "in/b": b, "a_2": b, "a_3": a}
    assert full_name("b.tflite", models) == "in/b"
    assert read_bundle(zipfile.ZipFile(io.BytesIO(data))) == models


def test_a_bundle_zipped_again_on_a_desktop():
    fork = b"\x00\x05\x16\x07Mac OS X"
    entries = {"t/": b"", "t\\a.TFLITE": conv_model(), "__MACOSX/t/._a.TFLITE": fork, "t/._a.TFLITE": fork, "x.md": b""}
    assert read_bundle(zipped(entries, zipfile.ZIP_DEFLATED)) == {"a": conv_model()}


def test_models_and_bundles_are_told_apart_by_content():
    labelled = specimens.with_metadata(model_object(conv_graph()))
    assert zipfile.is_zipfile(io.BytesIO(labelled))
    with pytest.raises(InvalidModelError, match="a single model"):
        read_bundle(labelled)
    with pytest.raises(InvalidModelError, match=r"a bundle of models \(a\)"):
        read_model(bundle({"a.tflite": labelled}))


def test_the_published_nested_bundle():
    models = read_bundle(shared("bundles/dummy_gesture_recognizer.task"))
    assert len(models) == 3
    assert all(read_model(data).subgraphs[0].ops for data in models.values())
