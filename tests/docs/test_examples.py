"""Every file in examples/ runs, with the command line that its docstring shows."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.docs.files import provide
from tests.support.environment import ROOT

EXAMPLES = sorted((ROOT / "examples").glob("*.py"))


def command_lines(example):
    return re.findall(rf"(?m)^ *python examples/{example.name}(.*)$", example.read_text("utf-8"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_it_shows_its_command_line(example):
    assert command_lines(example)


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_it_runs(example, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", raising=False)  # far too slow for a whole clip
    for line in command_lines(example):
        provide(tmp_path, line)
        command = [sys.executable, example, *shlex.split(line)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        assert done.stdout
