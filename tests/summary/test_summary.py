"""Counts that were worked out by hand, or by counting what a naive loop would multiply."""

import json
import subprocess
import sys

import numpy as np
import pytest

from lite2onnx import InputError, register_counting_rule, summarize
from lite2onnx.model.operators import facts
from lite2onnx.reader import builtin_operators
from lite2onnx.summary import counting
from lite2onnx.translate.registry import supported_operators
from tests.operators.cases import CASES
from tests.reader import specimens
from tests.reader.specimens import CONV, bundle, conv_graph, conv_model, custom_model, floats
from tests.support.environment import shared
from tests.support.tflite_writer import Graph, Quantized, model_object, pack, write

CONV_MACS = 6 * 5 * 4 * 27
CUBE = {"padding": "VALID", "stride_d": 1, "stride_h": 1, "stride_w": 1}
DOUBLING = {"padding": "SAME", "stride_h": 2, "stride_w": 2}
# Taken before any test has registered an operator of its own.
BUILT_IN = supported_operators()


def lstm(g):
    matrices = [floats(4, 5, seed=k) for k in range(4)] + [floats(4, 4, seed=k) for k in range(4)]
    biases, state = [floats(4, seed=k) for k in range(4)], [g.variable((2, 4)) for _ in range(2)]
    operands = g.input((2, 3, 5)), *matrices, None, None, None, *biases, None, None, *state
    return g.op("UNIDIRECTIONAL_SEQUENCE_LSTM", *operands, fused_activation_function="TANH")


@pytest.mark.parametrize(
    ("build", "macs", "bias_adds", "parameters"),
    [
        (lambda g: g.op("CONV_2D", g.input((2, 4, 6, 4)), floats(6, 3, 1, 2), floats(6), **DOUBLING), 432, 72, 42),
        (lambda g: g.op("DEPTHWISE_CONV_2D", g.input((1, 4, 5, 2)), floats(1, 3, 2, 4), None, **CONV), 480, 0, 24),
        (lambda g: g.op("CONV_3D", g.input((1, 3, 3, 4, 2)), floats(2, 2, 2, 2, 5), None, **CUBE), 960, 0, 80),
        (
            lambda g: g.op("TRANSPOSE_CONV", [1, 4, 6, 5], floats(5, 3, 3, 2), g.input((1, 2, 3, 2)), **DOUBLING),
            *(540, 0, 90),
        ),
        (
            lambda g: g.op(
                "CONV_3D_TRANSPOSE", [1, 3, 3, 3, 5], floats(2, 2, 2, 5, 3), g.input((1, 2, 2, 2, 3)), **CUBE
            ),
            *(960, 0, 120),
        ),
        (lambda g: g.op("FULLY_CONNECTED", g.input((2, 3, 7)), floats(5, 7), floats(5)), 210, 30, 40),
        (lambda g: g.op("BATCH_MATMUL", g.input((4, 1, 7, 3)), g.input((2, 7, 5)), adj_x=True), 840, 0, 0),
        (lambda g: g.op("RNN", g.input((2, 5)), floats(3, 5), floats(3, 3), floats(3), g.variable((2, 3))), 48, 6, 27),
        (
            lambda g: g.op("SVDF", g.input((2, 5)), floats(6, 5), floats(6, 4), floats(3), g.variable((2, 24)), rank=2),
            *(108, 6, 57),
        ),
        (lstm, 6 * 4 * (20 + 16), 6 * 16, 160),
    ],
)
def test_counts_with_no_declared_shapes(build, macs, bias_adds, parameters):
    g = Graph()
    summary = summarize(write(g.output(build(g))))
    assert (summary.macs, summary.operators[0].bias_adds, summary.parameters) == (macs, bias_adds, parameters)
    assert summary.notes == summary.unsupported == ()


def test_stale_shapes_do_not_count():
    model = model_object(conv_graph())
    next(tensor for tensor in model.subgraphs[0].tensors if tensor.name == "image").shape = [1, 12, 10, 3]
    summary = summarize(pack(model))
    assert (summary.macs, summary.outputs[0].shape, summary.notes) == (4 * CONV_MACS, (1, 12, 10, 4), ())
    assert summarize(conv_model(), shapes={"image": (3, 6, 5, 3)}).macs == 3 * CONV_MACS


def test_open_sizes_are_flagged():
    g = Graph()
    summary = summarize(write(g.output(g.op("FULLY_CONNECTED", g.input((None, 7), name="x"), floats(5, 7), None))))
    assert (summary.macs, summary.notes) == (35, ("some sizes are open; the counts are for x as [1, 7]",))


def test_elementwise_work_is_kept_apart():
    totals = summarize(conv_model()).by_type
    assert [(name, t.macs, t.bias_adds, t.elementwise) for name, t in totals.items()] == [
        ("CONV_2D", CONV_MACS, 120, 0),
        ("LOGISTIC", 0, 0, 120),
    ]


