"""inspect, verify, bench and doctor."""

import json
from pathlib import Path

import onnx
import pytest

import lite2onnx
from lite2onnx.runtime import diagnosis
from tests.reader import specimens
from tests.reader.specimens import bundle, conv_graph, conv_model, custom_model
from tests.support.environment import require_webgpu
from tests.support.tflite_writer import model_object


@pytest.fixture
def task(folder):
    Path("two.task").write_bytes(bundle({"a.tflite": conv_model(), "b.tflite": conv_model("other", seed=1)}))
    return "two.task"


def rows(out):
    return [line.split() for line in out.splitlines()]


def test_inspect(cli):
    Path("m.tflite").write_bytes(specimens.with_metadata(model_object(conv_graph())))
    out = cli("inspect", "m.tflite", "--params").assert_ok()
    assert ["0", "CONV_2D", "[1,", "6,", "5,", "4]", "112", "3,240"] in rows(out)
    assert ["total", "2", "112", "3,240", "120", "120"] in rows(out)
    assert all(part in out for part in ("pets", "mean 127.5 and std 64", "cat, dog", "in 2 tensors, 448 bytes"))
    assert cli("inspect", "m.tflite", "--params", "--max-lines", "1").assert_ok().count("... 1 more") == 2


def test_inspect_as_json(cli, task):
    single = json.loads(cli("inspect", "model.tflite", "--json").assert_ok())
    assert (single["macs"], single["parameters"], single["weights"][0]["shape"]) == (3240, 112, [4, 3, 3, 3])
    assert single["inputs"][0].items() >= {"name": "image", "shape": [1, 6, 5, 3], "dtype": "float32"}.items()
    assert json.loads(cli("inspect", task, "--json").assert_ok())["models"]["a"] == single


def test_inspect_says_what_cannot_be_converted(cli):
    Path("m.tflite").write_bytes(custom_model("FlexRGBToHSV"))
    out = cli("inspect", "m.tflite").assert_ok()
    assert "cannot be converted: FlexRGBToHSV (a Flex operator" in out
    assert "no counting rule" in out


def test_verify_finds_the_source_in_a_bundle(cli, task):
    assert cli("verify", task).assert_ok().count("verified on cpu") == 2
    cli("convert", task).assert_ok()
    assert list(json.loads(cli("verify", task, "b.onnx", "--json").assert_ok())["models"]) == ["b"]


def test_verify_names_the_first_wrong_operator(cli):
    graph = lite2onnx.convert("model.tflite")
    next(node for node in graph.graph.node if node.op_type == "Sigmoid").op_type = "Tanh"
    onnx.save(graph, "wrong.onnx")
    result = cli("verify", "model.tflite", "wrong.onnx")
    assert result.status == 1
    assert "first at operator 1, LOGISTIC" in result.out
    report = json.loads(cli("verify", "model.tflite", "wrong.onnx", "--json").out)
    assert (report["ok"], report["divergence"]["index"]) == (False, 1)
    cli("verify", "model.tflite", "wrong.onnx", "--tolerance", "10").assert_ok()


def test_verify_another_tools_model(cli, task):
    graph = lite2onnx.convert("model.tflite", layout="nchw")
    del graph.metadata_props[:]
    onnx.save(graph, "theirs.onnx")
    assert "give layout" in cli("verify", "model.tflite", "theirs.onnx").out
    cli("verify", "model.tflite", "theirs.onnx", "--layout", "nchw").assert_ok()
    cli("verify", task, "theirs.onnx").assert_fails("--model")
    cli("verify", "model.tflite", "model.tflite").assert_fails("ONNX model cannot be read")
    cli("verify", "model.tflite", "--device", "abacus").assert_fails("no device 'abacus'")


def test_verify_and_doctor_on_webgpu(cli):
    require_webgpu()
    assert "verified on webgpu" in cli("verify", "model.tflite", "--device", "webgpu").out
    assert ["webgpu", "ok"] in [row[:2] for row in rows(cli("doctor").out)]


def test_bench(cli, task):
    document = json.loads(cli("bench", task, "--json", "--runs", "3", "--threads", "1", "--batch", "2").out)
    timed = {(row["model"], row["device"]): row for row in document["results"] if not row["skipped"]}
    assert timed.keys() >= {(model, device) for model in "ab" for device in ("cpu", "reference")}
    assert all(0 < r["median_ms"] <= r["p95_ms"] and r["max_diff"] < 1e-4 and r["runs"] == 3 for r in timed.values())
    assert (document["threads"], document["inputs"]["b"]) == (1, {"other": [2, 6, 5, 3]})


def test_bench_on_one_device(cli):
    out = cli("bench", "model.tflite", "--device", "cpu", "--runs", "2").assert_ok()
    assert [row[0] for row in rows(out)] == ["model", "device", "cpu"]
    cli("bench", "model.tflite", "--device", "cuda", "--adapter", "99").assert_fails("cannot use cuda")


def test_doctor(cli):
    result = cli("doctor", "--json")
    found = json.loads(result.out)
    (build,) = diagnosis.installed_builds()
    assert (result.status, found["build"]["detail"].split()[0]) == (0, build)
    assert {check["name"]: check["ok"] for check in found["devices"]}["cpu"]


def test_doctor_sees_builds_that_overwrite_each_other(cli, folder, monkeypatch):
    for name, file in (("onnxruntime_openvino", "onnxruntime"), ("onnxruntime_extensions", "onnxruntime_extensions")):
        (info := folder / f"{name}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Name: {name.replace('_', '-')}\nVersion: 1.0\n")
        (info / "RECORD").write_text(f"{file}/__init__.py,,\n")
    monkeypatch.syspath_prepend(folder)
    result = cli("doctor")
    assert result.status == 1
    assert "overwrite each other" in result.out
    assert any("uninstall" in row and "onnxruntime-openvino" in row for row in rows(result.out))
    assert "extensions" not in result.out


def test_a_broken_runtime_leads_to_the_doctor(process, folder):
    Path("onnxruntime").mkdir()  # what is left after one of two builds was uninstalled
    Path("onnxruntime/__init__.py").write_text("raise ImportError('libcudart.so.13 is missing')")
    result = process("doctor")
    assert (result.status, result.err) == (1, "")
    assert all(part in result.out for part in ("does not load: libcudart", "pip install onnxruntime"))
    process("convert", "model.tflite").assert_fails("lite2onnx doctor")
