"""What `convert` writes, and what it refuses."""

import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import lite2onnx
from lite2onnx import InputError, Reference, Runner, UnsupportedError, convert, register_operator, verify
from lite2onnx.files import saving
from lite2onnx.reader import read_bundle
from lite2onnx.translate.provenance import Provenance
from tests.support.environment import shared
from tests.support.graphs import node_counts, run_onnx
from tests.support.networks import conv, detector, noise, quantized_network, unary
from tests.support.tflite_writer import Graph, write


def properties(model):
    return {entry.key: entry.value for entry in model.metadata_props}


def test_it_emits_what_every_onnx_runtime_build_loads():
    model = convert(detector())
    assert (model.ir_version, [(o.domain, o.version) for o in model.opset_import]) == (8, [("", 17)])
    assert properties(model)["lite2onnx.source_sha256"] == hashlib.sha256(detector()).hexdigest()


@pytest.mark.parametrize("target", ["plain", "cpu"])
@pytest.mark.parametrize("data", [detector(), quantized_network(2)], ids=["float", "int8"])
def test_the_same_input_gives_the_same_bytes_in_any_process(data, target):
    script = f"""
import sys, lite2onnx
sys.stdout.buffer.write(lite2onnx.convert(sys.stdin.buffer, target={target!r}).SerializeToString())
"""
    other = subprocess.check_output(
        [sys.executable, "-c", script], input=data, env=os.environ | {"PYTHONHASHSEED": "7"}
    )
    assert other == convert(data, target=target).SerializeToString()


def test_float16_weights_leave_no_node():
    g = Graph()
    kernel = g.op("DEQUANTIZE", noise(4, 3, 3, 3).astype(np.float16), dtype="float32")
    y = g.op("CONV_2D", g.input((1, 6, 5, 3)), kernel, noise(4), padding="SAME", stride_h=1, stride_w=1)
    assert node_counts(convert(write(g.output(y)))) == {"Conv": 1, "Transpose": 2}


def test_shared_weights_are_stored_once():
    g = Graph()
    x, weights = g.input((1, 40)), g.constant(noise(40, 40))
    for _ in range(3):
        x = g.op("FULLY_CONNECTED", x, weights, None)
    assert len(convert(write(g.output(x))).graph.initializer) == 1


def test_a_channel_first_export_needs_no_transpose():
    g = Graph()
    y = conv(g, g.op("TRANSPOSE", g.input((1, 3, 6, 5)), [0, 2, 3, 1]), 3, 4)
    assert node_counts(convert(write(g.output(g.op("TRANSPOSE", y, [0, 3, 1, 2]))))) == {"Conv": 1}


def test_the_hand_models_keep_their_metadata_and_need_few_transposes():
    models = {name: convert(data) for name, data in read_bundle(shared("bundles/hand_landmarker.task")).items()}
    assert node_counts(models["hand_landmarks_detector"])["Transpose"] == 1
    assert node_counts(models["hand_detector"])["Transpose"] <= 5
    stored = properties(models["hand_detector"])
    assert json.loads(stored["lite2onnx.normalization"]) == {"input_1": {"mean": [0], "std": [255]}}
    assert json.loads(stored["lite2onnx.labels"]) == {"labels.txt": ["palm"]}


def test_one_error_lists_all_that_is_unsupported():
    g = Graph()
    x = g.op("Mystery", g.op("Mystery", g.op("FlexRGBToHSV", g.op("SKIP_GRAM", g.input((1, 3, 3))))))
    g.output(g.op("TransformLandmarks", x, noise(1, 4, 4)))
    with pytest.raises(UnsupportedError) as caught:
        convert(write(g))
    for part in ("SKIP_GRAM (", "FlexRGBToHSV (a Flex", "register_operator), 2 times", "in version 1"):
        assert part in str(caught.value)


