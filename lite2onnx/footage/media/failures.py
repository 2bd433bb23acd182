"""The errors of Pillow, FFmpeg and the system, as ours."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import av
from PIL import Image, UnidentifiedImageError

from lite2onnx.errors import InputError, OutputError

_OF_DECODERS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, av.FFmpegError, Image.DecompressionBombError)


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (UnidentifiedImageError, av.error.InvalidDataError) as error:
        raise InputError(f"cannot read {path}: it is damaged, or no picture or video of a known kind") from error
    except _OF_DECODERS as error:
        raise InputError(f"cannot read {path}: {_reason(error)}") from error


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (OSError, ValueError, av.FFmpegError) as error:
        raise OutputError(f"cannot write {path}: {_reason(error)}") from error


def _reason(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error).strip()
