"""The docs are current, and their examples run. A block after `<!-- not run -->` is left out."""

import re
import shlex
import shutil
import subprocess
import sys

import pytest

from lite2onnx.reader import read_bundle
from tests.docs import operator_table
from tests.support.environment import ROOT, shared
from tests.support.networks import unary

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, languages):
    found = re.findall(r"(?ms)^(<!-- not run -->\n)?```(\w+)\n(.*?)^```", page.read_text("utf-8"))
    return [code for skipped, language, code in found if language in languages and not skipped]


def commands(page):
    lines = (line.removeprefix("$ ") for block in blocks(page, ("sh", "console")) for line in block.splitlines())
    return [shlex.split(line, comments=True) for line in lines if re.match(r"lite2onnx [a-z]+( |$)", line)]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The files that the examples name."""
    monkeypatch.delenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", raising=False)  # far too slow for a whole clip
    bundle = shared("bundles/hand_landmarker.task")
    for name, data in {**read_bundle(bundle), "swish": unary("Swish", beta=1.5)}.items():
        (tmp_path / f"{name}.tflite").write_bytes(data)
    copies = {
        bundle.name: bundle,
        "photo.jpg": shared("photos/hand_thumb_up.jpg"),
        "clip.mp4": shared("hands/hand.mp4"),
    }
    for name, path in copies.items():
        shutil.copyfile(path, tmp_path / name)
    return tmp_path


@pytest.mark.parametrize("page", [p for p in PAGES if blocks(p, ["python"]) or commands(p)], ids=lambda page: page.name)
def test_the_examples_run(page, folder):
    script = ["-c", "\n".join(blocks(page, ["python"]))]
    for arguments in (script, *(["-m", *command] for command in commands(page))):
        done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in [heading.lower().replace(" ", "-") for heading in headings]


def test_the_operator_table_is_current():
    assert operator_table.PAGE.read_text("utf-8") == operator_table.current_page(), (
        "python -m tests.docs.operator_table"
    )
