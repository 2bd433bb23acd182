"""How far a clip has come, in a small hidden JSON file beside its output."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self, cast, get_origin

from lite2onnx.errors import InputError

VERSION = 1
PURPOSES = ("rerun", "checkpoint")
"""An output has a checkpoint, and a second one while a new run is under way that will replace it."""
_LONGEST_NAME = 200  # in bytes; file systems allow 255


@dataclass(frozen=True, kw_only=True)
class Checkpoint:
    run: str
    model_sha256: str
    options: dict[str, Any]
    clip_sha256: str
    clip_stamp: str
    """Of its files' sizes and dates. While the stamp is unchanged, the clip need not be hashed again."""
    total: int | None = None
    frames: int = 0
    found: int = 0
    """The frames that had a subject."""
    subjects: str = ""
    size: int = 0
    crc32: int = 0
    """The size and the checksum of the records so far."""
    state: dict[str, Any] = field(default_factory=dict)
    """The tracker's state after those frames."""
    is_finished: bool = False
    damage: str | None = None
    """What was passed over in the footage."""

    @classmethod
    def read(cls, path: Path) -> Self | None:
        """The checkpoint at `path`, if there is one. Anybody may have put a file there, so nothing in it is trusted."""
        if not os.path.lexists(path):
            return None
        try:
            stored = json.loads(path.read_bytes() if path.is_file() else b"")  # a pipe would never end
            version = stored.pop("version")
            digest = stored.pop("sha256", None)
            if version == VERSION and digest == _digest(stored) and _fits_the_fields(stored):
                return cls(**stored)
        except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
            version = VERSION
        if isinstance(version, int) and version != VERSION:
            raise InputError(f"its checkpoint has version {version}, and this lite2onnx reads {VERSION}")
        raise InputError("its checkpoint is damaged")

    def text(self) -> str:
        # Without a field that is newer than the version, an earlier lite2onnx can resume a sound clip too.
        stored = {name: value for name, value in vars(self).items() if name != "damage" or value}
        return json.dumps({"version": VERSION, **stored, "sha256": _digest(stored)})


def _fits_the_fields(stored: dict[str, Any]) -> bool:
    kinds = {each.name: dict if get_origin(each.type) is dict else each.type for each in fields(Checkpoint)}
    return all(isinstance(value, cast(type, kinds[name])) for name, value in stored.items())


def beside(output: Path, purpose: str) -> Path:
    """A hidden file that belongs to `output`."""
    name = output.name
    if len(os.fsencode(name)) > _LONGEST_NAME:
        name = hashlib.sha256(os.fsencode(name)).hexdigest()
    return output.with_name(f".{name}.{purpose}")


def stamp_of(files: Sequence[Path]) -> str:
    digest = hashlib.sha256()
    for file in files:
        status = file.stat()
        digest.update(ascii((file.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
    return digest.hexdigest()


def sha256_of(files: Sequence[Path]) -> str:
    """A digest of the files' contents. Their names count too, since records hold those of pictures."""
    digest = hashlib.sha256()
    for file in files:
        with file.open("rb") as content:
            digest.update(ascii(file.name).encode() + hashlib.file_digest(content, "sha256").digest())
    return digest.hexdigest()


def _digest(stored: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(stored, sort_keys=True).encode()).hexdigest()
