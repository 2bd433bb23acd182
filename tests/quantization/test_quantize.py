"""`quantize=True`: docs/quantization.md states the contract."""

import json
import pickle

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

import lite2onnx_reference
from lite2onnx import InputError, InvalidModelError, Reference, Runner, VerificationWarning, convert, verify
from lite2onnx.cli import main
from lite2onnx.passes.quantization.cost import CostModel
from lite2onnx.runtime import trials
from tests.support.networks import POOL, conv, depthwise, detector, noise, quantized_network
from tests.support.tflite_writer import Graph, Quantized, write

SHAPE = (1, 12, 12, 3)
RELU = {"fused_activation_function": "RELU"}
RELU6 = {"fused_activation_function": "RELU6"}
pytestmark = pytest.mark.filterwarnings("ignore:the model does not state the range")


@pytest.fixture
def whatever_the_time(monkeypatch):
    """These networks are too small to gain."""
    monkeypatch.setattr(CostModel, "worthwhile", lambda self, layers: list(layers))


def pictures(count, seed=1, shape=SHAPE):
    return [np.random.default_rng([seed, k]).random(shape, np.float32) for k in range(count)]


def network(body, shape=SHAPE):
    """`body` takes and gives 16 channels."""
    g = Graph()
    x = body(g, conv(g, g.input(shape, name="image"), 3, 16, **RELU6))
    return write(g.output(conv(g, x, 16, 6, size=1)))


def inverted_residuals(g, x):
    x = conv(g, x, 16, 16, size=1)
    for _ in range(2):
        wide = depthwise(g, conv(g, x, 16, 32, size=1, **RELU6), 32, **RELU6)
        x = g.op("ADD", x, conv(g, wide, 32, 16, size=1))
    return x


def separate_clamps(g, x):
    y = g.op("RELU", conv(g, x, 16, 16))
    return g.op("RELU6", g.op("ADD", y, conv(g, y, 16, 16)))


def padded_shortcut(g, x):
    x = conv(g, x, 16, 8, size=1)
    shortcut = g.op("PAD", g.op("MAX_POOL_2D", x, **POOL), [[0, 0], [0, 0], [0, 0], [0, 8]])
    padded = g.op("PAD", x, [[0, 0], [0, 1], [0, 1], [0, 0]])
    return g.op("ADD", shortcut, conv(g, padded, 8, 16, stride=2, padding="VALID"), **RELU)


def joined_branches(g, x):
    branches = conv(g, x, 16, 8, **RELU6), conv(g, x, 16, 8, size=1)
    joined = g.op("AVERAGE_POOL_2D", g.op("CONCATENATION", *branches, axis=3), **POOL)
    return conv(g, g.op("RESIZE_NEAREST_NEIGHBOR", joined, [12, 12]), 16, 16, size=1)


def float_in_between(g, x):
    y = conv(g, x, 16, 16, size=1)
    return g.op("ADD", y, conv(g, g.op("PRELU", y, noise(16)), 16, 16, dilation_h_factor=2, dilation_w_factor=2))


def uneven_channels(g, x):
    """One scale for the whole tensor would leave the small channels no step at all."""
    sizes = np.geomspace(1, 40, 16, dtype=np.float32)
    options = {"padding": "VALID", "stride_h": 1, "stride_w": 1}
    x = g.op("CONV_2D", x, noise(16, 1, 1, 16) * sizes[:, None, None, None], 30 * sizes, **options)
    return g.op("CONV_2D", x, noise(16, 1, 1, 16, seed=1) / sizes, None, **options)


def dynamic_range(g, x):
    stored = np.random.default_rng(0).integers(-127, 128, (16, 3, 3, 16))
    kernel = g.constant(stored, Quantized("int8", np.linspace(1e-3, 2e-3, 16), axis=0))
    return g.op("CONV_2D", x, kernel, noise(16), padding="SAME", stride_h=1, stride_w=1)


def cancelling(g, x):
    """All that survives is the small difference of two large channels, which 8 bits cannot hold."""
    options = {"padding": "VALID", "stride_h": 1, "stride_w": 1}
    large = 1000 * noise(16, 1, 1, 16)
    pairs = g.op("CONV_2D", x, np.concatenate([large + noise(16, 1, 1, 16, seed=1), large]), None, **options)
    difference = np.hstack([np.eye(16), -np.eye(16)]).astype(np.float32)[:, None, None]
    x = g.op("CONV_2D", pairs, difference, None, **options)
    return conv(g, conv(g, x, 16, 16, **RELU), 16, 16, **RELU)


def distance(data, runner, x):
    (expected,) = Reference(data).run(x).values()
    (actual,) = runner.run(x).values()
    return np.sqrt(np.mean((actual - expected) ** 2)) / (2 * expected.std())


def exit_code(arguments):
    with pytest.raises(SystemExit) as ended:
        main(arguments)
    return ended.value.code


def record_of(model):
    return next(entry for entry in model.metadata_props if entry.key == "lite2onnx.quantization")


BODIES = inverted_residuals, separate_clamps, padded_shortcut, joined_branches, float_in_between, uneven_channels


