"""Handing a graph to ONNX Runtime without two more copies of large weights."""

import contextlib
import math
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx
from onnx.external_data_helper import set_external_data

from lite2onnx.errors import DeviceError
from lite2onnx.files.saving import is_too_large

_MOST_WEIGHTS_IN_MEMORY = 1 << 24
_SMALLEST_EXTERNAL = 1024
_PAGE = 4096


def is_large(graph: onnx.ModelProto) -> bool:
    return sum(math.prod(tensor.dims) for tensor in graph.graph.initializer) > _MOST_WEIGHTS_IN_MEMORY


@contextlib.contextmanager
def loadable(graph: onnx.ModelProto) -> Iterator[bytes | str]:
    """The serialized graph, or the path of a temporary file with its weights beside it."""
    needs_file = is_too_large(graph)
    # The session maps the weights, and Windows does not delete a mapped file.
    prefers_file = is_large(graph) and sys.platform != "win32"
    with contextlib.ExitStack() as cleanup:
        path = None
        if needs_file or prefers_file:
            try:
                folder = cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True))
                path = _write(graph, Path(folder))
            except OSError as error:
                if needs_file:
                    raise DeviceError(f"a graph of over 2 GB needs room in the temporary folder: {error}") from error
        yield path or graph.SerializeToString()


def _write(graph: onnx.ModelProto, folder: Path) -> str:
    bare = onnx.ModelProto(**_fields(graph, but="graph"))
    bare.graph.CopyFrom(onnx.GraphProto(**_fields(graph.graph, but="initializer")))
    with (folder / "weights").open("wb") as file:
        for tensor in graph.graph.initializer:
            data = tensor.raw_data
            if len(data) < _SMALLEST_EXTERNAL:
                bare.graph.initializer.append(tensor)
                continue
            file.write(bytes(-file.tell() % _PAGE))
            external = bare.graph.initializer.add(name=tensor.name, data_type=tensor.data_type, dims=tensor.dims)
            external.raw_data = b""  # onnx sets a location only for a tensor that has this field
            set_external_data(external, "weights", file.tell(), len(data))
            external.ClearField("raw_data")
            file.write(data)
    (folder / "model.onnx").write_bytes(bare.SerializeToString())
    return str(folder / "model.onnx")


def _fields(message: Any, but: str) -> dict[str, Any]:
    return {field.name: value for field, value in message.ListFields() if field.name != but}
