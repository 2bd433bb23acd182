"""Hidden folders for files that are still being written, and the locks that tell whether their writer lives."""

import contextlib
import errno
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import IO

if sys.platform == "win32":
    import msvcrt
else:
    import fcntl

_HIDDEN_NAME = re.compile(r"\.lite2onnx-[a-z0-9_]{8}")
_SETUP_SECONDS = 60
"""A folder that has no lock yet may be one that is just being made."""
_LOCKED_BYTE = 1 << 40
"""Far beyond any file's end, because on Windows a lock keeps readers out."""


def lock(file: IO[bytes]) -> bool | None:
    """Whether `file` is now ours, until it is closed or the process dies. None if its file system has no locks."""
    try:
        if sys.platform == "win32":
            position = file.tell()
            file.seek(_LOCKED_BYTE)
            try:
                msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
            finally:
                file.seek(position)
        else:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        if error.errno in (errno.EACCES, errno.EAGAIN):
            return False
        return None
    return True


@contextlib.contextmanager
def hidden_folder(parent: Path) -> Iterator[Path]:
    """A new folder in `parent`, which goes when the block ends, or with a later one if this process is killed."""
    clear_abandoned(parent)
    # Not tempfile's: on Windows its folders admit only their owner, and a file keeps that when it is moved out.
    folder = parent / f".lite2onnx-{secrets.token_hex(4)}"
    folder.mkdir()
    try:
        with (folder / "lock").open("wb", buffering=0) as file:
            lock(file)
            file.write(b"\n")  # says that the lock was taken
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def clear_abandoned(parent: Path) -> None:
    """Remove the hidden folders in `parent` whose process is gone."""
    with contextlib.suppress(OSError):
        for folder in parent.glob(".lite2onnx-*"):
            if _HIDDEN_NAME.fullmatch(folder.name) and _is_abandoned(folder):
                shutil.rmtree(folder, ignore_errors=True)


def _is_abandoned(folder: Path) -> bool:
    try:
        with contextlib.suppress(FileNotFoundError), (folder / "lock").open("r+b", buffering=0) as file:
            if os.fstat(file.fileno()).st_size:
                return lock(file) is True
        return time.time() - folder.stat().st_mtime > _SETUP_SECONDS
    except OSError:  # another user's, or already gone
        return False
