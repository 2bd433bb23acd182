"""Weights in a file beside the model, which may name no file elsewhere."""

import pickle
import sys

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import lite2onnx
from lite2onnx.cli import main
from lite2onnx.reader import read_bytes
from lite2onnx.reader.external import weights_of
from tests.reader.specimens import bundle, conv_graph, conv_model, dense_in_blocks, floats, with_external_weights
from tests.support.tflite_writer import model_object, pack

IMAGE = floats(1, 6, 5, 3)
needs_links = pytest.mark.skipif(sys.platform == "win32", reason="Windows lets few users make links")


@pytest.fixture
def place(tmp_path):
    """Writes models/model.tflite, which names `group`, and the weights to `at`. Returns the model's path."""

    def write(group="weights.bin", at="models/weights.bin", seed=0, **how):
        lean, weights = with_external_weights(model_object(conv_graph(seed=seed)), group, **how)
        for name, data in {"models/model.tflite": lean, at: weights}.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(data)
        return tmp_path / "models/model.tflite"

    return write


def assert_is_conv(runner):
    expected = lite2onnx.Reference(conv_model()).run(IMAGE)["scores"]
    np.testing.assert_allclose(runner.run(IMAGE)["scores"], expected, atol=1e-5)


@pytest.mark.parametrize("group", ["parts/weights.bin", "parts\\weights.bin", "./parts/weights.bin"])
def test_they_are_found_from_any_working_directory(place, group):
    assert_is_conv(lite2onnx.Reference(place(group, "models/parts/weights.bin")))


def test_the_command_line_converts_it_whole(place):
    path = place()
    with pytest.raises(SystemExit) as stop:
        main(["convert", str(path)])
    assert not stop.value.code
    assert lite2onnx.verify(conv_model(), path.with_suffix(".onnx")).ok
    assert lite2onnx.summarize(path).parameters == lite2onnx.summarize(conv_model()).parameters


def test_a_pickled_runner_takes_them_along(place):
    path = place()
    pickled = pickle.dumps(lite2onnx.Runner(path, "cpu"))
    path.with_name("weights.bin").unlink()
    assert b"lite2onnx.reader" not in pickled
    assert_is_conv(pickle.loads(pickled))


def test_other_weights_make_another_model(place, tmp_path):
    keys = {lite2onnx.Runner(place(seed=seed), "cpu", cache=tmp_path / "cache").cache_key for seed in (0, 1)}
    assert len(keys) == 2


def test_in_a_bundle():
    lean, weights = with_external_weights(model_object(conv_graph()))
    entries = {"weights.bin": bytes(len(weights)), "a/model.tflite": lean, "a/weights.bin": weights}
    assert_is_conv(lite2onnx.Runner.from_task(bundle(entries), device="cpu")["model"])


def test_scales_may_be_there_too(tmp_path):
    lean, weights = with_external_weights(dense_in_blocks((2, 8)))
    (tmp_path / "model.tflite").write_bytes(lean)
    with pytest.raises(lite2onnx.UnsupportedError, match="was not found"):
        lite2onnx.convert(tmp_path / "model.tflite")
    (tmp_path / "weights.bin").write_bytes(weights)
    assert lite2onnx.verify(pack(dense_in_blocks((2, 8))), lite2onnx.convert(tmp_path / "model.tflite")).ok


def test_a_model_without_them_is_described_but_not_converted(place, monkeypatch):
    path = place()
    monkeypatch.chdir(path.parent)
    with pytest.raises(lite2onnx.UnsupportedError, match=r"'weights\.bin', which was not found.*by its path"):
        lite2onnx.convert(path.read_bytes())
    path.with_name("weights.bin").unlink()
    assert "'weights.bin'" in lite2onnx.summarize(path).unsupported[0]


def test_a_file_that_is_too_short(place):
    path = place()
    path.with_name("weights.bin").write_bytes(bytes(100))
    with pytest.raises(lite2onnx.InvalidModelError, match=r"'weights\.bin' is truncated"):
        lite2onnx.convert(path)


def test_an_unknown_packing(place):
    with pytest.raises(lite2onnx.UnsupportedError, match="packed as 'tiled'"):
        lite2onnx.convert(place(packing="tiled"))


@pytest.mark.parametrize("group", ["../weights.bin", "..\\weights.bin", "a/../../weights.bin", "{}/weights.bin", "C:w"])
def test_a_name_that_leads_outside(place, group, tmp_path):
    with pytest.raises(lite2onnx.InvalidModelError, match="outside its folder"):
        lite2onnx.convert(place(group.format(tmp_path), "weights.bin"))


@needs_links
def test_a_link_leads_outside_only_to_where_the_model_is(place, tmp_path):
    path = place(at="blobs/1")
    path.with_name("weights.bin").symlink_to(tmp_path / "blobs/1")
    with pytest.raises(lite2onnx.InvalidModelError, match="link to a file outside"):
        lite2onnx.convert(path)
    path.symlink_to(path.rename(tmp_path / "blobs/2"))
    assert_is_conv(lite2onnx.Reference(path))


def test_one_file_under_many_names_is_read_once(place):
    path = place()
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
    model.externalBufferGroups += [schema.ExternalBufferGroupT("./" * count + "weights.bin") for count in range(1, 9)]
    path.write_bytes(pack(model))
    found = weights_of(read_bytes(path))
    assert (len(found), len(set(map(id, found.values())))) == (9, 1)


def test_convert_does_not_write_onto_them(place, capsys):
    weights = place().with_name("weights.bin")
    before = weights.read_bytes()
    with pytest.raises(SystemExit):
        main(["convert", str(place()), "-o", str(weights)])
    assert "it is the input" in capsys.readouterr().err
    assert weights.read_bytes() == before
