"""`lite2onnx doctor`."""

import platform
from dataclasses import asdict

import typer

from lite2onnx.cli import options, terminal
from lite2onnx.version import __version__


def doctor(as_json: options.Json = False) -> None:
    """Check the installation, and which devices really work."""
    from lite2onnx.runtime.diagnosis import diagnose

    found = diagnose()
    system = f"Python {platform.python_version()} on {platform.system()} {platform.machine()}"
    if as_json:
        terminal.print_json({"ok": found.ok, "lite2onnx": __version__, "system": system} | asdict(found))
    else:
        terminal.say((f"lite2onnx {__version__}", "bold"), f", {system}")
        rows: list[list[terminal.Part]] = []
        for check in (found.build, *found.devices):
            rows.append([check.name, ("ok", "green") if check.ok else ("no", "yellow"), check.detail])
            rows += [["", "", (step, "cyan")] for step in check.remedy]
        terminal.table(rows)
    if not found.ok:
        raise typer.Exit(1)
