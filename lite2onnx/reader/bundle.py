"""MediaPipe's `.task` bundles: zips of models and of other bundles."""

import io
import zipfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from lite2onnx.errors import InputError, InvalidModelError
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.reader.source import BundleSource, is_tflite, not_a_model, read_bytes

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OSError, RuntimeError, ValueError)


def is_bundle(data: bytes) -> bool:
    # By content: a bundle starts with padding, and a model with metadata is a valid zip too.
    return not is_tflite(data) and zipfile.is_zipfile(io.BytesIO(data))


def read_bundle(source: BundleSource, limits: Limits = DEFAULT_LIMITS) -> dict[str, bytes]:
    """The models of a bundle by name: "hand_detector", or "hand_landmarker/hand_detector" in a nested one."""
    try:
        archive = source if isinstance(source, zipfile.ZipFile) else _open(read_bytes(source))
        entries = list(_Unpacker(limits).models(archive, ()))
    except ZIP_ERRORS as error:
        raise InvalidModelError(f"the bundle is damaged: {error}") from error
    if not entries:
        raise InvalidModelError("the zip holds no TFLite model")
    models: dict[str, bytes] = {}
    for path, data in entries:
        name, copies = "/".join(path), 1
        while name in models:
            copies += 1
            name = f"{'/'.join(path)}_{copies}"
        models[name] = data
    return models


class _NoSuchModel(InputError, KeyError):
    __str__ = InputError.__str__  # KeyError's would quote the message


def full_name(name: str, names: Collection[str]) -> str:
    """The one among `names` that `name` means: the file's extension and the outer bundles may be left out."""
    stem = str(name).removesuffix(".tflite")
    matches = [name] if name in names else [full for full in names if f"/{full}".endswith(f"/{stem}")]
    if len(matches) != 1:
        problem = "several models" if matches else "no model"
        raise _NoSuchModel(f"the bundle has {problem} called {name!r}; it has {', '.join(names)}")
    return matches[0]


def _open(data: bytes) -> zipfile.ZipFile:
    if is_tflite(data):
        raise InvalidModelError("this is a single model, not a .task bundle")
    if not is_bundle(data):
        raise not_a_model(data)
    return zipfile.ZipFile(io.BytesIO(data))


class _Unpacker:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._unpacked = 0

    def models(self, archive: zipfile.ZipFile, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], bytes]]:
        self._limits.check("nesting", len(path) + 1, "the nesting of bundles")
        self._unpacked += sum(entry.file_size for entry in archive.infolist())
        self._limits.check("unpacked_bytes", self._unpacked, "the bundle's unpacked size in bytes")
        for entry in archive.infolist():
            name = PurePosixPath(entry.filename.replace("\\", "/"))
            if entry.is_dir() or "__MACOSX" in name.parts:
                continue
            data = archive.read(entry)
            if is_tflite(data):
                yield (*path, name.stem), data
            elif is_bundle(data):
                yield from self.models(zipfile.ZipFile(io.BytesIO(data)), (*path, name.stem))
