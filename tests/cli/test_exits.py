"""However a command is cut short, it ends with one line and the right status, and a later one tidies up."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from PIL import Image

from lite2onnx.files.scratch import hidden_folder
from tests.hands import toy

PROGRAM = [sys.executable, "-m", "lite2onnx"]
COMMANDS = [
    "--help",
    "inspect model.tflite --json",
    pytest.param("convert model.tflite", marks=pytest.mark.slow),
    pytest.param("verify model.tflite", marks=pytest.mark.slow),
    pytest.param("bench model.tflite --device cpu --runs 1", marks=pytest.mark.slow),
    pytest.param("doctor", marks=pytest.mark.slow),
    pytest.param("track toy.task photo.png --device cpu", marks=pytest.mark.slow),
]
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and descriptors")


def outcome(command, **how):
    Path("toy.task").write_bytes(toy.task())
    Image.fromarray(toy.scene()).save("photo.png")
    # With a software adapter, WebGPU's plugin has a warning of its own to print.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("ORT_WEBGPU")}
    how = {"env": environment} | how
    done = subprocess.run([*PROGRAM, *command.split()], stderr=subprocess.PIPE, text=True, timeout=120, **how)
    return done.returncode, done.stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_a_closed_pipe_ends_it_quietly(folder, command):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        assert outcome(command, stdout=pipe) == (1, "")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
@pytest.mark.parametrize("command", COMMANDS[:2])
def test_a_full_standard_output(folder, command):
    with Path("/dev/full").open("wb") as full:
        status, message = outcome(command, stdout=full)
    assert (status, message) == (1, "error: cannot write to standard output: No space left on device\n")


@posix_only
def test_no_standard_output(folder):
    status, message = outcome("--version", preexec_fn=lambda: os.close(1))
    assert (status, message) == (1, "error: cannot write to standard output: it is closed\n")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_standard_error_leaves_the_status(folder):
    with Path("/dev/full").open("wb") as full:
        assert subprocess.run([*PROGRAM, "convert"], stderr=full).returncode == 2


@pytest.mark.parametrize("module", ["typer", pytest.param("onnx", marks=pytest.mark.slow)])
def test_ctrl_c_during_start_up(folder, module):
    script = f"""if True:
        import runpy, signal, sys
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def interrupt(event, details):
            if event == "import" and details[0] == {module!r}:
                signal.raise_signal(signal.SIGINT)
        sys.addaudithook(interrupt)
        runpy.run_module("lite2onnx", run_name="__main__")
    """
    arguments = [sys.executable, "-c", script, "bench", "model.tflite", "--runs", "1000000000"]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (130, "interrupted\n")


@pytest.mark.parametrize("statement", ["import slow", "importlib.import_module('slow')"])
def test_ctrl_c_lets_an_import_finish_and_stops_what_follows(folder, statement):
    Path("slow.py").write_text("import signal\nsignal.raise_signal(signal.SIGINT)\nprint('imported')\n")
    script = f"""if True:
        import importlib, signal
        from lite2onnx.cli import interrupts
        signal.signal(signal.SIGINT, signal.default_int_handler)
        with interrupts.handled(is_whole_process=True):
            {statement}
            print("went on")
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (130, "imported\n", "interrupted\n")


def test_a_later_run_clears_what_a_killed_one_left(cli, listing):
    script = f"""if True:
        import os, pathlib
        from lite2onnx.files.scratch import hidden_folder
        with hidden_folder(pathlib.Path()) as folder:
            (folder / "model").write_bytes(b"half")
            os.kill(os.getpid(), {getattr(signal, "SIGKILL", signal.SIGTERM):d})
    """
    subprocess.run([sys.executable, "-c", script])
    assert len(list(Path().glob(".lite2onnx-*/model"))) == 1
    cli("convert", "model.tflite").assert_ok()
    assert listing() == ["model.onnx", "model.tflite"]


def test_only_abandoned_folders_are_cleared(cli):
    """Version 0.1 took no lock, so its folders go by age."""
    for name in (".lite2onnx-old_1234", ".lite2onnx-new_1234", ".lite2onnx-my-notes"):
        Path(name).mkdir()
        if "new" not in name:
            os.utime(name, (0, time.time() - 3600))
    with hidden_folder(Path()) as in_use:
        os.utime(in_use, (0, time.time() - 3600))
        cli("convert", "model.tflite").assert_ok()
        left = {path.name for path in Path().glob(".*")}
    assert left == {in_use.name, ".lite2onnx-new_1234", ".lite2onnx-my-notes"}


def test_files_are_written_in_a_folder_with_the_usual_permissions(cli, monkeypatch):
    """On Windows, mode 0o700 gives an owner-only access list, which files inherit and keep when they move."""
    modes = []
    real = os.mkdir
    monkeypatch.setattr(os, "mkdir", lambda path, mode=0o777: modes.append(mode) or real(path, mode))
    cli("convert", "model.tflite").assert_ok()
    assert set(modes) == {0o777}
    assert Path("model.onnx").stat().st_mode == Path("model.tflite").stat().st_mode
