"""Where converted models go: inside the output folder, and never onto an input or onto each other."""

import os
import re
from collections import Counter
from collections.abc import Collection, Hashable, Sequence
from pathlib import Path
from typing import NamedTuple

from lite2onnx.errors import InputError, OutputError
from lite2onnx.files.paths import identities, names_a_folder, spelling

_FORBIDDEN = re.compile(r'[<>:"/\\|?*]|^[-. ]')
_WINDOWS_DEVICE = re.compile(r"(CON|PRN|AUX|NUL|CONIN\$|CONOUT\$|(COM|LPT)[\d¹²³]) *(\.|$)", re.IGNORECASE)
_EXTENSION = re.compile(r"(?<=.)\.[A-Za-z][A-Za-z0-9]*$")
_LONGEST_EXTENSION = 16
_LONGEST_STEM = 230
"""In bytes. File systems allow 255, and a number and ".onnx.data" may follow."""


class Piece(NamedTuple):
    """What becomes one ONNX file."""

    model: str = ""
    """The model's name, if it is one of a bundle."""
    signature: str | None = None
    """The signature's key, if the file is named after it."""


class Destinations:
    def __init__(self, sources: Sequence[Path], output: str | None, samples: Sequence[Path] = ()) -> None:
        self._output = output
        self._several = len(sources) > 1
        self._inputs = {key for source in (*sources, *samples) for key in identities(source)}
        self._claimed: set[Hashable] = set()
        if self._several:
            self.folder(sources[0], [Piece()])  # a mistake in -o is reported once, not for each file

    def protect(self, path: Path) -> None:
        """Count a further file as an input."""
        self._inputs.update(identities(path))

    def folder(self, source: Path, pieces: Collection[Piece]) -> Path | None:
        """The folder for the `pieces` of `source`, or None if -o names the file itself."""
        if self._output is None:
            return source.parent
        output = Path(self._output)
        if names_a_folder(self._output or output):
            return output
        if not self._several and list(pieces) == [Piece()]:
            return None
        if output.suffix.lower() != ".onnx":
            return output
        if self._several or len(pieces) > 1:
            raise InputError(f"there are several models to write, so -o must be a folder, not {output}")
        return None

    def claim(self, source: Path, pieces: Collection[Piece]) -> dict[Piece, Path]:
        """A path for each piece. A name that is taken gets a number."""
        if (folder := self.folder(source, pieces)) is None:
            path = Path(self._output or "")
            if identities(path) & self._inputs:
                raise OutputError(f"cannot write {path}: it is the input")
            self._claimed.add(spelling(os.path.realpath(path)))
            return dict.fromkeys(pieces, path)
        leaves = Counter(map(_leaf, {piece.model for piece in pieces}))
        paths = {}
        for piece in pieces:
            if not piece.model:
                stem = _EXTENSION.sub("", source.name)
            elif leaves[_leaf(piece.model)] == 1:
                stem = _portable(_leaf(piece.model))
            else:
                stem = _portable(piece.model)
            if piece.signature is not None:
                stem += f".{_portable(piece.signature)}"
            paths[piece] = self._free(folder, stem)
        return paths

    def claim_metadata(self, model: Path) -> Path:
        return self._free(model.parent, _EXTENSION.sub("", model.name), ".metadata.json")

    def claim_files(self, owner: Path, names: Collection[str]) -> dict[str, Path]:
        """A path for each packed file, in a folder named after `owner`. Their names are not to be trusted elsewhere."""
        if not names:
            return {}
        folder = self._free(owner.parent, _EXTENSION.sub("", owner.name), ".files")
        paths = {}
        for name in names:
            stem, extension = os.path.splitext(_portable(_leaf(name)))  # noqa: PTH122
            paths[name] = self._free(folder, stem, extension[:_LONGEST_EXTENSION])
        return paths

    def _free(self, folder: Path, stem: str, extension: str = ".onnx") -> Path:
        while len(os.fsencode(stem + extension)) > _LONGEST_STEM + len(".onnx"):
            stem = stem[: min(len(stem) - 1, _LONGEST_STEM)]
        path = folder / f"{stem}{extension}"
        number = 1
        while any(identities(path) & taken for taken in (self._inputs, self._claimed)):
            number += 1
            path = folder / f"{stem}_{number}{extension}"
        self._claimed.add(spelling(os.path.realpath(path)))
        return path


def _leaf(name: str) -> str:
    return name.rpartition("/")[2]


def _portable(name: str) -> str:
    """An entry's name as one visible file name that every system takes."""
    name = _FORBIDDEN.sub("_", "".join(c if c.isprintable() else "_" for c in name))
    if _WINDOWS_DEVICE.match(name):
        return f"_{name}"
    return name or "model"
