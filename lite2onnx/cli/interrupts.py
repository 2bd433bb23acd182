"""Ctrl-C and SIGTERM, at any moment: the command cleans up, says so in one line, and exits with 130."""

import contextlib
import signal
import sys
import traceback
from collections.abc import Iterator
from types import FrameType

STATUS = 130


@contextlib.contextmanager
def handled(*, is_whole_process: bool) -> Iterator[None]:
    handler = _Handler()
    previous = {number: signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        for number, action in previous.items():
            if action is not signal.SIG_IGN:  # as under nohup, or in a script's background
                signal.signal(number, handler)
        yield
    except BaseException:
        # Typer, or a library on the way, may have turned the KeyboardInterrupt into something else.
        if not handler.was_called:
            raise
    finally:
        handler.is_active = False
        for number, action in previous.items():
            # While Python shuts down, a KeyboardInterrupt could only print a traceback.
            signal.signal(number, signal.SIG_DFL if is_whole_process else action)
    if handler.was_called:
        print("interrupted", file=sys.stderr)
        sys.exit(STATUS)


class _Handler:
    """Raises KeyboardInterrupt, but not inside an import, where a compiled module may swallow it or abort."""

    def __init__(self) -> None:
        self.was_called = False
        self.is_active = True
        self._outer_imports = len(_imports_under_way(sys._getframe()))

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.was_called = True
        imports = _imports_under_way(frame)[self._outer_imports :]
        if imports and (importer := imports[0].f_back):
            # As a debugger stops at the importer's next line. A frame is traced only while the thread is.
            importer.f_trace = self._interrupt
            sys.settrace(lambda *_: None)
        else:
            self._interrupt()

    def _interrupt(self, *_: object) -> None:
        if self.is_active:
            raise KeyboardInterrupt


def _imports_under_way(innermost: FrameType | None) -> list[FrameType]:
    """The frames of Python's import system, outermost first."""
    frames = [frame for frame, _ in traceback.walk_stack(innermost)]
    return [frame for frame in reversed(frames) if frame.f_code.co_filename.startswith("<frozen importlib.")]
