"""An option gets its flag from its definition alone."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Annotated

import pytest
import typer
from typer.testing import CliRunner

from lite2onnx.cli import option_flags
from lite2onnx.options import Definition, Options, positive


@dataclass(frozen=True)
class MoreOptions(Options):
    fold_all: Annotated[bool, Definition(help="Fold everything.")] = False
    depth: Annotated[int | None, Definition(help="How deep.", check=lambda n: positive(n, "depth"))] = None
    gain: Annotated[float, Definition(help="How loud.")] = 1.0
    weights: Annotated[Sequence[float] | None, Definition(help="For each channel.")] = None
    mode: Annotated[str, Definition(help="How.", choices=("fast", "exact"))] = "exact"


@pytest.fixture
def run(monkeypatch):
    monkeypatch.setattr(option_flags, "Options", MoreOptions)
    app = typer.Typer(rich_markup_mode=None)
    received = []

    @app.command()
    @option_flags.with_option_flags(without=["layout"])
    def command(*, given):
        received.append(given)

    return lambda line: (CliRunner().invoke(app, line), received)


def test_new_options_have_flags(run):
    _, (given,) = run("--fold-all --depth 3 --gain 0 --weights -1,0.5 --mode FAST")
    assert given == {"fold_all": True, "depth": 3, "gain": 0.0, "weights": [-1, 0.5], "mode": "fast"}


def test_only_what_was_given_is_passed_on(run):
    assert run("")[1] == [{}]


@pytest.mark.parametrize(
    "line", ["--depth 0", "--depth deep", "--gain loud", "--weights 1,", "--mode x", "--layout nchw"]
)
def test_a_mistake_names_its_flag(run, line):
    result, received = run(line)
    assert (result.exit_code, received) == (2, [])
    assert line.split()[0] in result.output


@pytest.mark.parametrize("command", ["convert", "verify", "bench"])
def test_every_option_is_a_flag_of(command, cli):
    text = cli(command, "--help").assert_ok()
    for option in fields(Options):
        assert "--" + option.name.replace("_", "-").replace("shapes", "shape") in text
