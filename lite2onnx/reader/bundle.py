"""Bundles of models: MediaPipe's `.task` files, which are zips that may nest, and LiteRT-LM's containers."""

import functools
import io
import zipfile
from collections import Counter
from collections.abc import Collection, Iterable
from pathlib import PurePosixPath
from typing import NamedTuple, TypeAlias

from lite2onnx.errors import InputError, InvalidModelError, LimitError, about
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.reader import external, integrity, litertlm
from lite2onnx.reader.archives import ZIP_ENTRY, ZIP_ERRORS, read_entry
from lite2onnx.reader.source import (
    BundleSource,
    Source,
    is_tflite,
    not_a_model,
    opened,
    read_bytes,
    rereadable,
    starts_like_zip,
)

_Entry: TypeAlias = tuple[str, bytes]
"""The path through nested bundles, and the content."""

_HEAD = 64
_ENTRY_COST = 4096
"""So that a bomb of empty entries reaches the limit too."""
_FOREIGN_ZIPS = {
    "model.weights.h5": "this is a Keras file; export it to TFLite first",
    "saved_model.pb": "this is a zipped TensorFlow SavedModel; export it to TFLite first",
    "data.pkl": "this is a PyTorch file, not a TFLite model",
}


def is_bundle(data: bytes) -> bool:
    if data.startswith(litertlm.MAGIC):
        return True
    # By content: a bundle starts with padding, and a model with metadata is a valid zip too.
    try:
        return not is_tflite(data) and zipfile.is_zipfile(io.BytesIO(data))
    except zipfile.BadZipFile:  # for a damaged ZIP64 record
        return False


class Bundle(NamedTuple):
    models: dict[str, bytes]
    """By name: "hand_detector", or "hand_landmarker/hand_detector" in a nested bundle."""
    files: dict[str, bytes]
    """The other entries, named likewise but with their extensions."""


def read_bundle(source: BundleSource, limits: Limits = DEFAULT_LIMITS) -> dict[str, bytes]:
    """The models of a bundle by name. Its other files are not unpacked."""
    return _read(source, limits, with_files=False).models


def read_contents(source: BundleSource, limits: Limits = DEFAULT_LIMITS) -> Bundle:
    return _read(source, limits, with_files=True)


def read_files(source: Source, limits: Limits) -> dict[str, bytes]:
    """A bundle's other files. A container's models and weights, which can be gigabytes, are not read."""
    with opened(source) as file:
        if litertlm.is_container(file):
            return _by_unique_name(litertlm.Container(file, limits).files())
        return read_contents(file, limits).files


def read_models(source: Source, limits: Limits = DEFAULT_LIMITS) -> dict[str, bytes]:
    """A bundle's models by name, or a single model under the empty name."""
    source = rereadable(source)
    with opened(source) as file:
        if litertlm.is_container(file):
            return read_bundle(file, limits)
    data = read_bytes(source)
    return read_bundle(data, limits) if is_bundle(data) else {"": data}


def model_names(bundle: bytes, limits: Limits) -> list[str]:
    if bundle.startswith(litertlm.MAGIC):
        return litertlm.Container(io.BytesIO(bundle), limits).model_names()
    return list(read_bundle(bundle, limits))


def _read(source: BundleSource, limits: Limits, *, with_files: bool) -> Bundle:
    if isinstance(source, zipfile.ZipFile):
        return _read_zip(source, _Unpacker(limits, with_files=with_files))
    with opened(source) as file:
        if not litertlm.is_container(file):
            return _read_zip(file.read(), _Unpacker(limits, with_files=with_files))
        container = litertlm.Container(file, limits)
        return Bundle(_by_unique_name(container.models()), _by_unique_name(container.files() if with_files else ()))


def _read_zip(source: bytes | zipfile.ZipFile, unpacker: "_Unpacker") -> Bundle:
    data = source if isinstance(source, bytes) else b""
    try:
        archive = _open(source) if isinstance(source, bytes) else source
        unpacker.unpack(archive, ())
    except NotImplementedError as error:
        raise InvalidModelError(f"the bundle cannot be unpacked: {error}") from error
    except ZIP_ERRORS as error:
        raise integrity.explain(data, error, "bundle") from error
    except MemoryError as error:
        raise LimitError("there is not enough memory to unpack the bundle") from error
    if not unpacker.models:
        causes = (_FOREIGN_ZIPS.get(name.rpartition("/")[2]) for name in archive.namelist())
        raise InvalidModelError(next(filter(None, causes), "the zip holds no TFLite model"))
    return Bundle(_by_unique_name(unpacker.models), _by_unique_name(unpacker.files))


