"""On a terminal, a command says what it is doing while models open."""

import io
from pathlib import Path

import pytest
from PIL import Image
from rich.console import Console

from lite2onnx.cli import terminal
from tests.hands import toy


@pytest.fixture
def screen(monkeypatch):
    text = io.StringIO()
    monkeypatch.setattr(terminal, "err", Console(file=text, force_terminal=True, force_interactive=True, width=120))
    monkeypatch.setenv("TERM", "xterm")
    return text


def test_convert(cli, screen):
    Path("[bold]second.tflite").write_bytes(Path("model.tflite").read_bytes())
    cli("convert", "model.tflite", "[bold]second.tflite").assert_ok()
    for words in ("converting", "translating model.tflite", "verifying [bold]second.tflite on cpu"):
        assert words in screen.getvalue()


@pytest.mark.parametrize("output", ["-", "out.csv", "out/"])
def test_track(cli, screen, output):
    Path("toy.task").write_bytes(toy.task())
    for name in ("a.png", "b.png"):
        Image.fromarray(toy.scene()).save(name)
    pictures = ["a.png", "b.png"] if output == "out/" else ["a.png"]
    cli("track", "toy.task", *pictures, "-o", output, "--device", "cpu").assert_ok()
    assert "opening and verifying the models" in screen.getvalue()
    assert "tracking" in screen.getvalue()
