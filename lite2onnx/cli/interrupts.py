"""Ctrl-C and SIGTERM, at any moment: the command cleans up, says so in one line, and exits with 130."""

import _thread
import contextlib
import signal
import sys
import time
from collections.abc import Iterator
from types import FrameType

STATUS = 130
_RETRY_SECONDS = 0.02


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
        self._outer_imports = _imports_under_way(sys._getframe())

    def __call__(self, number: int, frame: FrameType | None) -> None:
        self.was_called = True
        if _imports_under_way(frame) > self._outer_imports:
            _thread.start_new_thread(self._try_again, (signal.Signals(number),))  # threading would take a lock
        elif self.is_active:
            raise KeyboardInterrupt

    def _try_again(self, number: signal.Signals) -> None:
        time.sleep(_RETRY_SECONDS)
        if self.is_active:
            _thread.interrupt_main(number)


def _imports_under_way(frame: FrameType | None) -> int:
    count = 0
    while frame:
        count += frame.f_code.co_filename.startswith("<frozen importlib.")
        frame = frame.f_back
    return count
