"""Which files of a folder are footage, by their names."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lite2onnx.errors import InputError

log = logging.getLogger(__name__)

PICTURE_SUFFIXES = (
    *(".avif", ".bmp", ".heic", ".heif", ".hif", ".jfif", ".jp2", ".jpe", ".jpeg", ".jpg"),
    *(".pgm", ".png", ".pnm", ".ppm", ".tga", ".tif", ".tiff", ".webp"),
)
VIDEO_SUFFIXES = (
    *(".3gp", ".avi", ".dv", ".flv", ".gif", ".h264", ".h265", ".hevc", ".m2ts", ".m4v", ".mjpeg", ".mkv"),
    *(".mov", ".mp4", ".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv", ".y4m"),
)
_NEVER_FOOTAGE = (".csv", ".db", ".ini", ".json", ".jsonl", ".md", ".npz", ".task", ".txt", ".xml", ".xmp")
_MOST_NAMED = 3


@dataclass(frozen=True)
class Contents:
    """A folder's entries, each list in natural order: `9.png` before `10.png`."""

    pictures: list[Path]
    videos: list[Path]
    others: list[Path]
    """Subfolders, and files that might be footage of a kind unknown here."""


def contents(folder: Path) -> Contents:
    found = Contents([], [], [])
    try:
        for path in sorted(folder.iterdir(), key=_natural_order):
            suffix = path.suffix.lower()
            if path.name.startswith("."):
                continue
            if path.is_dir():
                found.others.append(path)
            elif suffix in PICTURE_SUFFIXES:
                found.pictures.append(path)
            elif suffix in VIDEO_SUFFIXES:
                found.videos.append(path)
            elif suffix not in _NEVER_FOOTAGE:
                found.others.append(path)
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror or error}") from error
    return found


def pictures_in(folder: Path) -> list[Path]:
    found = contents(folder)
    if not found.pictures:
        if found.videos:
            raise InputError(f"{folder} holds videos, and each is a clip of its own")
        if any(path.is_dir() for path in found.others):
            raise InputError(f"{folder} holds no pictures or videos itself; for its subfolders, give {folder / '*'}")
        raise InputError(f"{folder} holds no pictures ({', '.join(PICTURE_SUFFIXES)}) and no videos")
    warn_of_skipped(folder, found.videos + found.others, "pictures")
    return found.pictures


def warn_of_skipped(folder: Path, skipped: Sequence[Path], kind: str) -> None:
    names = ", ".join(path.name for path in skipped[:_MOST_NAMED])
    if len(skipped) > _MOST_NAMED:
        names += f" and {len(skipped) - _MOST_NAMED:,} more"
    if names:
        log.warning("only the %s in %s are tracked, not %s", kind, folder, names)


def _natural_order(path: Path) -> tuple[list[int | str], str]:
    parts: list[int | str] = [*re.split(r"(\d+)", path.name.casefold())]
    parts[1::2] = map(int, parts[1::2])
    return parts, path.name
