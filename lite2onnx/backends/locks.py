"""Who may call a GPU's driver at the same time, and from which process."""

import contextlib
import os
import threading
from collections import Counter
from collections.abc import Iterator

from lite2onnx.errors import DeviceError

FORK_ADVICE = (
    "open the Runner after the fork in a process that has used no GPU, "
    "or start workers with multiprocessing's 'spawn' and pass the Runner to them"
)


class DriverLock:
    """Held around creating, running and destroying any session of one provider. It is reentrant.

    With `concurrent`, threads hold it together, unless one asks to be alone.
    """

    def __init__(self, *, concurrent: bool = False) -> None:
        self._exclusive = None if concurrent else threading.RLock()
        self._changed = threading.Condition()
        self._holders: Counter[int] = Counter()
        self._alone: int | None = None
        """The thread that is alone, or is waiting for the holders to leave."""
        self._process: int | None = None

    @property
    def is_inherited(self) -> bool:
        """Whether the driver was started before this process was forked. Its threads stayed behind."""
        return self._process not in (None, os.getpid())

    def held(self, *, alone: bool = False) -> contextlib.AbstractContextManager[object]:
        if self._process is None:
            self._process = os.getpid()
        elif self._process != os.getpid():
            raise DeviceError(f"a GPU cannot be used across fork(); {FORK_ADVICE}")
        return self._exclusive or self._shared(alone)

    @contextlib.contextmanager
    def _shared(self, alone: bool) -> Iterator[None]:
        thread = threading.get_ident()
        try:
            self._enter(thread, alone)
            yield
        finally:
            self._leave(thread)

    def _enter(self, thread: int, alone: bool) -> None:
        with self._changed:
            if thread in self._holders:
                self._holders[thread] += 1
                return
            self._changed.wait_for(lambda: self._alone in (None, thread))
            self._holders[thread] = 1
            if alone:
                self._alone = thread
                self._changed.wait_for(lambda: len(self._holders) == 1)

    def _leave(self, thread: int) -> None:
        with self._changed:
            if self._holders[thread] > 1:
                self._holders[thread] -= 1
                return
            del self._holders[thread]
            if self._alone == thread:
                self._alone = None
            self._changed.notify_all()
