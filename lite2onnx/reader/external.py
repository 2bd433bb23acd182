"""Weights that a model keeps in other files, each of which the schema calls a group."""

import hashlib
from collections.abc import Callable, Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath

import numpy as np
from flatbuffers import number_types

from lite2onnx.errors import InvalidModelError, LimitError
from lite2onnx.limits import DEFAULT_LIMITS
from lite2onnx.model import Array
from lite2onnx.reader.tables import Damage, Fields, File

_GROUPS, _BUFFERS = 8, 9  # the slots in a model
_ID, _GROUP, _OFFSET, _LENGTH, _PACKING = range(5)  # in a buffer
_PLAIN_PACKINGS = ("", "unpacked")


class _ModelWithWeights(bytes):
    """A model's bytes, which take the files of its weights along wherever they are passed."""

    weights: Mapping[str, bytes]


def with_weights(model: bytes, weights: Mapping[str, bytes]) -> bytes:
    if not weights:
        return model
    joined = _ModelWithWeights(model)
    joined.weights = weights
    return joined


def weights_of(model: bytes) -> Mapping[str, bytes]:
    return model.weights if isinstance(model, _ModelWithWeights) else {}


def with_found_weights(model: bytes, find: Callable[[str], bytes | None]) -> bytes:
    """`find` gives a group's file. One that is missing is reported when a tensor needs it."""
    try:
        names = _group_names(File(model, DEFAULT_LIMITS).root())
    except (Damage, LimitError):  # which the parser will explain
        return model
    found = {name: find(name) for name in dict.fromkeys(names)}
    return with_weights(model, {name: data for name, data in found.items() if data is not None})


def file_beside(model: Path, name: str) -> Path | None:
    """The regular file `name` in the model's folder or below it, if there is one. A model may name no other."""
    if not name or "\0" in name:
        return None
    as_on_windows = PureWindowsPath(name)
    if as_on_windows.anchor or ".." in as_on_windows.parts:
        raise InvalidModelError(f"the model's weights are in {name!r}, which is outside its folder")
    path = model.parent / PurePosixPath(*as_on_windows.parts)
    if not path.is_file():
        return None
    # Download caches link a model and its weights into one other folder.
    target = path.resolve()
    if not target.is_relative_to(model.parent.resolve()) and target.parent != model.resolve().parent:
        raise InvalidModelError(f"the model's weights are in {name!r}, which is a link to a file outside its folder")
    return target


def sha256_of(model: bytes) -> str:
    """Of the model and then its weights, since other weights make another model."""
    digest = hashlib.sha256(model)
    distinct = {id(data): data for data in weights_of(model).values()}
    for data in distinct.values():
        digest.update(data)
    return digest.hexdigest()


class ExternalBuffers:
    def __init__(self, root: Fields) -> None:
        self._files = weights_of(root.file.data)
        self._groups = _group_names(root)
        self._tables = {table.integer(_ID, number_types.Uint32Flags): table for table in root.tables(_BUFFERS)}

    def read(self, identifier: int) -> Array | str:
        """A buffer's bytes, or else why they cannot be had."""
        if (table := self._tables.get(identifier)) is None:
            raise ValueError(f"the model lists no external buffer {identifier}")
        if (group := table.integer(_GROUP, number_types.Uint32Flags)) >= len(self._groups):
            raise ValueError(f"the model lists no external file {group}")
        name = self._groups[group]
        if (packing := table.text(_PACKING)) not in _PLAIN_PACKINGS:
            return f"weights that are packed as {packing!r}"
        if name not in self._files:
            advice = "put it beside the model, and give the model by its path"
            return f"weights in the external file {name!r}, which was not found ({advice})"
        data = self._files[name]
        offset = table.integer(_OFFSET, number_types.Uint64Flags)
        length = table.integer(_LENGTH, number_types.Uint64Flags)
        if offset + length > len(data):
            raise InvalidModelError(
                f"the file of weights {name!r} is truncated, or is another model's: "
                f"it has {len(data):,} bytes, and the model refers to byte {offset + length:,}"
            )
        return np.frombuffer(data, np.uint8)[offset : offset + length]


def _group_names(root: Fields) -> list[str]:
    return [group.text(0) for group in root.tables(_GROUPS)]