@pytest.mark.parametrize(("activation", "function"), [("TANH", np.tanh), ("SIGN_BIT", np.signbit)])
def test_fused_activations_that_litert_ignores_are_applied(activation, function):
    g = Graph()
    data = write(g.output(g.op("ADD", g.input((2, 5)), 0.25, fused_activation_function=activation)))
    (actual,) = Runner(data, device="cpu").run(noise(2, 5)).values()
    assert_allclose(actual, function(noise(2, 5) + 0.25), atol=1e-6)


def test_floats_out_of_range_saturate_when_cast():
    g = Graph()
    x = g.input((5,))
    model = convert(write(g.output(g.op("CAST", x, dtype="uint8"), g.op("CAST", x, dtype="int32"))))
    narrow, wide = run_onnx(model, np.array([-1e20, -1.5, 300.7, 1e20, np.nan], np.float32))
    assert (narrow.tolist(), wide.tolist()) == ([0, 0, 255, 255, 255], [-(2**31), -1, 300, 2**31 - 1, 2**31 - 1])


def test_a_users_operator_gets_its_options_and_is_verified():
    register_operator(
        "TestPower",
        translator=lambda g, x, *, exponent: g.map("Pow", x, exponent),
        kernel=lambda x, *, exponent: x**exponent,
    )
    x = noise(2, 5)
    assert_allclose(*Runner(unary("TestPower", exponent=3), device="cpu").run(x).values(), x**3, rtol=1e-5)
    with pytest.raises(UnsupportedError, match="TestPower with the option offset=1"):
        convert(unary("TestPower", exponent=3, offset=1))


def test_a_users_translator_that_differs_from_its_kernel_is_caught():
    register_operator(
        "TestRaw", translator=lambda g, x, **_: x + 1, kernel=lambda x, *, raw_options: x + raw_options[0]
    )
    data = unary("TestRaw", raw_options=b"\x02\x00\x00\x00")
    assert_allclose(*Reference(data).run(noise(2, 5)).values(), noise(2, 5) + 2)
    assert verify(data).divergence.operator == "TestRaw"


@pytest.mark.parametrize("name", ["ADD", "MULTINOMIAL", "MaxUnpooling2D"])
def test_a_name_that_is_taken_is_an_error(name):
    with pytest.raises(InputError, match="already registered"):
        register_operator(name, translator=print, kernel=print)


def test_large_weights_go_to_a_second_file(tmp_path, monkeypatch):
    monkeypatch.setattr(saving, "PROTOBUF_LIMIT", 1000)
    g = Graph()
    data = write(g.output(g.op("FULLY_CONNECTED", g.input((1, 64)), noise(64, 64), None)))
    model = convert(data)
    before = model.SerializeToString()
    lite2onnx.save(model, tmp_path / "big.onnx")
    assert {path.name: path.stat().st_size > 16000 for path in tmp_path.iterdir()} == {
        "big.onnx": False,
        "big.onnx.data": True,
    }
    assert model.SerializeToString() == before
    onnx.checker.check_model(tmp_path / "big.onnx")
    assert verify(data, tmp_path / "big.onnx").ok
    assert Runner(data, device="cpu").device == "cpu"


def test_the_public_names_load_and_the_reference_needs_no_onnx():
    assert all(getattr(lite2onnx, name) for name in lite2onnx.__all__)
    script = """
import sys, lite2onnx
lite2onnx.Reference(sys.stdin.buffer)
print({'onnx', 'onnxruntime'} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], input=detector()).strip() == b"set()"


def test_the_metadata_of_files_already_written_is_still_understood():
    stored = {
        "lite2onnx.source_sha256": "ab12",
        "lite2onnx.options": '{"batch": 2, "layout": "nchw", "outputs": ["y"], "shapes": {"x": [1, null]}}',
        "lite2onnx.tensors": '{"3":["conv_2d_0/Conv_3",[0,3,1,2],0],"7":["y",[0,1,2,3],16]}',
    }
    origin = Provenance.read(stored)
    assert (origin.options.batch, origin.options.shapes, origin.locations[7].channels) == (2, {"x": (1, None)}, 16)
    assert origin.properties() == stored
