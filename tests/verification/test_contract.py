"""The contract of docs/verification.md: what is right passes, and what is wrong does not."""

import subprocess
import sys
from functools import partial

import numpy as np
import onnx
import pytest

from lite2onnx import (
    InputError,
    Reference,
    Runner,
    UnsupportedError,
    VerificationError,
    VerificationWarning,
    convert,
    verify,
)
from lite2onnx.backends.devices.cpu import AS_WRITTEN
from lite2onnx.backends.sessions.session import OrtSession
from lite2onnx.options import Options
from lite2onnx.program import load
from lite2onnx.verification.agreement import Bound, compare
from lite2onnx.verification.graphs import provenance_of
from lite2onnx.verification.matching import with_state
from lite2onnx.verification.reference import ReferenceModel
from lite2onnx.verification.verifier import Verifier
from tests.support.environment import shared
from tests.support.graphs import as_another_tools, change_constant, copy, nodes, set_attribute, spoil_result
from tests.support.networks import accumulator, conv, detector, noise, unary
from tests.support.tflite_writer import Graph, Quantized, write

pytestmark = pytest.mark.filterwarnings("error::lite2onnx.VerificationWarning")


def chain(*steps, shape=(4, 6)):
    """Each step is an operator's name and its constant operands."""
    g = Graph()
    x = g.input(shape)
    for name, *operands in steps:
        x = g.op(name, x, *operands)
    return write(g.output(x))


def spoiled(data, **how):
    model = convert(data)
    return spoil_result(model, model.graph.output[0].name, **how)


def test_a_report_has_the_error_of_each_output():
    report = verify(detector(), convert(detector()))
    assert (report.ok, list(report.errors), report.divergence) == (True, ["boxes", "scores"], None)
    assert report.max_diff < 1e-5


@pytest.mark.parametrize("peak", [1e-9, 1e-4, 0.08, 1, 1e6])
def test_the_tolerance_follows_each_outputs_own_peak(peak):
    data = chain(("MUL", peak * 1.0))
    assert verify(data, spoiled(data, operand=1.000001)).ok
    assert not verify(data, spoiled(data, operand=1.0001)).ok
    assert not verify(data, spoiled(data, operand=1.004), tolerance=0.003).ok
    assert verify(data, spoiled(data, operand=1.004), tolerance=0.01).ok


def test_sums_that_cancel_are_not_held_to_their_noise():
    g = Graph()
    x = g.input((3, 1000))
    centred = g.op("SUB", x, g.op("MEAN", x, [1], keep_dims=True))
    assert verify(write(g.output(g.op("MEAN", centred, [1])))).ok


@pytest.mark.parametrize(
    "steps",
    [
        [("LOG",)],
        [("SUB", 0.7), ("SQRT",)],
        [("NEG",), ("RSQRT",)],
        [("SUB", 50.0), ("RELU",)],
        [("TANH",), ("SUB", 2.0), ("RELU",)],
        [("SQUARE",), ("NEG",), ("SUB", 1.0), ("SQRT",)],
    ],
    ids=["log", "shifted root", "negative domain", "far threshold", "always zero", "always NaN"],
)
def test_a_fault_cannot_hide_behind_zeros_or_nan(steps):
    data = chain(*steps)
    assert (report := verify(data)).ok
    assert not report.unproven
    assert not verify(data, spoiled(data)).ok


