"""The progress bars of `track`. They show only on a terminal."""

import contextlib
import itertools
import threading
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from lite2onnx.cli import terminal
from lite2onnx.errors import InputError
from lite2onnx.footage.shoot.checkpoint import Checkpoint
from lite2onnx.footage.shoot.plan import Clip
from lite2onnx.footage.shoot.report import ClipReport

_MOST_WATCHED = 256
"""Clips start in about their order, so those under way are among the first that have not ended."""


@contextlib.contextmanager
def frames_bar(*, hidden: bool) -> Iterator[Callable[[int, int | None], None]]:
    if hidden or not terminal.err.is_terminal:
        yield lambda done, total: None
        return
    from rich.progress import BarColumn, MofNCompleteColumn, TimeRemainingColumn

    with terminal.bar("tracking", BarColumn(), MofNCompleteColumn(), TimeRemainingColumn()) as bar:
        task = bar.add_task("", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


@contextlib.contextmanager
def shoot_bar(clips: Sequence[Clip], run: str) -> Iterator[Callable[[ClipReport], None]]:
    """One bar for many clips. Checkpoints tell how far those under way have come, wherever they run."""
    if not terminal.err.is_terminal:
        yield lambda report: None
        return
    from rich.progress import BarColumn, TaskProgressColumn, TimeRemainingColumn

    pending = dict.fromkeys(clip.output for clip in clips if clip.output)
    is_over = threading.Event()

    def watch() -> None:
        while not is_over.wait(1):
            outputs = list(pending)
            under_way = sum(_share_done(output, run) for output in itertools.islice(outputs, _MOST_WATCHED))
            bar.update(task, completed=len(clips) - len(outputs) + under_way)

    def on_end(report: ClipReport) -> None:
        assert report.output
        del pending[report.output]

    title = f"tracking {terminal.count(len(clips), 'clip')}"
    with terminal.bar(title, BarColumn(), TaskProgressColumn(), TimeRemainingColumn()) as bar:
        task = bar.add_task("", total=len(clips))
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield on_end
        finally:
            is_over.set()


def _share_done(output: Path, run: str) -> float:
    with contextlib.suppress(InputError, OSError):
        checkpoint = Checkpoint.of(output)
        if checkpoint and checkpoint.run == run and checkpoint.total:
            return min(checkpoint.frames / checkpoint.total, 1)
    return 0
