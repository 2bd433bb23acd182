"""Errors, warnings and reports name their cause, and the caller's line."""

import threading

import numpy as np
import pytest

import lite2onnx
from lite2onnx.cli import main
from tests.hands import toy
from tests.support.environment import shared
from tests.support.networks import accumulator, quantized_network, unary
from tests.support.tflite_writer import Graph, write

X = np.ones((1, 3), np.float32)


@pytest.mark.parametrize("model", [accumulator(), unary("NEG", (1, 3))], ids=["stateful", "stateless"])
def test_a_run_that_is_overtaken_by_close(model, monkeypatch):
    runner = lite2onnx.Runner(model, "cpu")
    state = runner._open_state()
    run = state.run

    def overtaken(*arguments):
        closing = threading.Thread(target=runner.close)
        closing.start()
        closing.join()
        return run(*arguments)

    monkeypatch.setattr(state, "run", overtaken)
    with pytest.raises(lite2onnx.Lite2OnnxError, match=r"^the runner is closed$"):
        runner.run(X)


def test_an_array_of_the_other_byte_order():
    with pytest.raises(lite2onnx.InputError, match=r"not \w+-endian float32\[1, 3\]; change its byte order"):
        lite2onnx.Reference(accumulator()).run(X.astype(X.dtype.newbyteorder()))


def milliseconds():
    with lite2onnx.HandTracker(toy.task(), smoothing=True, device="cpu") as tracker:
        for timestamp in (0, 40):
            tracker.track(toy.scene(), timestamp)


def not_portable():
    g = Graph()
    lite2onnx.convert(write(g.output(g.op("WHERE", g.input((4,), "bool"), dtype="int64"))), target="portable")


QUANTIZED = quantized_network(blocks=1, width=8)


@pytest.mark.parametrize(
    "call",
    [
        lambda: lite2onnx.convert(QUANTIZED, precision="float16"),
        lambda: lite2onnx.verify(QUANTIZED, precision="float16"),
        lambda: lite2onnx.Runner(QUANTIZED, "cpu", precision="float16"),
        not_portable,
        lambda: lite2onnx.Runner(unary("ZEROS_LIKE"), "cpu"),
        milliseconds,
    ],
)
def test_warnings_point_at_the_caller(call):
    with pytest.warns(UserWarning) as caught:
        call()
    assert {warning.filename for warning in caught} == {__file__}


@pytest.mark.slow
def test_a_detector_whose_near_ties_change_places(capsys, tmp_path):
    model = shared("metadata/ssd_detector.tflite")
    report = lite2onnx.verify(model)
    assert report.ok
    assert "TFLite_Detection_PostProcess:1" in report.reordered, "the classes"
    assert "TFLite_Detection_PostProcess:3" not in report.reordered, "the count"
    with pytest.raises(SystemExit):
        main(["convert", str(model), "-o", str(tmp_path / "out.onnx")])
    for text in (str(report), str(lite2onnx.Runner(model, "cpu").attempts[0]), capsys.readouterr().out):
        assert "near ties changed places" in text
        assert "max |diff|" not in text


def test_rounding_alone_is_not_called_a_tie():
    report = lite2onnx.verify(QUANTIZED)
    assert (report.stepwise, report.reordered) == (True, ())
