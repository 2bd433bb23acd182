import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest

from lite2onnx.cli import main
from tests.reader.specimens import conv_model


@dataclass
class Result:
    status: int
    out: str
    err: str

    def assert_ok(self):
        assert (self.status, self.err) == (0, "")
        return self.out

    def assert_fails(self, cause):
        """With one line that names the cause."""
        assert self.status == 1, self.err
        (line,) = self.err.splitlines()
        assert line.startswith("error: ")
        assert cause in line


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The working directory, with a small model in it."""
    monkeypatch.chdir(tmp_path)
    Path("model.tflite").write_bytes(conv_model())
    return tmp_path


@pytest.fixture
def listing(folder):
    return lambda: sorted(path.relative_to(folder).as_posix() for path in folder.rglob("*"))


@pytest.fixture
def cli(folder, capfd):
    """Calls the entry point in this process, which saves a second of imports each time."""

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(map(str, arguments)))
        return Result(stop.value.code or 0, *capfd.readouterr())

    return run


@pytest.fixture
def process(folder):
    """Runs `python -m lite2onnx`, with the resource limits and the environment that are given."""

    def run(*arguments, caps=None, **environment):
        def apply_caps():
            for name, value in caps.items():
                resource.setrlimit(getattr(resource, name), (value, value))

        if caps:
            if sys.platform != "linux":
                pytest.skip("needs Linux's resource limits")
            import resource
        done = subprocess.run(
            [sys.executable, "-m", "lite2onnx", *arguments],
            capture_output=True,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "1", "MALLOC_ARENA_MAX": "1"} | environment,
            preexec_fn=apply_caps if caps else None,
            timeout=120,
        )
        return Result(done.returncode, *(text.decode("utf-8", "replace") for text in (done.stdout, done.stderr)))

    return run
