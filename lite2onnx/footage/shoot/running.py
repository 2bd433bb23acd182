"""Running clips, in this thread or on an executor."""

import contextlib
import functools
import logging
import os
import platform
import queue
import threading
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Executor, Future
from dataclasses import replace
from typing import NamedTuple

from lite2onnx.errors import CancelledError, Lite2OnnxError, about
from lite2onnx.footage.shoot.plan import Clip
from lite2onnx.footage.shoot.report import ClipReport
from lite2onnx.footage.shoot.settings import AnyTracker, Settings

log = logging.getLogger(__name__)

_worker = threading.local()
"""Holds the tracker of a worker's thread, so that its models are opened once."""


class _WorkersReport(NamedTuple):
    report: ClipReport
    warnings: list[str]
    process: tuple[str, int]


def run_one(clip: Clip, settings: Settings, on_frame: Callable[[int, int | None], object] | None = None) -> ClipReport:
    from lite2onnx.footage.shoot.tracking import track

    with contextlib.ExitStack() as stack:
        return track(clip, settings, lambda: stack.enter_context(settings.open_tracker()), on_frame)


def run_many(clips: Sequence[Clip], settings: Settings, executor: Executor | None) -> Generator[ClipReport, None, None]:
    """A report for each clip, as it ends. Models that cannot be opened raise, since no clip would fare better."""
    if executor is None:
        with contextlib.ExitStack() as stack:
            get_tracker = functools.cache(lambda: stack.enter_context(settings.open_tracker()))
            for clip in clips:
                yield _attempt(clip, settings, get_tracker)
        return

    # The other cores have clips of their own.
    settings.options["threads"] = settings.options.get("threads") or 1
    settings.frame_threads = False
    ended: queue.SimpleQueue[Future[_WorkersReport]] = queue.SimpleQueue()
    pending: dict[Future[_WorkersReport], Clip] = {}
    try:
        for clip in clips:
            future = executor.submit(track_on_worker, clip.absolute(), settings)
            pending[future] = clip
            future.add_done_callback(ended.put)
        while pending:
            try:
                future = ended.get(timeout=0.2)  # on Windows, Ctrl-C does not end a wait
            except queue.Empty:
                continue
            yield _report_of(future, pending.pop(future))
    finally:
        for future in pending:
            future.cancel()


def track_on_worker(clip: Clip, settings: Settings) -> _WorkersReport:
    """Track one clip on an executor. The tracker outlives the call, for the next clip of the same run."""

    def get_tracker() -> AnyTracker:
        if getattr(_worker, "run", None) != settings.run:
            _worker.tracker = _worker.run = None  # so that two sets of models are never open at once
            _worker.tracker = settings.open_tracker()
            _worker.run = settings.run
        tracker: AnyTracker = _worker.tracker
        return tracker

    collector = _Collector()
    logger = logging.getLogger("lite2onnx")
    logger.addHandler(collector)
    try:
        return _WorkersReport(_attempt(clip, settings, get_tracker), collector.messages, _this_process())
    finally:
        logger.removeHandler(collector)


def _attempt(clip: Clip, settings: Settings, get_tracker: Callable[[], AnyTracker]) -> ClipReport:
    """Track a clip. Its failure goes into the report, unless it was the models that failed to open."""
    from lite2onnx.footage.shoot.tracking import track

    is_opening = False

    def watched() -> AnyTracker:
        nonlocal is_opening
        is_opening = True
        tracker = get_tracker()
        is_opening = False
        return tracker

    try:
        with about(None):
            return track(clip, settings, watched)
    except Exception as error:  # even a fault of ours must not cost the night's other clips
        if is_opening:
            raise
        log.debug("%s failed", clip.source, exc_info=True)
        return _failure(clip, error)


def _report_of(future: Future[_WorkersReport], clip: Clip) -> ClipReport:
    if future.cancelled():
        return _failure(clip, CancelledError("the executor gave it up, as a cluster does when its scheduler is lost"))
    error = future.exception()
    if isinstance(error, Lite2OnnxError | ImportError):
        raise error
    if error:
        return _failure(clip, error)
    report, warnings, process = future.result()
    if process != _this_process():
        for warning in warnings:
            log.warning("%s", warning)
    return replace(report, source=clip.source, output=clip.output)


def _this_process() -> tuple[str, int]:
    return platform.node(), os.getpid()


def _failure(clip: Clip, error: BaseException) -> ClipReport:
    message = str(error)
    if not isinstance(error, Lite2OnnxError):
        message = f"{type(error).__name__}: {message}"
    if str(clip.source) not in message:
        message = f"{clip.source}: {message}"
    return ClipReport(source=clip.source, output=clip.output, error=message)


class _Collector(logging.Handler):
    """Keeps the warnings that this thread logs, for the process that began the run to say."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._thread = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread:
            self.messages.append(record.getMessage())
