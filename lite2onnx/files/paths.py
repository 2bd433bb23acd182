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


def inode(path: Path) -> Hashable:
    """What all paths to one existing file share. None if there is no such file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)  # some file systems have none


def identities(path: Path) -> set[Hashable]:
    """What two paths share if they lead to one file, or would on some file system."""
    return {spelling(os.path.realpath(path)), inode(path)} - {None}


def behind_links(path: Path) -> Path:
    """The file to replace so that a symbolic link to it stays a link."""
    return Path(os.path.realpath(path)) if path.is_symlink() else path
