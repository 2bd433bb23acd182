"""The errors of Pillow, FFmpeg and the system while footage is read, as ours."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

import av
from PIL import Image, UnidentifiedImageError

from lite2onnx.errors import InputError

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
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or str(error).strip()}") from error
