"""The portable graph in the runtimes that it is made for."""

import json
import subprocess
from pathlib import Path

import numpy as np
import pytest

import lite2onnx
from tests.other_runtimes.documented import TENSORRT, UNITY, objections
from tests.other_runtimes.pitfalls import PITFALLS
from tests.support.environment import node_package, shared

pytestmark = pytest.mark.filterwarnings("error::lite2onnx.VerificationWarning")


@pytest.mark.parametrize("name", PITFALLS)
def test_each_rule_is_right_and_within_the_documentation(name):
    data = PITFALLS[name]()
    model = lite2onnx.convert(data, target="portable")
    report = lite2onnx.verify(data, model)
    assert report.ok, report.reason
    assert not objections(model, TENSORRT) | objections(model, UNITY)


def test_the_documentation_rules_out_a_plain_quantized_graph():
    model = lite2onnx.convert(PITFALLS["quantized"]())
    assert {"QuantizeLinear", "Cast of INT8"} & objections(model, TENSORRT)
    assert {"QuantizeLinear", "opset 17"} <= objections(model, UNITY)


@pytest.mark.other_runtimes
def test_published_models_are_within_the_documentation():
    found = {}
    for path in sorted(shared("corpus").rglob("*.tflite")):
        if path.with_suffix(".npz").exists():
            model = lite2onnx.convert(path, target="portable")
            found[path.stem] = objections(model, TENSORRT) | objections(model, UNITY)
    assert len(found) == 37
    assert not {name: faults for name, faults in found.items() if faults}


@pytest.mark.other_runtimes
@pytest.mark.parametrize("name", PITFALLS)
def test_each_rule_works(name, runtime):
    report = lite2onnx.verify(PITFALLS[name](), device=runtime)
    assert report.ok, report.reason


@pytest.mark.other_runtimes
def test_a_plain_file_with_state_fails_with_advice(runtime):
    data = PITFALLS["state"]()
    assert "--target portable" in lite2onnx.verify(data, lite2onnx.convert(data), device=runtime).reason


@pytest.mark.other_runtimes
@pytest.mark.parametrize(("name", "has_state"), [("palm_detection_full", False), ("dtln_noise_suppression", True)])
def test_on_the_web(name, has_state, tmp_path):
    node_package("onnxruntime-web")
    (source,) = shared("corpus").rglob(f"{name}.tflite")
    model = lite2onnx.convert(source, target="portable")
    lite2onnx.save(model, tmp_path / "model.onnx")

    metadata = {entry.key: entry.value for entry in model.metadata_props}
    shapes = {value.name: [d.dim_value for d in value.type.tensor_type.shape.dim] for value in model.graph.input}
    state = [pair | {"shape": shapes[pair["input"]]} for pair in json.loads(metadata.get("lite2onnx.state", "[]"))]
    assert bool(state) == has_state

    reference = lite2onnx.Reference(source, dequantize=True, io="float")
    (info,) = reference.inputs
    inputs = np.random.default_rng(0).random((3, *info.shape), np.float32)
    steps = [{info.name: {"data": x.ravel().tolist(), "shape": x.shape}} for x in inputs]
    request = json.dumps({"path": str(tmp_path / "model.onnx"), "steps": steps, "state": state})
    script = Path(__file__).with_name("run_on_the_web.mjs")
    done = subprocess.run(["node", script], input=request, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr

    for x, outputs in zip(inputs, json.loads(done.stdout), strict=True):
        for expected, actual in zip(reference.run(x).values(), outputs, strict=False):
            np.testing.assert_allclose(actual, expected.ravel(), atol=1e-4 * np.abs(expected).max())
    if has_state:
        reference.reset()
        (afresh,) = reference.run(inputs[-1]).values()
        assert np.abs(afresh - expected).max() > 1e-2 * np.abs(expected).max(), "the state made no difference"