def test_a_detector_that_finds_nothing_in_noise_is_still_checked():
    g = Graph()
    scores = g.op("MUL", g.op("LOGISTIC", g.input((1, 30, 3))), 0.1)
    anchors = np.random.default_rng(0).uniform(0.3, 0.7, (30, 4)).astype(np.float32)
    options = {"max_detections": 20, "max_classes_per_detection": 1, "num_classes": 2, "nms_score_threshold": 0.5}
    options |= {"nms_iou_threshold": 0.3, "x_scale": 10.0, "y_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    boxes = g.op("TANH", g.input((1, 30, 4)))
    data = write(g.output(*g.multi("TFLite_Detection_PostProcess", boxes, scores, anchors, results=4, **options)))
    assert Runner(data, device="cpu").attempts[0].adopted
    change_constant(model := convert(data), nodes(model, "NonMaxSuppression")[0], 3, lambda overlap: overlap * 3)
    assert "with seeded values" in verify(data, model).reason


def test_an_output_that_is_always_zero_is_not_called_proven():
    data = unary("ZEROS_LIKE")
    with pytest.warns(VerificationWarning, match="all zeros"):
        assert Runner(data, device="cpu").device == "cpu"
    assert verify(data).unproven == ("t1",)
    assert not verify(data, as_another_tools(convert(data))).ok


def test_indices_are_drawn_from_each_tables_own_range():
    g = Graph()
    rows = [g.op("GATHER", noise(size, 3), g.input((40,), "int32"), dtype="float32") for size in (2, 500)]
    quotient = g.op("FLOOR_DIV", g.input((40,), "int32"), g.input((40,), "int32"))
    data = write(g.output(g.op("ADD", *rows), quotient))
    assert verify(data).ok
    assert not verify(data, spoiled(data)).ok


def test_samples_serve_where_no_input_can_be_guessed():
    g = Graph()
    data = write(g.output(g.op("GATHER", noise(4), g.op("SUB", g.input((2,), "int32", "ids"), 7000), dtype="float32")))
    with pytest.raises(VerificationError, match="pass samples"):
        verify(data)
    with pytest.warns(VerificationWarning, match="pass samples"):
        assert Runner(data).device == "reference"
    ids = np.array([7000, 7003], np.int32)
    assert Runner(data, device="cpu", samples=[ids, {"ids": ids[::-1]}, [ids]]).device == "cpu"


def test_samples_find_a_fault_that_seeded_inputs_miss():
    data = unary("RELU")
    model = spoiled(data, op_type="Min", operand=100)
    assert verify(data, model).ok
    assert not verify(data, model, samples=[noise(2, 5) * 1000]).ok


@pytest.mark.parametrize("operator", ["ARG_MAX", "TOPK_V2"])
def test_near_ties_may_fall_either_way_but_a_wrong_rule_is_caught(operator):
    g = Graph()
    x = g.input((64, 16))
    nearly_one = g.op("ADD", g.op("SQUARE", g.op("SIN", x)), g.op("SQUARE", g.op("COS", x)))
    if operator == "ARG_MAX":
        g.output(g.op("ARG_MAX", nearly_one, 1, dtype="int32", output_type="INT32"))
    else:
        g.output(g.multi("TOPK_V2", nearly_one, 3, results=["float32", "int32"])[1])
    model = spoil_result(convert(data := write(g)), nodes(convert(data), "Sin")[0].output[0], operand=1 + 2e-7)
    report = verify(data, model)
    assert (report.ok, report.stepwise, report.max_diff > 0) == (True, True, True)
    (node,) = nodes(model, "ArgMax") + nodes(model, "TopK")
    node.attribute.append(
        onnx.helper.make_attribute(*("select_last_index", 1) if node.op_type == "ArgMax" else ("largest", 0))
    )
    assert verify(data, model).divergence.operator == operator


def test_state_is_checked_over_several_steps():
    model = convert(accumulator())
    assert not verify(accumulator(), spoil_result(copy(model), model.graph.output[1].name, operand=0.5)).ok


def test_open_dimensions_are_checked_at_sizes_of_both_parities():
    data = detector((1, None, None, 3))
    model = convert(data)
    assert verify(data, model).ok
    for node in nodes(model, "Mod"):
        change_constant(model, node, 1, lambda stride: 1)
    assert not verify(data, model).ok


def test_open_dimensions_are_probed_at_sizes_that_every_window_fits():
    g = Graph()
    x = conv(g, g.input((1, None, None, 3)), 3, 4, size=8, stride=8, padding="VALID")
    assert verify(write(g.output(conv(g, x, 4, 2, size=7, padding="VALID")))).ok


def test_another_tools_model_is_matched_by_name_or_described_by_options(tmp_path):
    model = as_another_tools(convert(detector()))
    model.graph.output.reverse()
    onnx.save(model, tmp_path / "other.onnx")
    assert verify(detector(), tmp_path / "other.onnx").ok
    set_attribute(nodes(model, "Conv")[0], "pads", [1, 1, 0, 0])
    assert (verify(detector(), model).ok, verify(detector(), model).divergence) == (False, None)
    channel_first = as_another_tools(convert(detector(), layout="nchw"))
    assert "give layout" in verify(detector(), channel_first).reason
    assert verify(detector(), channel_first, layout="nchw").ok


def test_our_own_model_with_swapped_outputs_fails():
    model = convert(detector())
    model.graph.output.reverse()
    assert "output 'boxes' is off" in verify(detector(), model).reason


def test_a_conversion_of_another_file_is_named_as_such():
    assert "from another file" in verify(unary("RELU"), convert(unary("NEG"))).reason


@pytest.mark.parametrize(
    ("actual", "expected", "agrees"),
    [
        ([np.nan, 1], [np.nan, 1], True),
        ([0, 1], [np.nan, 1], False),
        ([np.inf, 1], [-np.inf, 1], False),
        ([np.inf, 2], [np.inf, 1], False),
    ],
)
def test_nan_and_infinity_must_be_where_the_reference_has_them(actual, expected, agrees):
    assert (not compare(np.array(actual, "f4"), np.array(expected, "f4"), Bound(2e-3)).fault) == agrees


@pytest.mark.slow
def test_a_fault_in_any_operator_of_the_palm_detector_is_traced_to_it():
    path = shared("corpus/mediapipe/palm_detection_full.tflite")
    model = convert(path)
    program = load(path, Options())
    locations = provenance_of(model).locations
    computing = [op for op in program.entry.graph.ops if op.name != "DEQUANTIZE"]
    assert len(computing) == 139
    # `verify` once, then its parts, which spares finding the probes again for each operator.
    report = verify(path, spoil_result(copy(model), locations[computing[70].outputs[0]].name))
    assert report.divergence.index == computing[70].position
    verifier = Verifier(ReferenceModel(program), (), 2e-3)
    for op in computing:
        faulty = spoil_result(copy(model), locations[op.outputs[0]].name, operand=1.01)
        assert (
            verifier.trace(faulty, lambda graph: with_state(OrtSession(graph, AS_WRITTEN, 1), graph)).index
            == op.position
        )


def test_the_callers_graph_is_left_as_it_was():
    model = convert(accumulator())
    before = model.SerializeToString()
    assert verify(accumulator(), model).ok
    assert model.SerializeToString() == before


def test_target_chooses_a_fresh_conversion_and_no_other():
    assert verify(detector(), target="gpu").ok
    with pytest.raises(InputError, match="fresh conversion"):
        verify(detector(), convert(detector()), target="gpu")


def test_a_checked_tensor_may_be_the_next_state_too():
    g = Graph()
    total = g.op("ADD", g.input((1, 3)), 1.0)
    g.multi("ASSIGN_VARIABLE", g.op("VAR_HANDLE", dtype="resource", container="", shared_name="v"), total, results=[])
    data = write(g.output(g.op("QUANTIZE", total, dtype=Quantized("int8", 0.1))))
    assert verify(data).ok
    model = convert(data)
    assert verify(data, spoil_result(model, nodes(model, "Add")[0].output[0])).divergence.index == 0


def test_a_quantized_score_that_stays_at_zero_is_checked_from_seeded_logits():
    g = Graph()
    logit = g.op("ADD", g.input((1, 1), Quantized("int8", 0.01)), g.constant([-100], Quantized("int8", 0.2)),
                 dtype=Quantized("int8", 0.2))  # fmt: skip
    score = g.op("LOGISTIC", logit, dtype=Quantized("int8", 1 / 256, -128))
    data = write(g.output(g.op("QUANTIZE", score, dtype=Quantized("uint8", 1 / 256))))
    assert Runner(data, device="cpu").attempts[0].adopted
    model = convert(data)
    assert not verify(data, spoil_result(model, nodes(model, "Sigmoid")[0].output[0])).ok


@pytest.mark.parametrize("run", [Reference, partial(Runner, device="reference"), convert])
def test_batch_is_refused_everywhere_for_a_model_that_mixes_samples(run):
    with pytest.raises(UnsupportedError, match="mixes the samples"):
        run(chain(("TRANSPOSE", [1, 0]), shape=(1, 6)), batch=2)


def test_verification_imports_no_runtime():
    code = "import sys; sys.modules['onnxruntime'] = None; import lite2onnx.verification.verifier"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_an_output_that_the_graph_takes_from_before_a_reshape_is_not_blamed():
    g, rng = Graph(), np.random.default_rng(0)
    y = g.op("FULLY_CONNECTED", g.input((1, 6, 10, 3)), rng.random((1, 3), np.float32), None, keep_num_dims=True)
    data = write(g.output(g.op("TANH", g.op("CONCATENATION", y, y, axis=3)), y))
    assert verify(data, convert(data, layout="nchw")).ok
