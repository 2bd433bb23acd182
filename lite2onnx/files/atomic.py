"""Atomic writes: files are made in a hidden folder beside their destinations, and moved there together."""

import contextlib
import os
import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from lite2onnx.errors import OutputError
from lite2onnx.files.scratch import hidden_folder

_REPLACE_ATTEMPTS = 40
_LONGEST_SUFFIX = 16
"""A draft keeps its file's extension, by which encoders choose a format."""


class Stage:
    """The files that one `staged()` block writes."""

    def __init__(self, cleanup: contextlib.ExitStack) -> None:
        self._cleanup = cleanup
        self._hidden: dict[Path, Path] = {}
        self._moves: list[tuple[Path, Path]] = []

    def make_folder(self, path: Path) -> None:
        """Make a folder and its parents. Those that are still empty at the end are removed again."""
        for folder in make_folder(path):
            self._cleanup.callback(_remove_if_empty, folder)

    @contextlib.contextmanager
    def file(self, path: Path, *, durable: bool = True) -> Iterator[Path]:
        """Where to write what will become `path`. A durable file reaches the disk before it is moved."""
        with writing(path):
            check_is_replaceable(path)
            if path.parent not in self._hidden:
                self._hidden[path.parent] = self._cleanup.enter_context(hidden_folder(path.parent))
            draft = self._hidden[path.parent] / f"{len(self._moves)}{path.suffix[:_LONGEST_SUFFIX]}"
            self._moves.append((draft, path))
            yield draft
            with contextlib.suppress(OSError):  # a private file stays private
                shutil.copymode(path, draft)
            if durable:
                with draft.open("r+b") as file:
                    os.fsync(file.fileno())

    def commit(self) -> None:
        """Move the files into place. If one move fails or is interrupted, the earlier files come back."""
        with contextlib.ExitStack() as undo:
            for draft, path in self._moves:
                with writing(path):
                    if len(self._moves) > 1:
                        backup = _set_aside(path, draft.with_name(f"earlier-{draft.name}"))
                        undo.callback(_restore, backup, path)
                    _move(draft, path)
            undo.pop_all()


@contextlib.contextmanager
def staged() -> Iterator[Stage]:
    """Write several files: all of them, or none."""
    with contextlib.ExitStack() as cleanup:
        stage = Stage(cleanup)
        yield stage
        stage.commit()


@contextlib.contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Write one file. It gives the path of a draft, which becomes `path` when the block ends well."""
    with staged() as stage, stage.file(path, durable=durable) as draft:
        yield draft


@contextlib.contextmanager
def writing(path: Path, *others: type[Exception]) -> Iterator[None]:
    """The system's errors, and any `others`, become an `OutputError` that names `path`."""
    failures: tuple[type[Exception], ...] = (OSError, UnicodeError, *others)
    try:
        yield
    except failures as error:
        raise OutputError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from error


def make_folder(path: Path) -> list[Path]:
    """Make a folder and its parents. Returns those that were missing, outermost first."""
    with writing(path):
        missing = [folder for folder in (*reversed(path.parents), path) if not folder.is_dir()]
        for folder in missing:
            if folder.is_file():
                raise OutputError(f"cannot write into {folder}: it is a file, not a folder")
            folder.mkdir(exist_ok=True)
    return missing


def check_is_replaceable(path: Path) -> None:
    """A rename would replace a device or a read-only file without complaint."""
    if not path.parent.is_dir():
        raise OutputError(f"cannot write {path}: there is no folder {path.parent}")
    if path.is_dir():
        raise OutputError(f"cannot write {path}: it is a folder")
    if path.exists() and not path.is_file():
        raise OutputError(f"cannot write {path}: it is not a regular file")
    if path.exists() and not os.access(path, os.W_OK):
        raise OutputError(f"cannot write {path}: it is read-only")


def _move(draft: Path, path: Path) -> None:
    for _ in range(_REPLACE_ATTEMPTS):
        with contextlib.suppress(PermissionError):  # Windows replaces no file while someone reads it
            draft.replace(path)
            return
        time.sleep(0.05)
    draft.replace(path)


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
