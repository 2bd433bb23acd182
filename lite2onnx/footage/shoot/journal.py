"""Files that grow by whole records."""

import contextlib
import io
import os
import re
import stat
import sys
import time
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from lite2onnx.errors import OutputError
from lite2onnx.files.scratch import lock

_LOCK_SECONDS = 5
"""The workers of a run that was killed may need a moment to notice."""
_BLOCK = 1 << 20
_CONTROL_CODES = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
"""All but tabs and line feeds, and the marks that turn the direction of text."""


class Journal:
    """A regular file that only we write. What it holds stays until the first `append`."""

    def __init__(self, path: Path, name: Path) -> None:
        self.path = path
        self.size = 0
        self.crc32 = 0
        self._was_there = os.path.lexists(path)
        self._has_begun = False
        self._file = _locked(path, name)

    def keep(self, size: int, crc32: int) -> bool:
        """Go on after the first `size` bytes, if they are what they were."""
        found = 0
        self._file.seek(0)
        for start in range(0, size, _BLOCK):
            found = zlib.crc32(self._file.read(min(_BLOCK, size - start)), found)
        if (self._file.tell(), found) != (size, crc32):
            return False
        self.size = size
        self.crc32 = crc32
        return True

    def begin(self) -> None:
        """Drop what was not kept."""
        if not self._has_begun:
            self._file.truncate(self.size)
            self._file.seek(self.size)
            self._has_begun = True

    def append(self, data: bytes) -> None:
        self.begin()
        try:
            _write_all(self._file, data)
        except BaseException:
            self._file.truncate(self.size)
            raise
        self.size += len(data)
        self.crc32 = zlib.crc32(data, self.crc32)

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def lines(self) -> Iterator[str]:
        """The lines that were kept or appended."""
        with self.path.open("rb") as file:
            while file.tell() < self.size and (line := file.readline()):
                yield line.decode()

    def close(self) -> None:
        is_empty = not os.fstat(self._file.fileno()).st_size
        self._file.close()
        if is_empty and not self._was_there:
            with contextlib.suppress(OSError):
                self.path.unlink()


class Stream:
    """Standard output, a pipe or a device. It is opened by the first `append`."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._file: IO[bytes] | None = None
        self._regular: int | None = None
        self._cleanup = contextlib.ExitStack()

    def append(self, data: bytes) -> None:
        file = self._file or self._open()
        if self._regular is None:  # a terminal, or a pipe that may lead to one
            data = _CONTROL_CODES.sub(lambda code: ascii(code[0])[1:-1], data.decode()).encode()
        size = 0 if self._regular is None else os.fstat(self._regular).st_size
        try:
            _write_all(file, data)
            file.flush()
        except BaseException as error:
            # After an interruption, the rest of the record is still in the buffer, and will follow.
            if self._regular is not None and not isinstance(error, KeyboardInterrupt):
                with contextlib.suppress(OSError):
                    os.ftruncate(self._regular, size)
            raise

    def close(self) -> None:
        self._cleanup.close()

    def _open(self) -> IO[bytes]:
        file: IO[bytes] = sys.stdout.buffer
        if self._path:
            file = self._cleanup.enter_context(self._path.open("wb", buffering=0))
        with contextlib.suppress(io.UnsupportedOperation):
            if stat.S_ISREG(os.fstat(file.fileno()).st_mode):  # as with `> hands.csv`
                self._regular = os.dup(file.fileno())
                self._cleanup.callback(os.close, self._regular)
        self._file = file
        return file


def _write_all(file: IO[bytes], data: bytes) -> None:
    while data:
        data = data[file.write(data) :]


def _locked(path: Path, name: Path) -> IO[bytes]:
    deadline = time.monotonic() + _LOCK_SECONDS
    while True:
        file = open(path, "r+b", buffering=0, opener=_creating)  # noqa: SIM115
        if lock(file) is not False:
            return file
        file.close()
        if time.monotonic() > deadline:
            raise OutputError(f"cannot write {name}: another process is writing it")
        time.sleep(0.1)


def _creating(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_CREAT, 0o666)