@pytest.mark.parametrize("body", [*BODIES, dynamic_range])
def test_every_kind_of_layer_runs_on_integers_and_stays_near_the_float_model(body, whatever_the_time):
    data = network(body)
    runner = Runner(data, "cpu", 1, quantize=True, samples=pictures(8))
    assert "tuned graph" in runner.attempts[-1].detail
    assert list(map(len, runner.quantization.in_float.values())) == [1]  # the head
    assert 0 < distance(data, runner, pictures(1, seed=2)[0]) < 0.025


def test_a_file_verifies_from_itself_and_its_source_without_its_samples(whatever_the_time, tmp_path):
    data = network(inverted_residuals)
    model = convert(data, quantize=True, samples=pictures(8))
    onnx.save(model, tmp_path / "model.onnx")
    report = verify(data, tmp_path / "model.onnx")
    assert report.ok and report.stepwise
    assert report.quantization.calibrated_on == "samples"
    # Those that calibrated it are not used to check it.
    assert verify(data, model, samples=pictures(8)).quantization == report.quantization
    assert pickle.loads(pickle.dumps(report)) == report


def test_one_wrong_weight_is_traced_to_its_operator(whatever_the_time):
    data = network(inverted_residuals)
    model = convert(data, quantize=True)
    (kernel,) = (tensor for tensor in model.graph.initializer if list(tensor.dims) == [16, 16, 1, 1])
    values = numpy_helper.to_array(kernel).copy()
    values[3, 5] ^= 8
    kernel.CopyFrom(numpy_helper.from_array(values, kernel.name))
    assert verify(data, model).divergence.index == 1


@pytest.mark.slow
def test_the_same_input_gives_the_same_bytes_and_batch_and_layout_change_nothing(whatever_the_time):
    data = network(inverted_residuals)
    model = convert(data, quantize=True)
    assert convert(data, quantize=True).SerializeToString() == model.SerializeToString()
    batched = convert(data, quantize=True, batch=2, layout="nchw")
    assert record_of(batched) == record_of(model)
    assert verify(data, batched).ok


@pytest.mark.parametrize("target", ["plain", "cpu"])
def test_no_two_products_in_a_file_can_saturate(target, whatever_the_time):
    graph = convert(network(padded_shortcut), quantize=True, target=target).graph
    kernels = [numpy_helper.to_array(tensor) for tensor in graph.initializer if len(tensor.dims) == 4]
    signed = [np.sort(kernel.reshape(len(kernel), -1).astype(int)) for kernel in kernels if kernel.dtype == np.int8]
    assert len(signed) == 3
    assert 120 < max(max(rows[:, -2:].sum(1).max(), -rows[:, :2].sum(1).min()) for rows in signed) <= 128


@pytest.mark.parametrize("saturates", [False, True])
def test_a_runner_takes_full_weights_only_where_products_cannot_saturate(saturates, whatever_the_time, monkeypatch):
    monkeypatch.setattr(trials, "int8_products_saturate", lambda: saturates)
    data = network(separate_clamps)
    (ours,) = Runner(data, "reference", quantize=True).run(*pictures(1)).values()
    (as_in_a_file,) = Reference(data, quantize=True).run(*pictures(1)).values()
    assert np.array_equal(ours, as_in_a_file) == saturates


def test_the_budget_sends_the_ruinous_layers_back_to_float(whatever_the_time):
    data = network(cancelling)
    x = pictures(1, seed=2)[0]
    assert distance(data, Runner(data, "cpu", 1, quantize=True, quantize_budget=1000), x) > 0.2
    runner = Runner(data, "cpu", 1, quantize=True)
    assert runner.quantization.in_float["on integers they would exceed the budget"] == (1, 2)
    assert runner.quantization.on_integers == (0, 3, 4)
    assert distance(data, runner, x) < 0.025


def test_a_budget_of_zero_gives_the_float_graph_and_verify_holds_a_file_to_the_budget(whatever_the_time):
    data = network(separate_clamps)
    assert convert(data, quantize=True, quantize_budget=0).graph == convert(data).graph
    report = verify(data, convert(data, quantize=True), quantize_budget=1e-4)
    assert not report.ok
    assert "from the float model's, and quantize_budget allows" in report.reason


def test_an_error_that_a_probability_hides_is_found_in_its_logits(whatever_the_time):
    g = Graph()
    x = cancelling(g, conv(g, g.input(SHAPE), 3, 16, **RELU6))
    data = write(g.output(g.op("LOGISTIC", g.op("SUB", conv(g, x, 16, 1), np.float32(30)))))
    runner = Runner(data, "cpu", 1, quantize=True, quantize_budget=0.03)
    assert runner.run(*pictures(1)).popitem()[1].max() < 1e-6
    assert "on integers they would exceed the budget" in runner.quantization.in_float


