"""The progress bar of `track` for many clips."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from lite2onnx.cli import terminal
from lite2onnx.errors import InputError
from lite2onnx.footage.shoot.checkpoint import Checkpoint
from lite2onnx.footage.shoot.plan import Clip

_MOST_WATCHED = 256
"""Clips start in about their order, so those under way are among the first that have not ended."""


@contextlib.contextmanager
def shoot_bar(clips: Sequence[Clip], run: str) -> Iterator[Callable[[Path | None], None]]:
    """Gives a function to call with each finished output. Checkpoints tell how far the other clips have come."""
    pending = dict.fromkeys(clip.output for clip in clips)
    is_over = threading.Event()

    def watch() -> None:
        while not is_over.wait(1):
            outputs = list(pending)
            under_way = sum(_share_done(output, run) for output in itertools.islice(outputs, _MOST_WATCHED))
            show(len(clips) - len(outputs) + under_way, len(clips))

    with terminal.bar("tracking clips") as show:
        if terminal.err.is_terminal:
            threading.Thread(target=watch, daemon=True).start()
        try:
            yield pending.pop
        finally:
            is_over.set()


def _share_done(output: Path | None, run: str) -> float:
    with contextlib.suppress(InputError, OSError):
        checkpoint = output and Checkpoint.of(output)
        if checkpoint and checkpoint.run == run and checkpoint.total:
            return min(checkpoint.frames / checkpoint.total, 1)
    return 0