def test_shared_weights_count_once_and_go_to_their_first_user():
    g = Graph()
    half = g.constant(floats(4, 4).astype(np.float16), name="w")
    x, unpacked = g.input((1, 4)), g.op("DEQUANTIZE", half, dtype="float32")
    twin = g.constant(half.data)
    for weights in (unpacked, unpacked, g.op("DEQUANTIZE", twin, dtype="float32")):
        x = g.op("FULLY_CONNECTED", x, weights, None)
    model = model_object(g.output(g.op("RESHAPE", x, [4])))
    model.subgraphs[0].tensors[twin.index].buffer = model.subgraphs[0].tensors[half.index].buffer
    summary = summarize(pack(model))
    assert [(w.name, w.dtype, w.size, w.bytes) for w in summary.weights] == [("w", "float16", 16, 32)]
    assert [op.parameters for op in summary.operators] == [0, 0, 16, 0, 0, 0]
    assert (summary.macs, summary.by_type["DEQUANTIZE"].elementwise) == (48, 0)


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [
        (Quantized("int8", 0.5), 0.5),
        (Quantized("int8", [0.5, 2]), [[0.5], [2]]),
        (Quantized("int4", [[0.5, 2], [1, 4]], block_size=2), [[0.5, 0.5, 2, 2], [1, 1, 4, 4]]),
    ],
)
def test_statistics_are_of_the_real_values(dtype, scale):
    g, stored = Graph(), np.array([[1, -3, 5, 7], [0, 2, -6, 4]])
    data = write(g.output(g.op("FULLY_CONNECTED", g.input((1, 4)), g.constant(stored, dtype), None)))
    (weight,) = summarize(data).weights
    assert (weight.mean, weight.std) == pytest.approx((np.mean(stored * np.array(scale)), np.std(stored * scale)))


def test_a_subgraph_counts_at_each_call_and_loops_are_flagged():
    main, inner = Graph(), Graph()
    inner.output(inner.op("FULLY_CONNECTED", inner.input((1, 4)), floats(4, 4), None, shape=(1, 4)))
    x = main.input((1, 4))
    for _ in range(3):
        x = main.op("STABLEHLO_COMPOSITE", x, decomposition_subgraph_index=1)
    summary = summarize(write(main.output(x), inner))
    assert (summary.macs, summary.parameters) == (48, 16)
    loop = next(case for case in CASES if case.operators[0] == "WHILE")
    assert "each loop is counted for one trip" in summarize(loop.data).notes


def test_an_operator_without_a_rule_is_flagged_until_one_is_registered(monkeypatch):
    monkeypatch.setattr(counting, "_REGISTERED", dict(counting._REGISTERED))
    data = custom_model("Blur", taps=5)
    summary = summarize(data)
    assert (summary.macs, summary.operators[0].not_counted) == (0, "no counting rule")
    assert any("Blur is not counted" in note for note in summary.notes)
    assert "register_operator" in summary.unsupported[0]

    register_counting_rule("Blur", lambda inputs, outputs, options: np.prod(outputs[0]) * options["taps"])
    assert json.loads(json.dumps(summarize(data).to_dict()))["macs"] == 20
    for name in ("Blur", "CONV_2D", "RESHAPE"):
        with pytest.raises(InputError, match="already"):
            register_counting_rule(name, lambda *_: 0)


def test_every_supported_operator_is_counted():
    for name in BUILT_IN.intersection(builtin_operators()):
        assert facts(name).work == "none" or counting.rule_for(name), name
    for case in {case.operators[0]: case for case in CASES}.values():
        assert not [op for op in summarize(case.data).operators if "rule" in op.not_counted], case.id


def test_metadata_and_signatures():
    first, second = conv_graph(), conv_graph("other")
    summary = summarize(specimens.with_metadata(model_object(first, second, signatures={"a": first, "b": second})))
    assert [info.name for info in summary.signatures["b"].inputs] == ["other"]
    assert (summary.metadata, summary.labels) == ({"name": "pets"}, {"labels.txt": ("cat", "dog")})
    assert summary.normalization["image"].mean == (127.5,)
    assert summary.notes == ("the model has other signatures, which are not counted",)


def test_a_bundle_adds_up_its_models():
    summary = summarize(bundle({"a.tflite": conv_model(), "b.tflite": conv_model(seed=1)}))
    assert (list(summary.models), summary.macs, summary.parameters) == (["a", "b"], 2 * CONV_MACS, 224)


def test_the_palm_detector():
    assert summarize(shared("corpus/mediapipe/palm_detection_full.tflite")).macs == 337_333_248


def test_inspect_loads_neither_onnx_nor_its_runtime(tmp_path):
    (tmp_path / "m.tflite").write_bytes(conv_model())
    command = [sys.executable, "-X", "importtime", "-m", "lite2onnx", "inspect", "--params", tmp_path / "m.tflite"]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    modules = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "lite2onnx.translate.registry" in modules
    assert not modules & {"onnx", "onnxruntime"}


def test_a_model_too_large_to_run_is_counted_as_declared():
    g = Graph()
    y = g.op("BATCH_MATMUL", *[g.input((4000, 4000))] * 2, shape=(4000, 4000))
    summary = summarize(write(g.output(y)))
    assert summary.macs == 4000**3
    assert "unchecked, because the model is too large" in summary.notes[0]
