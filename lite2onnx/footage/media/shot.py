"""One frame of footage."""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[np.uint8]


@dataclass(frozen=True)
class Start:
    """When a video begins, by each of the clocks that it may carry."""

    seconds: float | None = None
    """The timestamp of its first frame."""
    timecode: str | None = None
    creation_time: str | None = None


@dataclass(frozen=True)
class Shot:
    index: int
    seconds: float
    """Since the first frame."""
    pixels: Pixels
    """Upright RGB."""
    file: str | None = None
    start: Start = Start()
    clock: float | None = None
    """`seconds` by a video's own clock, which goes back where recordings were joined: to a tracker, a cut."""
