"""MediaPipe's `.task` bundles: zips of models and of other bundles."""

import contextlib
import io
import zipfile
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from lite2onnx.errors import InputError, InvalidModelError, LimitError
from lite2onnx.limits import DEFAULT_LIMITS, Limits
from lite2onnx.reader import integrity
from lite2onnx.reader.archives import ZIP_ENTRY, ZIP_ERRORS, read_entry
from lite2onnx.reader.source import BundleSource, is_tflite, not_a_model, read_bytes, starts_like_zip

_HEAD = 64
_ENTRY_COST = 4096
"""So that a bomb of empty entries reaches the limit too."""
_FOREIGN_ZIPS = {
    "model.weights.h5": "this is a Keras file; export it to TFLite first",
    "saved_model.pb": "this is a zipped TensorFlow SavedModel; export it to TFLite first",
    "data.pkl": "this is a PyTorch file, not a TFLite model",
}


def is_bundle(data: bytes) -> bool:
    # By content: a bundle starts with padding, and a model with metadata is a valid zip too.
    try:
        return not is_tflite(data) and zipfile.is_zipfile(io.BytesIO(data))
    except zipfile.BadZipFile:  # for a damaged ZIP64 record
        return False


def read_bundle(source: BundleSource, limits: Limits = DEFAULT_LIMITS) -> dict[str, bytes]:
    """The models of a bundle by name: "hand_detector", or "hand_landmarker/hand_detector" in a nested one."""
    data = b""
    try:
        archive = source if isinstance(source, zipfile.ZipFile) else _open(data := read_bytes(source))
        entries = list(_Unpacker(limits).models(archive, ()))
    except NotImplementedError as error:
        raise InvalidModelError(f"the bundle cannot be unpacked: {error}") from error
    except ZIP_ERRORS as error:
        raise integrity.explain(data, error, "bundle") from error
    except MemoryError as error:
        raise LimitError("there is not enough memory to unpack the bundle") from error
    if not entries:
        causes = (_FOREIGN_ZIPS.get(name.rpartition("/")[2]) for name in archive.namelist())
        raise InvalidModelError(next(filter(None, causes), "the zip holds no TFLite model"))
    models: dict[str, bytes] = {}
    copies: Counter[str] = Counter()
    for path, model in entries:
        name = wanted = "/".join(path)
        while name in models:
            copies[wanted] += 1
            name = f"{wanted}_{copies[wanted] + 1}"
        models[name] = model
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
    archive = zipfile.ZipFile(io.BytesIO(data))
    # Cut short, a bundle may end in a zip that it holds, and pass for that one.
    first = min((entry.header_offset for entry in archive.infolist()), default=None)
    if starts_like_zip(data) and first != data.index(ZIP_ENTRY):
        raise zipfile.BadZipFile("its table of contents does not match its entries")
    return archive


class _Unpacker:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._unpacked = 0

    def models(self, archive: zipfile.ZipFile, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], bytes]]:
        self._limits.check("nesting", len(path) + 1, "the nesting of bundles")
        self._unpacked += sum(_ENTRY_COST + entry.file_size for entry in archive.infolist())
        self._limits.check("unpacked_bytes", self._unpacked, "the bundle's unpacked size in bytes")
        for entry in archive.infolist():
            name = PurePosixPath(entry.filename.replace("\\", "/"))
            if entry.filename.endswith(("/", "\\")) or "__MACOSX" in name.parts or name.name.startswith("._"):
                continue
            head, inner = read_entry(archive, entry, _HEAD), (*path, name.stem or "model")
            if is_tflite(head):
                yield inner, read_entry(archive, entry)
            elif starts_like_zip(head):
                with _naming(entry):
                    nested = _open(read_entry(archive, entry))
                yield from self.models(nested, inner)
            elif name.suffix.lower() in (".tflite", ".task"):
                with _naming(entry):
                    raise not_a_model(read_entry(archive, entry, 1024))


@contextlib.contextmanager
def _naming(entry: zipfile.ZipInfo) -> Iterator[None]:
    try:
        yield
    except InvalidModelError as error:
        raise InvalidModelError(f"the entry {entry.filename}: {error}") from error
