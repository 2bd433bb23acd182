"""Getting a file's bytes, and telling what they are."""

import contextlib
import functools
import io
import os
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, TypeAlias

from lite2onnx.errors import InputError, InvalidModelError, LimitError, Lite2OnnxError
from lite2onnx.reader import external, integrity

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
BundleSource: TypeAlias = Source | zipfile.ZipFile

_LOOKALIKES = (
    (rb"\Z", "the file is empty"),
    (rb"version https://git-lfs", "this is a Git LFS pointer, not the model; fetch it with `git lfs pull`"),
    (rb"\x1f\x8b\x08|(?s:.{257})ustar", "this is a gzip or tar archive; unpack it, and take the .tflite file in it"),
    (rb"(?s)\x08\x01\x12", "this is a TensorFlow SavedModel; export it to TFLite first"),
    (rb"(\xef\xbb\xbf|\xff\xfe)?\s*<(?!\x00\x00)", "this is a saved web page, not a model; download the raw file"),
    (rb"\x89HDF", "this is a Keras (HDF5) file; export it to TFLite first"),
    (rb"(?s)\x08[\x03-\x20][\x12\x1a\x22\x28\x32\x3a]", "this is already an ONNX model"),
)


def read_bytes(source: Source) -> bytes:
    """A model that is read by its path brings its external weights along."""
    if isinstance(source, bytes):
        return source
    if isinstance(source, bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        with _reading(path):
            if path.is_dir():
                raise InvalidModelError(f"{path} is a folder, not a model file")
            if path.is_char_device() or path.is_block_device():
                raise InvalidModelError(f"{path} is a device, not a model file")
            data = path.read_bytes()
        return _with_weights_beside(data, path) if is_tflite(data) else data
    if not hasattr(source, "read"):
        raise InputError(f"a source is a path, bytes or a binary file, not {type(source).__name__}")
    try:
        if not isinstance(source.read(0), str):
            return source.read()
    except (OSError, ValueError) as error:
        raise InvalidModelError(f"cannot read the file: {error}") from error
    raise InputError("the file is open as text; open it with mode 'rb'")


def rereadable(source: Source) -> Source:
    """A regular file stays where it is. Any other source, such as a pipe, gives its bytes."""
    if isinstance(source, str | os.PathLike) and os.path.isfile(source):  # noqa: PTH113 - it never raises
        return source
    if isinstance(source, io.BufferedIOBase) and not source.closed and source.seekable():
        return source
    return read_bytes(source)


@contextlib.contextmanager
def opened(source: Source) -> Iterator[IO[bytes]]:
    """A file to seek in."""
    source = rereadable(source)
    if isinstance(source, bytes | bytearray | memoryview):
        yield io.BytesIO(source)
    elif isinstance(source, str | os.PathLike):
        with _reading(Path(source)), Path(source).open("rb") as file:
            yield file
    else:
        with _reading("the file"):
            yield source


@contextlib.contextmanager
def _reading(what: object) -> Iterator[None]:
    try:
        yield
    except Lite2OnnxError:
        raise
    except MemoryError as error:
        raise LimitError(f"cannot read {what}: there is not enough memory") from error
    except (OSError, ValueError) as error:
        raise InvalidModelError(f"cannot read {what}: {getattr(error, 'strerror', None) or error}") from error


def _with_weights_beside(model: bytes, path: Path) -> bytes:
    read_once = functools.cache(Path.read_bytes)  # a model may spell one file's name in many ways

    def find(name: str) -> bytes | None:
        with _reading(f"the model's weights {name!r}"):
            found = external.file_beside(path, name)
            return read_once(found) if found else None

    return external.with_found_weights(model, find)


def is_tflite(data: bytes) -> bool:
    return data[4:8] == b"TFL3"


def starts_like_zip(data: bytes) -> bool:
    """MediaPipe puts a few zeros first, to align the entries."""
    return data[:64].lstrip(b"\0").startswith(b"PK\x03\x04")


def not_a_model(data: bytes) -> InvalidModelError:
    """The error for bytes that are neither a model nor a bundle."""
    if starts_like_zip(data):
        return integrity.explain(data, ValueError("its table of contents is missing"), "zip")
    for pattern, cause in _LOOKALIKES:
        if re.match(pattern, data[:1024]):
            return InvalidModelError(cause)
    hint = "; it may be truncated" if len(data) < 8 else ""
    return InvalidModelError(f"this is not a TFLite model or a .task bundle{hint}")
