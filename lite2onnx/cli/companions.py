"""What `convert --with-files` writes beside a model: its metadata as JSON, and the files that were packed with it."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lite2onnx.cli import terminal
from lite2onnx.cli.destinations import Destinations, Piece
from lite2onnx.errors import Lite2OnnxError, about
from lite2onnx.limits import Limits
from lite2onnx.model.interface import Entry, TensorInfo
from lite2onnx.reader.bundle import read_files
from lite2onnx.reader.metadata import packed_files, packed_names

if TYPE_CHECKING:
    import onnx

VERSION = 1
_MOST_NAMED = 3
_PLAIN_PROPERTIES = ("source_sha256", "target")
_JSON_PROPERTIES: dict[str, Any] = {"about": {}, "options": {}, "normalization": {}, "labels": {}, "state": []}
"""The keys of an ONNX file's own metadata, after `lite2onnx.`, with their values where it leaves them out."""


class Companions:
    """The files that are packed in one source, besides its models."""

    def __init__(self, source: Path, models: Mapping[str, bytes], limits: Limits) -> None:
        self._source = source
        self._models = models
        self._limits = limits

    def names(self) -> str:
        """The first few, for a note. A file that cannot be unpacked is no reason to fail a conversion."""
        names = [name for model in self._models.values() for name in packed_names(model)]
        with contextlib.suppress(Lite2OnnxError):
            names += self._of_the_bundle()
        names = list(dict.fromkeys(name.rpartition("/")[2] for name in names))
        others = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
        return ", ".join(names[:_MOST_NAMED]) + others

    def contents(
        self, written: Mapping[Piece, tuple[Path, Entry, "onnx.ModelProto"]], destinations: Destinations
    ) -> dict[Path, bytes]:
        """What to write, and where, beside the ONNX files that are `written`."""
        contents = {}

        def unpack(owner: Path, files: Mapping[str, bytes]) -> dict[str, Path]:
            paths = destinations.claim_files(owner, files)
            contents.update({paths[name]: data for name, data in files.items()})
            return paths

        for piece, (path, entry, graph) in written.items():
            with about(piece.model):
                files = unpack(path, packed_files(self._models[piece.model], self._limits))
            contents[destinations.claim_metadata(path)] = _description(entry, graph, path, files)
        folder = next(path.parent for path, _, _ in written.values())
        unpack(folder / self._source.name, self._of_the_bundle())
        return contents

    def _of_the_bundle(self) -> dict[str, bytes]:
        is_bundle = "" not in self._models and self._source.is_file()  # a pipe cannot be read again
        return read_files(self._source, self._limits) if is_bundle else {}


def _description(entry: Entry, graph: "onnx.ModelProto", path: Path, files: Mapping[str, Path]) -> bytes:
    """All that the ONNX file at `path` says about itself, for runtimes that cannot read it from there."""
    properties = {each.key.removeprefix("lite2onnx."): each.value for each in graph.metadata_props}
    inputs = {info.name: info for info in entry.inputs}
    outputs = dict(zip((value.name for value in graph.graph.output), entry.outputs, strict=False))  # state follows
    document = {
        "version": VERSION,
        "model": path.name,
        **{key: properties.get(key) for key in _PLAIN_PROPERTIES},
        "inputs": [_tensor(value, inputs.get(value.name)) for value in graph.graph.input],
        "outputs": [_tensor(value, outputs.get(value.name)) for value in graph.graph.output],
        **{key: json.loads(properties[key]) if key in properties else empty for key, empty in _JSON_PROPERTIES.items()},
        "files": {name: file.relative_to(path.parent).as_posix() for name, file in files.items()},
    }
    return terminal.as_json(document).encode()


def _tensor(value: "onnx.ValueInfoProto", source: TensorInfo | None) -> dict[str, Any]:
    from onnx.helper import tensor_dtype_to_np_dtype

    tensor = value.type.tensor_type
    dtype = tensor_dtype_to_np_dtype(tensor.elem_type)
    shape = [dim.dim_value if dim.HasField("dim_value") else None for dim in tensor.shape.dim]
    found: dict[str, Any] = {"name": value.name, "dtype": "string" if dtype.kind == "O" else dtype.name, "shape": shape}
    if source and source.scale is not None and dtype == source.dtype:  # a target may have made it real
        found |= {"scale": source.scale, "zero_point": source.zero_point}
    return found | (source.published() if source else {})
