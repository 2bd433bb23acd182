"""The models of a file that a command is given."""

from collections.abc import Sequence
from pathlib import Path

from lite2onnx.errors import InputError
from lite2onnx.limits import Limits
from lite2onnx.reader import full_name, read_models


def models_in(path: Path, wanted: Sequence[str] | None, limits: Limits) -> dict[str, bytes]:
    """A bundle's models by name. A file that is one model gives it the empty name."""
    found = read_models(path, limits)
    if "" in found:
        if wanted:
            raise InputError("--model picks from a bundle, and this is not one")
        return found
    names = [full_name(name, found) for name in wanted or found]
    return {name: found[name] for name in names}


def title(path: Path, name: str) -> str:
    return f"{path}: {name}" if name else str(path)
