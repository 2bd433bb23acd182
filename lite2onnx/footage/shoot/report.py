"""What became of a clip."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True, kw_only=True)
class ClipReport:
    __module__ = "lite2onnx"
    source: Path
    output: Path | None
    error: str | None = None
    """Why the clip failed. Then the counts are 0, whatever its output holds."""
    frames: int = 0
    found: int = 0
    """The frames in which there was a subject."""
    subjects: str = ""
    """One of "hands", "poses", "faces" and "people"."""
    reused: int = 0
    """The frames that came from an earlier run or attempt; all of them if it had finished."""
    device: str | None = None
    """Where the models ran; None if they did not."""
    damage: str | None = None
    """What was passed over in damaged footage, as the warning said it."""
