"""One program runs on MediaPipe 0.10.21, named by LITE2ONNX_MEDIAPIPE_PYTHON, and on us after `install()`."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.environment import SHARED, require

pytestmark = pytest.mark.slow
PROGRAM = str(Path(__file__).with_name("program.py"))
INSTALLED = f"import runpy, lite2onnx.mediapipe as mp; mp.install(); runpy.run_path({PROGRAM!r})"


def output_of(*command):
    done = subprocess.run([*command, SHARED], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def both(google_models):
    peer = os.environ.get("LITE2ONNX_MEDIAPIPE_PYTHON")
    require(peer, "needs LITE2ONNX_MEDIAPIPE_PYTHON, an interpreter that has mediapipe 0.10.21")
    return output_of(sys.executable, "-c", INSTALLED), output_of(peer, PROGRAM)


def leaves(value, path=""):
    if isinstance(value, dict | list) and value:
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {inner: leaf for key, item in items for inner, leaf in leaves(item, f"{path}/{key}").items()}
    return {path: "empty" if value in ([], {}) else value}


def test_tables_defaults_drawings_and_results_are_mediapipes(both):
    ours, theirs = both
    for name, table in theirs["tables"].items():
        own = ours["tables"][name]
        assert ({key: own[key] for key in table} if isinstance(table, dict) else own) == table, name
    assert ours["drawings"] == theirs["drawings"]
    for name, result in theirs["results"].items():
        assert leaves(ours["results"][name]) == pytest.approx(leaves(result), abs=0.01), name
