"""Errors that end as one line instead of a traceback."""

import contextlib
from collections.abc import Iterator

from lite2onnx.errors import LimitError, Lite2OnnxError

EXPECTED = (Lite2OnnxError, ImportError, MemoryError)


def cause(error: BaseException) -> str:
    if isinstance(error, ImportError):
        return f"the installation is broken ({error}); run `lite2onnx doctor`"
    if isinstance(error, MemoryError):
        return "there is not enough memory"
    return str(error)


@contextlib.contextmanager
def about(subject: object) -> Iterator[None]:
    """Errors name `subject`, a file or a model in a bundle, unless they already do."""
    try:
        yield
    except (Lite2OnnxError, MemoryError) as error:
        if not subject or str(error).startswith((f"{subject} ", f"cannot read {subject}:")):
            raise
        kind = LimitError if isinstance(error, MemoryError) else type(error)
        raise kind(f"{subject}: {cause(error)}") from error