def _by_unique_name(entries: Iterable[_Entry]) -> dict[str, bytes]:
    named: dict[str, bytes] = {}
    copies: Counter[str] = Counter()
    for wanted, data in entries:
        name = wanted
        while name in named:
            copies[wanted] += 1
            name = f"{wanted}_{copies[wanted] + 1}"
        named[name] = data
    return named


class _NoSuchModel(InputError, KeyError):
    __str__ = InputError.__str__  # KeyError's would quote the message


def matching_names(name: str, names: Collection[str]) -> list[str]:
    """Those among `names` that `name` may mean: a model's extension and the outer bundles may be left out."""
    if name in names:
        return [name]
    stem = str(name).removesuffix(".tflite")
    return [full for full in names if f"/{full}".endswith(f"/{stem}")]


def full_name(name: str, names: Collection[str]) -> str:
    matches = matching_names(name, names)
    if len(matches) != 1:
        problem = "several models" if matches else "no model"
        raise _NoSuchModel(f"the bundle has {problem} called {name!r}; it has {', '.join(names)}")
    return matches[0]


def _open(data: bytes) -> zipfile.ZipFile:
    if is_tflite(data):
        raise InvalidModelError("this is a single model, not a .task bundle")
    if not is_bundle(data):
        raise not_a_model(data)
    archive = zipfile.ZipFile(io.BytesIO(data))
    # Cut short, a bundle may end in a zip that it holds, and pass for that one.
    first = min((entry.header_offset for entry in archive.infolist()), default=None)
    if starts_like_zip(data) and first != data.index(ZIP_ENTRY):
        raise zipfile.BadZipFile("its table of contents does not match its entries")
    return archive


class _Unpacker:
    def __init__(self, limits: Limits, *, with_files: bool) -> None:
        self.models: list[_Entry] = []
        self.files: list[_Entry] = []
        self._limits = limits
        self._with_files = with_files
        self._unpacked = 0

    def unpack(self, archive: zipfile.ZipFile, path: tuple[str, ...]) -> None:
        self._limits.check("nesting", len(path) + 1, "the nesting of bundles")
        self._unpacked += sum(_ENTRY_COST + entry.file_size for entry in archive.infolist())
        self._limits.check("unpacked_bytes", self._unpacked, "the bundle's unpacked size in bytes")
        entries = {_path_of(entry.filename): entry for entry in archive.infolist()}
        read_once = functools.cache(functools.partial(read_entry, archive))

        def read_file(folder: PurePosixPath, name: str) -> bytes | None:
            entry = entries.get(folder / _path_of(name))
            return read_once(entry) if entry else None

        for entry in archive.infolist():
            name = _path_of(entry.filename)
            is_folder = entry.filename.endswith(("/", "\\"))
            is_finder_data = "__MACOSX" in name.parts or name.name.startswith("._")
            if is_folder or is_finder_data:
                continue
            head = read_entry(archive, entry, _HEAD)
            inner = (*path, name.stem or "model")
            if is_tflite(head):
                beside = functools.partial(read_file, name.parent)
                model = external.with_found_weights(read_entry(archive, entry), beside)
                self.models.append(("/".join(inner), model))
            elif starts_like_zip(head):
                with about(f"the entry {entry.filename}", but=(LimitError,)):
                    nested = _open(read_entry(archive, entry))
                self.unpack(nested, inner)
            elif name.suffix.lower() in (".tflite", ".task"):
                with about(f"the entry {entry.filename}", but=(LimitError,)):
                    raise not_a_model(read_entry(archive, entry, 1024))
            elif self._with_files:
                self.files.append(("/".join((*path, name.name)), read_once(entry)))


def _path_of(name: str) -> PurePosixPath:
    return PurePosixPath(name.replace("\\", "/"))
