"""Handing a graph to ONNX Runtime without two more copies of large weights."""

import contextlib
import math
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import onnx

from lite2onnx.errors import DeviceError
from lite2onnx.files.saving import is_too_large, with_external_weights

_MOST_WEIGHTS_IN_MEMORY = 1 << 24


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
                folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
                bare = with_external_weights(graph, folder / "weights", "weights")
                (folder / "model.onnx").write_bytes(bare.SerializeToString())
                path = str(folder / "model.onnx")
            except OSError as error:
                if needs_file:
                    raise DeviceError(f"a graph of over 2 GB needs room in the temporary folder: {error}") from error
        yield path or graph.SerializeToString()
