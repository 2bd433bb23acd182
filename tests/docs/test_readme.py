"""The README's commands, typed into a fresh clone in order, print what it shows."""

import os
import re
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.docs.files import blocks
from tests.support.environment import ROOT, require

README = ROOT / "README.md"


def transcripts():
    """Each command, with the lines that are shown below it."""
    for block in blocks(README, ["console"]):
        for entry in re.split(r"(?m)^\$ ", block)[1:]:
            command, *shown = entry.splitlines()
            yield command, shown


def words(line):
    """Without figures and devices, which differ between machines."""
    return re.sub(r"\b(\d[\d.e+-]*|cpu|cuda|directml|coreml)\b", "_", line).replace("\\", "/").split()


def clone_into(folder):
    """With the changes that are not committed yet."""
    listed = subprocess.run(
        ["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT, capture_output=True, check=True
    )
    for name in map(os.fsdecode, listed.stdout.split(b"\0")):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)


def newcomers_environment(cache):
    """Nothing in it leads to this checkout or its installation."""
    ours = ("PYTHONPATH", "VIRTUAL_ENV", "UV_PROJECT_ENVIRONMENT", "LITE2ONNX_REQUIRE_ALL")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    folders = [folder for folder in os.get_exec_path() if not shutil.which("lite2onnx", path=folder)]
    environment["PATH"] = os.pathsep.join([*folders, str(Path(shutil.which("uv")).parent)])
    environment["PYTEST_ADDOPTS"] = "tests/docs"  # the others run in this checkout
    environment["LITE2ONNX_CACHE"] = str(cache)
    return environment


@pytest.mark.fresh_clone
def test_the_commands_work_as_typed(tmp_path):
    require(shutil.which("uv") and (ROOT / ".git").exists(), "needs uv, and a git checkout")
    clone_into(tmp_path)
    environment = newcomers_environment(tmp_path / ".models_cache")

    def printed_by(command, typed=""):
        how = {"shell": True, "cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        done = subprocess.run(command, input=typed, **how)
        assert done.returncode == 0, f"{command}\n{done.stdout}{done.stderr}"
        return done.stdout.splitlines()

    for command, shown in transcripts():
        printed = printed_by(command)
        if shown:
            assert list(map(words, printed)) == list(map(words, shown))
    for program in blocks(README, ["python"]):
        printed = printed_by("uv run python", program)
        assert printed or "print(" not in program


def test_the_python_versions_are_those_that_uv_picks_from():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    oldest, newest = re.search(r"Python 3\.(\d+) to 3\.(\d+)", README.read_text("utf-8")).groups()
    assert project["project"]["requires-python"] == f">=3.{oldest}"
    assert project["tool"]["uv"]["dependency-groups"]["dev"]["requires-python"] == f">=3.{oldest},<3.{int(newest) + 1}"
