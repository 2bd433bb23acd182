"""Verifying in another runtime, with a made-up `tract` that computes in ONNX's reference and misbehaves on demand."""

import sys
import tempfile
from pathlib import Path

import pytest

import lite2onnx
from tests.support.networks import accumulator, unary

LIBRARY = """
import os
from types import SimpleNamespace

import onnx as real_onnx
from onnx.reference import ReferenceEvaluator

print("a greeting on standard output", flush=True)


class Model:
    def load(self, path):
        self.graph = real_onnx.load(path)
        self.names = [value.name for value in self.graph.graph.input]
        {on_load}
        return self

    def run(self, arrays):
        {on_run}
        outputs = ReferenceEvaluator(self.graph).run(None, dict(zip(self.names, arrays)))
        return [SimpleNamespace(to_numpy=output.copy) for output in outputs]

    def input_count(self):
        return len(self.names)

    def input_name(self, position):
        return self.names[position]

    into_model = into_runnable = lambda self: self


onnx = Model
"""


@pytest.fixture
def verify(tmp_path, monkeypatch):
    """It also checks that the library stays out of this process, and that no file is left."""
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))

    def run(source, target="plain", on_load="", on_run=""):
        Path(tmp_path, "tract.py").write_text(LIBRARY.format(on_load=on_load, on_run=on_run))
        monkeypatch.syspath_prepend(tmp_path)
        report = lite2onnx.verify(source, lite2onnx.convert(source, target=target), device="tract")
        assert "tract" not in sys.modules
        assert not list(scratch.iterdir())
        return report

    return run


@pytest.mark.parametrize("target", ["plain", "portable"])
def test_state_is_fed_back(verify, target):
    report = verify(accumulator(), target)
    assert (report.ok, report.device) == (True, "tract")


def test_a_runtime_that_forgets_state_is_caught(verify):
    report = verify(accumulator(), on_run="arrays[1] = 0 * arrays[1]")
    assert not report.ok
    assert "--target portable" in report.reason


def test_state_that_is_taken_for_a_constant_is_explained(verify):
    assert "initializer" in verify(accumulator(), on_load="del self.names[1:]").reason


def test_a_crash_is_reported(verify):
    report = verify(unary("TANH"), on_run="print('last words', flush=True); os._exit(7)")
    assert "tract cannot run it: it crashed with status 7 after printing: last words" in report.reason


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_a_fatal_signal_is_named(verify):
    assert "crashed with SIGTERM" in verify(unary("TANH"), on_load="os.kill(os.getpid(), 15)").reason


def test_a_portable_file_gets_no_advice_to_become_one(verify):
    report = verify(unary("TANH"), "portable", on_load="raise ValueError('no such\\noperator')")
    assert report.reason == "tract cannot load it: no such operator"


def test_a_missing_runtime_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(lite2onnx.DeviceError, match="pip install opencv-python-headless"):
        lite2onnx.verify(unary("TANH"), device="opencv")
