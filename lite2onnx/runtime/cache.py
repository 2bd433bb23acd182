"""A folder that keeps verification's probes and the results that passed, so that NumPy's work is done once.

An entry is a file: a checksum of its key and contents, then an .npz archive. Nothing is ever unpickled. Any process
may read, replace or delete any entry at any time, and whatever goes wrong only costs the time to compute it again.
"""

import contextlib
import functools
import hashlib
import io
import logging
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np

import lite2onnx_reference
from lite2onnx.errors import InputError, OutputError
from lite2onnx.files.atomic import replacing
from lite2onnx.model import Array
from lite2onnx.version import __version__

log = logging.getLogger(__name__)

CacheOption: TypeAlias = bool | str | os.PathLike[str] | None

_FORMAT = 1
_SUFFIX = ".lite2onnx-cache"
"""Only files that end in this are ever deleted."""
_CHECKSUM_BYTES = 32


@dataclass(frozen=True)
class Cache:
    folder: Path
    most_bytes: int = 256 << 20
    """Beyond this, the entries that were used longest ago are deleted."""

    @classmethod
    def checked(cls, option: CacheOption) -> "Cache | None":
        if option is None or option is False:
            return None
        if option is True:
            try:
                return cls(default_folder())
            except InputError as error:
                log.info("no cache is kept: %s", error)
                return None
        if not isinstance(option, str | os.PathLike) or not os.fspath(option):
            raise InputError(f"cache is True, False or a folder, not {option!r}")
        folder = _expanded(option).absolute()
        if os.path.isfile(folder):  # noqa: PTH113 - Path.is_file raises where it has no permission
            raise InputError(f"cache must be a folder, and {folder} is a file")
        return cls(folder)

    def read(self, key: str) -> dict[str, Array] | None:
        path = self._path(key)
        try:
            with path.open("rb") as file:
                checksum = file.read(_CHECKSUM_BYTES)
                contents = file.read(min(os.fstat(file.fileno()).st_size, self.most_bytes))
            if checksum != _checksum(path, contents):
                raise ValueError("it is damaged")
            with np.lib.npyio.NpzFile(io.BytesIO(contents), allow_pickle=False) as archive:
                arrays = dict(archive)
        except FileNotFoundError:
            return None
        except Exception as error:  # zipfile's and NumPy's errors share no narrower base
            log.info("ignoring %s: %s", path, error)
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return arrays

    def write(self, key: str, arrays: Mapping[str, Array]) -> None:
        if sum(array.nbytes for array in arrays.values()) > self.most_bytes // 2:
            return
        path = self._path(key)
        archive = io.BytesIO()
        np.savez(archive, allow_pickle=False, **arrays)
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with replacing(path, durable=False) as draft:
                draft.write_bytes(_checksum(path, archive.getvalue()) + archive.getvalue())
            self._trim()
        except (OSError, OutputError) as error:
            log.warning("the cache in %s cannot be written: %s", self.folder, error)

    def _path(self, key: str) -> Path:
        name = hashlib.sha256(f"{_FORMAT} {_code_version()} {key}".encode()).hexdigest()
        return self.folder / f"{name[:32]}{_SUFFIX}"

    def _trim(self) -> None:
        entries = []
        for path in self.folder.glob(f"*{_SUFFIX}"):
            with contextlib.suppress(OSError):  # another process was first
                status = path.stat()
                entries.append((status.st_mtime, max(status.st_size, 4096), path))
        total = 0
        for _, size, path in sorted(entries, reverse=True):
            total += size
            if total > self.most_bytes:
                with contextlib.suppress(OSError):
                    path.unlink()


def default_folder() -> Path:
    """Where the platform keeps a user's caches, unless LITE2ONNX_CACHE names another folder."""
    if chosen := os.environ.get("LITE2ONNX_CACHE"):
        return Path(chosen).absolute()
    if sys.platform == "win32":
        parent = os.environ.get("LOCALAPPDATA") or _expanded("~/AppData/Local")
    elif sys.platform == "darwin":
        parent = _expanded("~/Library/Caches")
    else:
        parent = os.environ.get("XDG_CACHE_HOME") or _expanded("~/.cache")
    return Path(parent, "lite2onnx")


def _expanded(path: str | os.PathLike[str]) -> Path:
    try:
        return Path(path).expanduser()
    except RuntimeError as error:  # as for a container's user
        raise InputError(f"there is no home directory for {path}; name a folder in LITE2ONNX_CACHE") from error


@functools.cache
def _code_version() -> str:
    """Covers edits to a checkout too, which leave the version's number as it is."""
    packages = Path(__file__).parent.parent, Path(lite2onnx_reference.__file__).parent
    files = [path.stat() for package in packages for path in sorted(package.rglob("*.py"))]
    return f"{__version__} {np.__version__} {[(status.st_size, status.st_mtime_ns) for status in files]}"


def _checksum(path: Path, contents: bytes) -> bytes:
    digest = hashlib.sha256(path.name.encode())
    digest.update(contents)
    return digest.digest()
