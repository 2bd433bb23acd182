"""Getting a file's bytes, and telling what they are."""

import os
import re
import zipfile
from pathlib import Path
from typing import IO, TypeAlias

from lite2onnx.errors import InputError, InvalidModelError

Source: TypeAlias = str | os.PathLike[str] | bytes | bytearray | memoryview | IO[bytes]
BundleSource: TypeAlias = Source | zipfile.ZipFile

_LOOKALIKES = (
    (rb"\Z", "the file is empty"),
    (rb"version https://git-lfs", "this is a Git LFS pointer, not the model; fetch it with `git lfs pull`"),
    (rb"(?i)(\xef\xbb\xbf)?\s*<", "this is a saved web page, not a model; download the raw file"),
    (rb"\x89HDF", "this is a Keras (HDF5) file; export it to TFLite first"),
    (rb"(?s)\x08[\x03-\x20][\x12\x1a\x22\x28\x32\x3a]", "this is already an ONNX model"),
)


def read_bytes(source: Source) -> bytes:
    if isinstance(source, bytes | bytearray | memoryview):
        return bytes(source)
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if path.is_dir():
            raise InvalidModelError(f"{path} is a folder, not a model file")
        try:
            return path.read_bytes()
        except (OSError, ValueError) as error:
            raise InvalidModelError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
    if not hasattr(source, "read"):
        raise InputError(f"a source is a path, bytes or a binary file, not {type(source).__name__}")
    try:
        if isinstance(source.read(0), str):
            raise InputError("the file is open as text; open it with mode 'rb'")
        return source.read()
    except (OSError, ValueError) as error:
        raise InvalidModelError(f"cannot read the file: {error}") from error


def is_tflite(data: bytes) -> bool:
    return data[4:8] == b"TFL3"


def not_a_model(data: bytes) -> InvalidModelError:
    """The error for bytes that are neither a model nor a bundle."""
    causes = (cause for pattern, cause in _LOOKALIKES if re.match(pattern, data[:1024]))
    return InvalidModelError(next(causes, "this is not a TFLite model or a .task bundle"))
