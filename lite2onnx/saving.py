"""Writing ONNX files: all of them whole, or none."""

import contextlib
import math
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import onnx

from lite2onnx.errors import OutputError

PROTOBUF_LIMIT = (1 << 31) - (64 << 20)
"""Weights beyond this go to a second file. The margin is for the graph itself."""
_SMALLEST_EXTERNAL = 1024
_ALIGNMENT = 4096  # a page, so that the weights can be mapped


def save(model: onnx.ModelProto, path: str | os.PathLike[str]) -> None:
    """Write `model` atomically. Over 2 GB, its weights go to a file beside it whose name ends in `.data`."""
    with staged() as stage:
        stage.add(model, Path(path))


def is_too_large(model: onnx.ModelProto) -> bool:
    return sum(_byte_count(tensor) for tensor in model.graph.initializer) > PROTOBUF_LIMIT


def _byte_count(tensor: onnx.TensorProto) -> int:
    return math.prod(tensor.dims) * int(onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize)


class Stage:
    """Files that are written in hidden folders beside their destinations, and moved there together."""

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self._cleanup = cleanup
        self._moves: list[tuple[Path, Path]] = []

    def add(self, model: onnx.ModelProto, path: Path) -> None:
        with _writing(path):
            if path.is_dir():
                raise OutputError(f"cannot write {path}: it is a folder")
            hidden = tempfile.TemporaryDirectory(prefix=".lite2onnx-", dir=path.parent, ignore_cleanup_errors=True)
            folder = Path(self._cleanup.enter_context(hidden))
            if is_too_large(model):
                weights = path.with_name(f"{path.name}.data")
                model = _with_external_weights(model, folder / weights.name)
                self._moves.append((folder / weights.name, weights))
            with (folder / path.name).open("wb") as file:
                file.write(model.SerializeToString(deterministic=True))
                file.flush()
                os.fsync(file.fileno())
            self._moves.append((folder / path.name, path))

    def commit(self) -> None:
        for written, destination in self._moves:
            with _writing(destination):
                written.replace(destination)


@contextlib.contextmanager
def staged() -> Iterator[Stage]:
    with contextlib.ExitStack() as cleanup:
        stage = Stage(cleanup)
        yield stage
        stage.commit()


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror or error}") from error


def _with_external_weights(model: onnx.ModelProto, path: Path) -> onnx.ModelProto:
    """A copy that points into `path`. onnx's own `save` would strip the caller's model of its weights."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    with path.open("wb") as file:
        for tensor in copy.graph.initializer:
            if tensor.HasField("raw_data") and _byte_count(tensor) >= _SMALLEST_EXTERNAL:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                onnx.external_data_helper.set_external_data(tensor, path.name, file.tell(), _byte_count(tensor))
                file.write(tensor.raw_data)
                tensor.ClearField("raw_data")
        file.flush()
        os.fsync(file.fileno())
    return copy
