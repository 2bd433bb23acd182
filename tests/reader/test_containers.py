"""`.litertlm` containers open as bundles."""

import io
import json
import os
import pickle
import threading
import tracemalloc

import numpy as np
import pytest

import lite2onnx
from lite2onnx.cli import main
from lite2onnx.reader import read_models
from lite2onnx.reader.bundle import read_contents
from tests.reader.specimens import container, conv_graph, conv_model, dense_object, floats, with_external_weights
from tests.support.environment import shared
from tests.support.tflite_writer import model_object, pack

MODEL, WEIGHTS = 3, 7
IMAGE = floats(1, 6, 5, 3)
SECTIONS = [
    (5, b"settings", {}),
    (MODEL, conv_model(seed=1), {"model_type": "tf_lite_prefill_decode"}),
    (200, b"of a newer type", {}),
    (MODEL, conv_model(seed=2), {}),
    (1, b"notes", {"name": "notes.txt"}),
    (MODEL, conv_model(seed=3), {"model_type": "tf_lite_prefill_decode"}),
]
NAMES = ["tf_lite_prefill_decode", "section3", "tf_lite_prefill_decode_2"]


def assert_is_conv(runner, seed):
    expected = lite2onnx.Reference(conv_model(seed=seed)).run(IMAGE)["scores"]
    np.testing.assert_allclose(runner.run(IMAGE)["scores"], expected, atol=1e-5)


def test_models_come_in_the_order_of_their_sections_and_the_rest_are_files():
    with lite2onnx.Runner.from_task(container(SECTIONS), device="cpu") as task:
        assert list(task) == NAMES
        for seed, runner in enumerate(task.values(), 1):
            assert_is_conv(runner, seed)
        assert task.files == {"llm_metadata.pb": b"settings", "section2.bin": b"of a newer type", "notes.txt": b"notes"}


def test_every_kind_of_source(tmp_path):
    data = container(SECTIONS)
    path = tmp_path / "model.litertlm"
    path.write_bytes(data)
    later = io.BytesIO(b"skipped" + data)
    later.seek(7)
    with path.open("rb") as buffered, path.open("rb", buffering=0) as raw:
        for source in (path, str(path), bytearray(data), buffered, raw, later):
            assert list(read_models(source)) == NAMES


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
@pytest.mark.parametrize(("data", "names"), [(container(SECTIONS), NAMES), (conv_model(), [""])], ids=["many", "one"])
def test_a_pipe_is_read_once(data, names, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[data], daemon=True).start()
    assert list(read_models(pipe)) == names


def test_each_model_gets_the_weights_of_its_type():
    sections = []
    for seed, name in enumerate(["a", "b", "b"]):
        lean, weights = with_external_weights(model_object(conv_graph(seed=seed)), "tflite_weights", "unpacked")
        sections.insert(seed, (WEIGHTS, weights, {"model_type": name}))
        sections.append((MODEL, lean, {"model_type": name}))
    task = pickle.loads(pickle.dumps(lite2onnx.Runner.from_task(container(sections), device="cpu")))
    for seed, runner in enumerate(task.values()):
        assert_is_conv(runner, seed)
    with pytest.raises(lite2onnx.UnsupportedError, match=r"^a: .*'tflite_weights', which was not found"):
        lite2onnx.Runner.from_task(container(sections[1:]))


def test_every_command_takes_one(tmp_path, capsys):
    path = tmp_path / "model.litertlm"
    path.write_bytes(container([(MODEL, conv_model(), {"model_type": "../../up"}), SECTIONS[1]]))
    commands = ["convert", "-o", f"{tmp_path}/out/"], ["verify"], ["bench", "--device", "cpu", "--runs", "1"]
    for command in (*commands, ["inspect", "--json"]):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([*command, str(path)])
        assert not stop.value.code, capsys.readouterr()
    assert len(json.loads(capsys.readouterr().out)["models"]) == 2
    assert {each.parent.name for each in tmp_path.rglob("*.onnx")} == {"out"}


def test_a_large_one_is_in_memory_once(tmp_path):
    path = tmp_path / "large.litertlm"
    path.write_bytes(container([(MODEL, pack(dense_object(np.zeros((512, 1024), np.float32))), {})] * 4))
    for read in (read_contents, read_models):
        tracemalloc.start()
        try:
            read(path)
            peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
        assert peak < 1.1 * path.stat().st_size


def test_truncation_anywhere():
    data = container(SECTIONS[:2])
    for length in range(8, len(data)):
        with pytest.raises(lite2onnx.InvalidModelError, match="truncated"):
            read_contents(data[:length])


@pytest.mark.parametrize(
    ("data", "error", "message"),
    [
        (container(SECTIONS[:1]), lite2onnx.InvalidModelError, "holds no TFLite model"),
        (container([(MODEL, b"<html>", {})]), lite2onnx.InvalidModelError, "section 0: this is a saved web page"),
        (container(SECTIONS, version=(2, 0, 0)), lite2onnx.UnsupportedError, "version 2.0"),
        (container([(1, bytes(1 << 20), {}), SECTIONS[1]]), lite2onnx.LimitError, "unpacked_bytes"),
    ],
    ids=["no model", "another file", "newer", "large"],
)
def test_refusals(data, error, message):
    with pytest.raises(error, match=message):
        lite2onnx.Runner.from_task(data, limits=lite2onnx.Limits(unpacked_bytes=1 << 20))


def test_it_is_not_taken_for_one_model():
    with pytest.raises(lite2onnx.InvalidModelError, match=r"bundle of models \(tf_lite_prefill_decode, section3"):
        lite2onnx.convert(container(SECTIONS))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "sections"), [("conv_fc_mnist", [0]), ("llama_default", [3]), ("qwen3_split_cache", [3, 4, 5])]
)
def test_published_containers_give_their_recorded_answers(name, sections):
    with lite2onnx.Runner.from_task(shared(f"refused/litertlm/{name}.litertlm"), device="cpu") as task:
        for section, runner in zip(sections, task.values(), strict=True):
            with np.load(shared(f"refused/litertlm/{name}.section{section}.npz")) as recorded:
                outputs = runner.run(*(recorded[f"in_0_{k}"] for k in range(len(runner.inputs))))
                for k, output in enumerate(outputs.values()):
                    np.testing.assert_allclose(output, recorded[f"out_0_{k}"], rtol=0, atol=recorded[f"tol_{k}"])
