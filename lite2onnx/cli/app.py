"""The commands, joined into one program."""

import sys
from collections.abc import Sequence
from typing import Annotated

import typer

from lite2onnx.cli import terminal
from lite2onnx.cli.bench import bench
from lite2onnx.cli.convert import convert
from lite2onnx.cli.doctor import doctor
from lite2onnx.cli.export import export
from lite2onnx.cli.fetch import fetch
from lite2onnx.cli.inspect import inspect
from lite2onnx.cli.run import run as run_model
from lite2onnx.cli.track import track
from lite2onnx.cli.verify import verify
from lite2onnx.errors import Lite2OnnxError, about
from lite2onnx.version import __version__

app = typer.Typer(
    add_completion=False,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (convert, verify, inspect, run_model, bench, doctor, track, export, fetch):
    app.command()(command)


def _show_version(asked: bool) -> None:
    if asked:
        terminal.say(f"lite2onnx {__version__}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version and exit.")
    ] = False,
) -> None:
    """Translate TFLite models and MediaPipe .task bundles to ONNX, and check the result."""


def run(arguments: Sequence[str] | None) -> None:
    with terminal.attached():
        try:
            with about(None):
                app(arguments, prog_name="lite2onnx")
        except Lite2OnnxError as error:
            terminal.fail(str(error))
        except ImportError as error:
            terminal.fail(f"the installation is broken ({error}); run `lite2onnx doctor`")
        sys.exit(1)  # a command that did not fail has exited already
