"""Questions about paths that must get the same answer on every system."""

import os
import unicodedata
from collections.abc import Hashable
from pathlib import Path


def names_a_folder(path: str | os.PathLike[str]) -> bool:
    """Whether `path` is a folder, or asks for one by ending in a slash."""
    return os.path.isdir(path) or os.fspath(path).endswith(("/", os.sep))  # noqa: PTH112 - Path.is_dir may raise


def spelling(name: str) -> str:
    """A name as the least discerning file system sees it, since outputs get copied to others."""
    return unicodedata.normalize("NFC", name).casefold()


def identities(path: Path) -> set[Hashable]:
    """What two paths share if they lead to one file, or could: its spelling, and its inode where it has one."""
    found: set[Hashable] = {spelling(os.path.realpath(path))}
    try:
        status = path.stat()
    except OSError:
        return found
    return found | {(status.st_dev, status.st_ino)} if status.st_ino else found
