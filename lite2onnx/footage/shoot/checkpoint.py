"""How far a clip has come, in a small hidden JSON file beside its output."""

import hashlib
import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from lite2onnx.errors import InputError
from lite2onnx.files.atomic import replacing

VERSION = 1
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

    @classmethod
    def of(cls, output: Path) -> Self | None:
        try:
            stored = json.loads(beside(output, "checkpoint").read_bytes())
            if (version := stored.pop("version")) != VERSION:
                raise InputError(f"its checkpoint has version {version!r}, and this lite2onnx reads {VERSION}")
            digest = stored.pop("sha256")
            if digest == _digest(stored):
                return cls(**stored)
        except FileNotFoundError:
            return None
        except InputError:
            raise
        except (ValueError, LookupError, TypeError, AttributeError):
            pass
        raise InputError("its checkpoint is damaged")

    def save(self, output: Path) -> None:
        fields = asdict(self)
        text = json.dumps({"version": VERSION, **fields, "sha256": _digest(fields)})
        with replacing(beside(output, "checkpoint")) as draft:
            draft.write_text(text, "ascii")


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


def _digest(fields: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()
