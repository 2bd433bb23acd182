"""Writing ONNX files: all of them whole, or none."""

import contextlib
import math
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import onnx

from lite2onnx.errors import OutputError
from lite2onnx.files.scratch import hidden_folder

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
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
    return math.prod(tensor.dims) * int(dtype.itemsize)


class Stage:
    """Files that are written in hidden folders beside their destinations, and moved there together."""

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self._cleanup = cleanup
        self._hidden: dict[Path, Path] = {}
        self._moves: list[tuple[Path, Path]] = []

    def make_folder(self, path: Path) -> None:
        """It goes again if nothing is committed to it."""
        with _writing(path):
            for folder in (*reversed(path.parents), path):
                if not folder.is_dir():
                    _check_is_absent(folder)
                    folder.mkdir(exist_ok=True)
                    self._cleanup.callback(_remove_if_empty, folder)

    def add(self, model: onnx.ModelProto, path: Path) -> None:
        with _writing(path):
            _check_is_replaceable(path)
            if path.parent not in self._hidden:
                self._hidden[path.parent] = self._cleanup.enter_context(hidden_folder(path.parent))
            folder = self._hidden[path.parent] / str(len(self._moves))
            folder.mkdir()
            if is_too_large(model):
                weights = path.with_name(f"{path.name}.data")
                _check_is_replaceable(weights)
                model = _with_external_weights(model, folder / "weights", weights.name)
                self._moves.append((folder / "weights", weights))
            with (folder / "model").open("wb") as file:
                file.write(model.SerializeToString(deterministic=True))
                file.flush()
                os.fsync(file.fileno())
            self._moves.append((folder / "model", path))

    def commit(self) -> None:
        """If one move fails or is interrupted, the earlier files come back."""
        with contextlib.ExitStack() as undo:
            for written, destination in self._moves:
                with _writing(destination):
                    if len(self._moves) > 1:
                        backup = _set_aside(destination, written.with_suffix(".earlier"))
                        undo.callback(_restore, backup, destination)
                    written.replace(destination)
            undo.pop_all()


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
    except (OSError, UnicodeError) as error:
        raise OutputError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from error


def _check_is_absent(folder: Path) -> None:
    if folder.exists():
        raise OutputError(f"cannot write into {folder}: it is a file, not a folder")


def _check_is_replaceable(path: Path) -> None:
    """A rename would replace a device or a read-only file without complaint."""
    if not path.parent.is_dir():
        raise OutputError(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_dir():
        raise OutputError(f"cannot write {path}: it is a folder")
    if path.exists() and not path.is_file():
        raise OutputError(f"cannot write {path}: it is not a regular file")
    if path.exists() and not os.access(path, os.W_OK):
        raise OutputError(f"cannot write {path}: it is read-only")


def _remove_if_empty(folder: Path) -> None:
    with contextlib.suppress(OSError):
        folder.rmdir()


def _set_aside(path: Path, backup: Path) -> Path | None:
    if not path.exists():
        return None
    try:
        backup.hardlink_to(path)
    except OSError:  # FAT, and some network shares
        shutil.copy2(path, backup)
    return backup


def _restore(backup: Path | None, path: Path) -> None:
    with contextlib.suppress(OSError):
        if backup:
            backup.replace(path)
        else:
            path.unlink()


def _with_external_weights(model: onnx.ModelProto, path: Path, final_name: str) -> onnx.ModelProto:
    """A copy whose weights are in `path`. onnx's own `save` would strip the caller's model of its weights."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    with path.open("wb") as file:
        for tensor in copy.graph.initializer:
            if tensor.HasField("raw_data") and _byte_count(tensor) >= _SMALLEST_EXTERNAL:
                file.write(bytes(-file.tell() % _ALIGNMENT))
                onnx.external_data_helper.set_external_data(tensor, final_name, file.tell(), _byte_count(tensor))
                file.write(tensor.raw_data)
                tensor.ClearField("raw_data")
        file.flush()
        os.fsync(file.fileno())
    return copy
