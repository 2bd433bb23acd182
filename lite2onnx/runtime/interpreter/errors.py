"""Programs catch what LiteRT raises: ValueError for a bad argument or file, RuntimeError when a model cannot run."""

import contextlib
from collections.abc import Iterator

from lite2onnx.errors import Lite2OnnxError


@contextlib.contextmanager
def raising(kind: type[Exception]) -> Iterator[None]:
    """An error of ours becomes one of that kind, with the same message."""
    try:
        yield
    except Lite2OnnxError as error:
        raise kind(str(error)) from error
