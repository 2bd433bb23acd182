"""The docs are current, and their examples run."""

import re
import shlex
import subprocess
import sys

import pytest

from tests.docs import operator_table
from tests.docs.files import blocks, provide
from tests.support.environment import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]


def commands(page):
    lines = (line.removeprefix("$ ") for block in blocks(page, ("sh", "console")) for line in block.splitlines())
    return [shlex.split(line, comments=True) for line in lines if re.match(r"lite2onnx [a-z]+( |$)", line)]


def anchor_of(heading):
    return re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")


def has_examples(page):
    return blocks(page, ["python"]) or commands(page)


@pytest.mark.slow
@pytest.mark.parametrize("page", list(filter(has_examples, PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", raising=False)  # far too slow for a whole clip
    provide(tmp_path, "".join(blocks(page, ["python", "sh", "console"])))
    script = ["-c", "\n".join(blocks(page, ["python"]))]
    for arguments in (script, *(["-m", *command] for command in commands(page))):
        done = subprocess.run([sys.executable, *arguments], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert anchor in map(anchor_of, headings), f"{path}#{anchor}"


def test_the_operator_table_is_current():
    assert operator_table.PAGE.read_text("utf-8") == operator_table.current_page(), (
        "python -m tests.docs.operator_table"
    )


def test_the_architecture_names_every_entry_and_no_file_that_is_gone():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    package = ROOT / "lite2onnx"
    entries = [path for path in package.iterdir() if path.suffix == ".py" or (path / "__init__.py").exists()]
    for entry in entries:
        assert entry.name.startswith("__") or f"`{entry.name}{'/' * entry.is_dir()}`" in page
    for named in re.findall(r"`([\w/]+(?:/|\.py))`", page):
        assert (ROOT / named).exists() or any(package.rglob(named.rstrip("/"))), named
