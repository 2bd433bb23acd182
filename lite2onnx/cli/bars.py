"""The progress bar of `track` for many clips."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from lite2onnx.cli import terminal
from lite2onnx.errors import InputError
from lite2onnx.footage.shoot.checkpoint import PURPOSES, Checkpoint, beside
from lite2onnx.footage.shoot.plan import Clip

OPENING = "opening and verifying the models"
_MOST_WATCHED = 256
"""Clips start in about their order, so those under way are among the first that have not ended."""


@contextlib.contextmanager
def shoot_bar(clips: Sequence[Clip], run: str) -> Iterator[Callable[[Path | None], None]]:
    """Gives a function to call with each finished output. Checkpoints tell how far the other clips have come."""
    pending = dict.fromkeys(clip.output for clip in clips)
    is_over = threading.Event()

    def watch() -> None:
        """Until a clip has begun or ended, the workers are opening the models."""
        while terminal.err.is_terminal and not is_over.wait(1):
            outputs = list(pending)
            under_way = sum(_share_done(output, run) for output in itertools.islice(outputs, _MOST_WATCHED))
            if done := len(clips) - len(outputs) + under_way:
                opening.close()
                show(done, len(clips))

    with terminal.bar("tracking clips") as show, contextlib.ExitStack() as opening:
        opening.enter_context(terminal.bar(OPENING))
        watcher = threading.Thread(target=watch, daemon=True)
        watcher.start()
        try:
            yield pending.pop
        finally:
            is_over.set()
            watcher.join()


def _share_done(output: Path | None, run: str) -> float:
    for purpose in PURPOSES:
        with contextlib.suppress(InputError):
            checkpoint = output and Checkpoint.read(beside(output, purpose))
            if checkpoint and checkpoint.run == run:
                return min(checkpoint.frames / checkpoint.total, 1) if checkpoint.total else 0.5
    return 0