def test_a_large_constant_pattern_does_not_hide_a_ruined_signal(whatever_the_time):
    g = Graph()
    x = conv(g, cancelling(g, conv(g, g.input(SHAPE), 3, 16, **RELU6)), 16, 6)
    data = write(g.output(g.op("ADD", x, 1000 * noise(6))))
    assert "on integers they would exceed the budget" in Runner(data, "cpu", 1, quantize=True).quantization.in_float


@pytest.mark.slow
def test_wide_layers_go_to_integers_and_prelu_between_them_keeps_them_in_float():
    def stack(activate):
        g = Graph()
        x = g.input((1, 28, 28, 3))
        for depth in (3, *[96] * 7):
            x = activate(g, conv(g, x, depth, 96, size=1))
        return write(g.output(x))

    assert len(verify(stack(lambda g, x: g.op("RELU6", x)), quantize=True).quantization.on_integers) >= 6
    data = stack(lambda g, x: g.op("PRELU", x, noise(96)))
    model = convert(data, quantize=True)
    assert model.graph == convert(data).graph
    assert "with PRELU in float between them" in str(verify(data, model))


@pytest.mark.parametrize(
    ("data", "says"),
    [
        (detector(), "too narrow or too small"),
        (quantized_network(blocks=1), "0 of 0 convolutions"),
        (network(separate_clamps, shape=(1, 1, 40, 3)), "needs samples"),
    ],
    ids=["small", "quantized already", "no picture"],
)
def test_the_report_says_why_a_model_stays_as_it_is(data, says):
    report = verify(data, quantize=True)
    assert report.ok and not report.quantization.on_integers
    assert says in str(report)


def test_a_guessed_range_is_told_of_and_an_input_beyond_it_warns_once(whatever_the_time):
    data = network(separate_clamps)
    with pytest.warns(VerificationWarning, match="does not state the range of 'image'"):
        convert(data, quantize=True)
    runner = Runner(data, "cpu", 1, quantize=True)
    (x,) = pictures(1)
    with pytest.warns(VerificationWarning, match="'image' reaches 25.*quantized for -") as caught:
        for scaled in (x, 2 * x - 1, 255 * x, 255 * x):
            runner.run(scaled)
    assert len(caught) == 1


def test_the_cache_keeps_the_calibration_under_its_samples(whatever_the_time, tmp_path, monkeypatch):
    def key(samples):
        return Runner(network(separate_clamps), "cpu", 1, quantize=True, samples=samples, cache=tmp_path).cache_key

    first = key(pictures(4))
    assert key(pictures(4, seed=2)) != first
    monkeypatch.setattr(lite2onnx_reference.Interpreter, "run", None)
    assert key(pictures(4)) == first


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"quantize": True, "target": "gpu"}, "use target='plain' or 'cpu'"),
        ({"quantize": True, "target": "portable"}, "use target='plain' or 'cpu'"),
        ({"quantize": True, "precision": "float16"}, "cannot be combined"),
        ({"quantize": True, "dequantize": True}, "cannot be combined"),
        ({"quantize": True, "quantize_budget": -1}, "a share of an output's spread"),
        ({"quantize": True, "samples": pictures(1)}, "two samples or more"),
        ({"quantize_budget": 0.3}, "needs quantize=True"),
        ({"samples": pictures(2)}, "only to calibrate"),
    ],
)
def test_bad_options_are_explained(options, says):
    with pytest.raises(InputError, match=says):
        convert(network(separate_clamps), **options)


@pytest.mark.parametrize(
    "damage",
    [{"version": 2}, {"plan": None}, {"report": {}}, {"calibrating": 3}, {"channels": "AAAA"}, {"tensors": []}],
    ids=str,
)
def test_a_damaged_record_is_refused(damage, whatever_the_time):
    data = network(separate_clamps)
    model = convert(data, quantize=True)
    document = json.loads(record_of(model).value)
    (document if damage.keys() <= document.keys() else document["plan"]).update(damage)
    record_of(model).value = json.dumps(document)
    with pytest.raises(InvalidModelError, match="record of its quantization"):
        verify(data, model)


def test_a_file_is_not_taken_for_another_models_or_for_a_float_one(whatever_the_time):
    data = network(separate_clamps)
    assert "another file" in verify(network(joined_branches), convert(data, quantize=True)).reason
    with pytest.raises(InputError, match="not made with"):
        verify(data, convert(data), quantize=True)


def test_the_commands_calibrate_on_samples_and_say_what_was_done(whatever_the_time, tmp_path, capsys):
    (tmp_path / "m.tflite").write_bytes(network(separate_clamps))
    flags = []
    for number, x in enumerate(pictures(3)):
        np.save(tmp_path / f"{number}.npy", 255 * x)
        flags += ["--samples", str(tmp_path / f"{number}.npy")]
    assert exit_code(["convert", str(tmp_path / "m.tflite"), "--quantize", *flags]) == 0
    said = " ".join(capsys.readouterr().out.split())
    assert "quantized 3 convolutions, calibrated on your samples" in said
    assert "% from float" in said and "'image' goes from 0 to 25" in said
    assert exit_code(["verify", str(tmp_path / "m.tflite"), str(tmp_path / "m.onnx"), "--quantize-budget", "1e-5"]) == 1
