"""Errors that end as one line instead of a traceback."""

import contextlib
from collections.abc import Iterator

from lite2onnx.errors import LimitError, Lite2OnnxError

EXPECTED = (Lite2OnnxError, MemoryError)


def cause(error: BaseException) -> str:
    return "there is not enough memory" if isinstance(error, MemoryError) else str(error)


@contextlib.contextmanager
def about(subject: object) -> Iterator[None]:
    """Errors name `subject`, a file or a model in a bundle, unless they already do."""
    try:
        yield
    except MemoryError as error:
        raise LimitError(f"{subject}: {cause(error)}") from error
    except Lite2OnnxError as error:
        if not subject or str(error).startswith((f"{subject} ", f"cannot read {subject}:")):
            raise
        raise type(error)(f"{subject}: {error}") from error
