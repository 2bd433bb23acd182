"""Standard output that fails ends a command, whoever was writing to it: with one line, or quietly after `| head`."""

import contextlib
import errno
import io
import os
import sys
from collections.abc import Iterator
from typing import Any

_READER_GONE = (errno.EPIPE, errno.EINVAL)
"""A pipe whose reader has had enough, as `head` does. Windows gives the second."""


class OutputLost(BaseException):
    """Standard output cannot be written. Like SystemExit, this passes the handlers that go on to the next file."""


@contextlib.contextmanager
def guarded() -> Iterator[None]:
    """Guard both standard streams, and have them spell out a character that the console's code page lacks."""
    originals = sys.stdout, sys.stderr
    for stream in originals:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    sys.stdout = _Guard(sys.stdout or _Closed(), is_essential=True)
    sys.stderr = _Guard(sys.stderr or _Closed(), is_essential=False)
    try:
        try:
            yield
        finally:
            sys.stdout.flush()
    except OutputLost as lost:
        if not isinstance(lost.__cause__, OSError) or lost.__cause__.errno not in _READER_GONE:
            print(f"error: cannot write to standard output: {lost}", file=sys.stderr)
        sys.exit(1)
    finally:
        sys.stdout, sys.stderr = originals


class _Guard:
    """A stream whose failure raises `OutputLost` if it is essential, and else passes in silence."""

    def __init__(self, stream: Any, *, is_essential: bool) -> None:
        self._stream = stream
        self._is_essential = is_essential

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @property
    def buffer(self) -> "_Guard":
        return _Guard(self._stream.buffer, is_essential=self._is_essential)

    def write(self, data: str | bytes) -> int:
        with self._watching():
            return int(self._stream.write(data))
        return len(data)

    def flush(self) -> None:
        with self._watching():
            self._stream.flush()

    @contextlib.contextmanager
    def _watching(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._discard()
            if self._is_essential:
                raise OutputLost(_reason(error)) from error

    def _discard(self) -> None:
        """Python flushes the stream again as it exits, and would report the same error with status 120."""
        with contextlib.suppress(OSError), open(os.devnull, "wb") as nowhere:  # noqa: PTH123 - pathlib is slow to import
            os.dup2(nowhere.fileno(), self._stream.fileno())


class _Closed(io.TextIOBase):
    """In place of a stream that the process was started without."""

    @property
    def buffer(self) -> "_Closed":
        return self

    def write(self, data: str) -> int:
        if data:
            raise OSError(errno.EBADF, "closed")
        return 0


def _reason(error: OSError) -> str:
    if error.errno == errno.EBADF:
        return "it is closed"
    return error.strerror or str(error)
