"""What the publisher says of each tensor reaches `inspect`, `Runner`, the ONNX file and the files beside it."""

import json
import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest

import lite2onnx
from lite2onnx.reader import read_bundle
from tests.reader.specimens import bundle
from tests.support.environment import shared
from tests.support.metadata import described, image, tensor
from tests.support.tflite_writer import Graph

FILES = {"pets.txt": "cat\ndög\n", "vocab.txt": "<PAD> 0\n"}
FEATURES = tensor("features")
PETS = tensor("pet", labels=["pets.txt"])


def two_heads(inputs=(), outputs=(FEATURES, PETS), files=FILES, shape=(1, 4), **more):
    g = Graph()
    x = g.input(shape, name="x")
    heads = [g.op("FULLY_CONNECTED", x, np.ones((n, shape[-1]), np.float32), None, shape=(1, n)) for n in (3, 2)]
    heads[0].name, heads[1].name = "features", "scores"
    return described(g.output(*heads), list(inputs), list(outputs), files, **more)


def test_labels_stay_with_their_output():
    runner = lite2onnx.Runner(two_heads(), device="cpu")
    assert [(info.description, info.labels) for info in runner.outputs] == [("features", ()), ("pet", ("cat", "dög"))]
    [only] = lite2onnx.Runner(two_heads(), device="cpu", outputs=["scores"], batch=3).outputs
    assert only.labels == pickle.loads(pickle.dumps(only)).labels == ("cat", "dög")


@pytest.mark.parametrize("outputs", [(PETS, FEATURES), (PETS,)], ids=["out of order", "too few"])
def test_entries_that_do_not_fit_are_given_to_no_output(cli, outputs):
    Path("model.tflite").write_bytes(two_heads(outputs=outputs))
    assert [info.published() for info in lite2onnx.summarize("model.tflite").outputs] == [{}, {}]
    assert "pets.txt, which fits no output for certain: cat, dög" in cli("inspect", "model.tflite").assert_ok()


def test_the_hand_model_lists_its_outputs_out_of_order():
    models = read_bundle(shared("bundles/hand_landmarker.task"))
    assert not any(info.published() for info in lite2onnx.Reference(models["hand_landmarks_detector"]).outputs)
    assert lite2onnx.Reference(models["hand_detector"]).outputs[1].labels == ("palm",)


@pytest.mark.parametrize(
    ("model", "fields", "words"),
    [
        (two_heads([tensor("sound", content=(4, {0: 16_000, 1: 1}))]), {"sample_rate": 16_000}, "16,000 Hz"),
        (
            two_heads([tensor("text", units=[(6, {0: r"\W+", 1: [{0: "vocab.txt"}]})])]),
            {"tokenizer": {"kind": "regex", "delimiter": r"\W+", "vocabulary": "vocab.txt"}},
            r"regex, delimiter \W+, vocabulary vocab.txt",
        ),
        (
            two_heads([tensor("ids")], shared_units=[(4, {0: [{0: "vocab.txt"}]})]),
            {"tokenizer": {"kind": "BERT", "vocabulary": "vocab.txt"}},
            "BERT, vocabulary vocab.txt",
        ),
        (
            two_heads([tensor("box", content=(3, {0: np.uint32([1, 0, 3, 2]), 1: 3, 2: 1}))]),
            {"description": "box. Each box is centre y, centre x, height, width, in pixels."},
            "centre y, centre x",
        ),
    ],
    ids=["audio", "regex", "BERT", "boxes"],
)
def test_an_input_explains_itself_everywhere(cli, model, fields, words):
    Path("model.tflite").write_bytes(model)
    assert words in cli("inspect", "model.tflite").assert_ok()
    assert json.loads(cli("inspect", "model.tflite", "--json").out)["inputs"][0].items() >= fields.items()
    cli("convert", "model.tflite", "--with-files").assert_ok()
    assert json.loads(Path("model.metadata.json").read_text())["inputs"][0].items() >= fields.items()
    [(key, value)] = fields.items()
    line = value if key == "description" else f"{key}: {json.dumps(value)}"
    assert line in onnx.load("model.onnx").graph.input[0].doc_string.splitlines()


def test_doc_strings_follow_the_options():
    data = two_heads([image([127.5], [64])], shape=(1, 1, 1, 3))
    model = lite2onnx.convert(data)
    assert model.doc_string == "A toy."
    assert model.graph.input[0].doc_string == 'image. An RGB image.\nnormalization: {"mean": [127.5], "std": [64.0]}'
    assert model.graph.output[1].doc_string == 'pet\nlabels: ["cat", "dög"]'
    assert lite2onnx.convert(data, io="pixels", layout="nchw").graph.input[0].doc_string.splitlines()[1:] == [
        "converted: it now holds plain uint8 pixels",
        "converted: its last axis is now its second",
    ]


def test_convert_mentions_packed_files_and_writes_them_when_asked(cli, listing):
    assert "--with-files" not in cli("convert", "model.tflite").assert_ok()
    Path("model.tflite").write_bytes(two_heads())
    assert "also holds pets.txt, vocab.txt; --with-files writes" in cli("convert", "model.tflite").assert_ok()
    assert listing() == ["model.onnx", "model.tflite"]
    cli("convert", "model.tflite", "-o", "pets.onnx", "--with-files", "--batch", "dynamic").assert_ok()
    document = json.loads(Path("pets.metadata.json").read_text())
    assert {name: Path(path).read_text("utf-8") for name, path in document["files"].items()} == FILES
    assert (document["version"], document["model"], document["options"]) == (1, "pets.onnx", {"batch": "dynamic"})
    scores = {"name": "scores", "dtype": "float32", "shape": [None, 2], "description": "pet", "labels": ["cat", "dög"]}
    assert document["outputs"][1] == scores


def test_packed_files_stay_in_their_folder_and_off_each_other(cli, listing):
    hostile = {"../up.txt": "1", "/root.txt": "2", "a/UP.txt": "3", ".bashrc": "4", "nul": "5", "..": "6"}
    Path("both.task").write_bytes(bundle({"one.tflite": two_heads(files=hostile), "geometry.bin": b"face"}))
    assert "also holds up.txt, root.txt, UP.txt and 4 more" in cli("convert", "both.task", "-o", "out/").assert_ok()
    cli("convert", "both.task", "-o", "out/", "--with-files").assert_ok()
    assert sorted(path.read_text() for path in Path("out/one.files").iterdir()) == list("123456")
    assert Path("out/both.files/geometry.bin").read_bytes() == b"face"
    assert len(listing()) == 14


def test_a_damaged_packed_file_fails_only_when_it_is_asked_for(cli, listing):
    Path("model.tflite").write_bytes(two_heads().replace(b"<PAD>", b"<BAD>"))
    cli("convert", "model.tflite", "--with-files").assert_fails("the files that are packed with the model are damaged")
    assert listing() == ["model.tflite"]
    cli("convert", "model.tflite").assert_ok()
