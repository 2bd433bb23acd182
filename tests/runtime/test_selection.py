"""Which device is adopted, and why the others are not."""

import time

import numpy as np
import pytest
from numpy.testing import assert_allclose

from lite2onnx import DeviceError, InputError, Reference, Runner, VerificationWarning, convert
from lite2onnx.backends import opening
from lite2onnx.backends.device import Setup
from lite2onnx.runtime import trials
from tests.support.graphs import nodes, set_attribute, spoil_result
from tests.support.networks import detector, noise, unary


def padding_on_the_wrong_side(graph):
    set_attribute(nodes(graph, "Conv")[0], "pads", [1, 1, 0, 0])


def dropped_bias(graph):
    nodes(graph, "Conv")[1].input.pop()


def swapped_outputs(graph):
    return lambda run: lambda *args: [*(outputs := run(*args))[1::-1], *outputs[2:]]


def not_a_number(graph):
    spoil_result(graph, "scores", operand=np.nan)


def stale_result(graph):
    results = []
    return lambda run: lambda *args: (results.append(run(*args)), list(results[0]))[1]


def exception(graph):
    def fail(*args):
        raise RuntimeError("the device was lost")

    return lambda run: fail


def wrong_dtype(graph):
    return lambda run: lambda *args: [output.astype(np.float64) for output in run(*args)]


def sound(graph):
    pass


FAULTS = {
    padding_on_the_wrong_side: "is off by",
    dropped_bias: "is off by",
    swapped_outputs: "is off by",
    not_a_number: "NaN",
    stale_result: "is off by",
    exception: "the device was lost",
    wrong_dtype: "is float64",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_faulty_device_gives_way_to_the_next(pretend, fault):
    pretend(cuda=fault, directml=sound)
    reported = []
    runner = Runner(detector(), report=reported.append)
    assert [(a.device, a.adopted) for a in runner.attempts] == [("cuda", False), ("directml", True)]
    assert (runner.device, tuple(reported)) == ("directml", runner.attempts)
    assert FAULTS[fault] in runner.attempts[0].reason
    assert "\n" not in str(runner.attempts[0])
    x = noise(1, 12, 10, 3)
    assert_allclose(runner.run(x)["boxes"], Reference(detector()).run(x)["boxes"], atol=1e-5)


@pytest.mark.parametrize("fault", FAULTS)
def test_a_named_device_that_disagrees_is_an_error(pretend, fault):
    pretend(cuda=fault)
    with pytest.raises(DeviceError, match=f"cannot use cuda: .*{FAULTS[fault]}"):
        Runner(detector(), device="cuda")


def test_without_a_sound_device_it_warns_and_runs_on_the_reference(pretend):
    pretend(cuda=dropped_bias, with_cpu=False)
    with pytest.warns(VerificationWarning, match="NumPy"):
        runner = Runner(detector())
    x = noise(1, 12, 10, 3)
    assert runner.device == runner.attempts[-1].device == "reference"
    np.testing.assert_equal(runner.run(x), Reference(detector()).run(x))


def test_a_rejection_is_explained_by_its_first_wrong_operator(pretend):
    pretend(cuda=dropped_bias)
    rejected, adopted = Runner(detector()).attempts
    divergence = rejected.explain()
    assert (divergence.index, divergence.operator, divergence.options["stride_h"]) == (4, "DEPTHWISE_CONV_2D", 2)
    assert divergence.input_shapes == ((1, 6, 5, 8), (1, 3, 3, 8), (8,))
    assert adopted.explain() is None


def test_a_tuned_graph_that_disagrees_gives_way_to_the_plain_one(monkeypatch):
    def translate(program, target):
        graph = real(program, target)
        return spoil_result(graph, "boxes") if target.name == "cpu" else graph

    real = trials.translate
    monkeypatch.setattr(trials, "translate", translate)
    assert Runner(detector(), device="cpu").attempts[0].detail == "plain graph"


def test_fastest_keeps_the_quickest_device_that_agrees(pretend):
    def slow(graph):
        return lambda run: lambda *args: (time.sleep(0.2), run(*args))[1]

    pretend(cuda=slow, webgpu=not_a_number)
    runner = Runner(detector(), device="fastest")
    assert [(a.device, a.adopted, a.ms is None) for a in runner.attempts] == [
        ("cuda", False, False),
        ("webgpu", False, True),
        ("cpu", True, False),
    ]
    assert runner.attempts[0].reason == "it agrees, but cpu is faster"


def test_a_provider_outside_the_build_never_passes_for_a_gpu():
    with pytest.raises(DeviceError, match=r"did not load|cannot be created"):
        opening.open_session(convert(unary("RELU")), Setup("VSINPUExecutionProvider"), 1)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"device": "gpu"}, "choose from auto"),
        ({"adapter": -1}, "adapter is a number"),
        ({"threads": 0}, "threads must be a positive"),
        ({"tolerance": float("nan")}, "tolerance is a share"),
        ({"layuot": "nchw"}, "unknown option: layuot"),
    ],
)
def test_bad_options_are_named(keywords, cause):
    with pytest.raises(InputError, match=cause):
        Runner(unary("RELU"), **keywords)
