"""Upright RGB frames, one at a time, from a video, a picture or a folder of pictures."""

import contextlib
import logging
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from lite2onnx.errors import InputError

PICTURE_SUFFIXES = (".avif", ".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp")
_USUAL_RATE = Fraction(30)
_log = logging.getLogger(__name__)
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
"""Older PyAV refuses a clip whose tags are not UTF-8, unless told. From 19 on it takes them, and has no such option."""


@dataclass(frozen=True)
class Shot:
    index: int
    seconds: float
    pixels: NDArray[np.uint8]
    file: str | None = None


@dataclass(frozen=True)
class Footage:
    shots: Iterator[Shot]
    count: int | None
    """None if the file does not say."""
    rate: Fraction
    files: Sequence[Path]
    is_picture: bool = False


@contextlib.contextmanager
def open_footage(path: Path, rate: Fraction | None) -> Iterator[Footage]:
    """`rate` is for pictures, which have no times of their own, and overrides those of a video."""
    with _reading(path):
        is_folder = path.is_dir()
        files = _pictures_in(path) if is_folder else [path] if _is_still(path) else []
    if files:
        rate = rate or _USUAL_RATE
        shots = (Shot(index, float(index / rate), _picture(file), file.name) for index, file in enumerate(files))
        yield Footage(shots, len(files), rate, files, is_picture=not is_folder)
        return
    with _reading(path):
        # A playlist must not lead to the network, and a colon in a name must not be taken for a protocol.
        container = av.open(f"file:{path}", options={"protocol_whitelist": "file"}, **_LENIENT_TAGS)
    with container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            raise InputError(f"{path} holds no video")
        own_rate = rate or stream.guessed_rate or _USUAL_RATE
        shots_of_video = _video_shots(path, container, stream, own_rate, retime=rate is not None)
        yield Footage(shots_of_video, stream.frames or None, own_rate, [path])


def _pictures_in(folder: Path) -> list[Path]:
    visible = (file for file in folder.iterdir() if not file.name.startswith(".") and not file.is_dir())
    if files := sorted((file for file in visible if file.suffix.lower() in PICTURE_SUFFIXES), key=_natural_order):
        return files
    raise InputError(f"{folder} holds no pictures ({', '.join(PICTURE_SUFFIXES)})")


def _natural_order(file: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", file.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], file.name


def _is_still(path: Path) -> bool:
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        return False
    with Image.open(path) as picture:
        # Further frames in a phone's JPEG or in a TIFF are previews and depth maps.
        return not (picture.format in ("PNG", "WEBP", "AVIF") and getattr(picture, "is_animated", False))


def _picture(path: Path) -> NDArray[np.uint8]:
    with _reading(path), Image.open(path) as stored:
        picture = ImageOps.exif_transpose(stored)
        if picture.mode.startswith("I"):  # 16-bit grey, which Pillow would clip instead of scaling
            picture = Image.fromarray((np.asarray(picture).clip(0, 0xFFFF) >> 8).astype(np.uint8))
        elif picture.mode == "F":
            raise InputError(f"{path} holds floats of unknown range; save it with 8 or 16 bits")
        return np.asarray(picture.convert("RGB"))


def _video_shots(
    path: Path, container: InputContainer, stream: av.VideoStream, rate: Fraction, *, retime: bool
) -> Iterator[Shot]:
    start, matrix, index = None, None, -1
    with _reading(path):
        for index, frame in enumerate(_decoded(path, container, stream)):
            if matrix is None:  # only once: asking for side data keeps a frame alive until the next collection
                start, matrix = frame.time, _display_matrix(frame)
            is_timed = not retime and start is not None and frame.pts is not None
            seconds = frame.time - start if start is not None and is_timed else float(index / rate)
            square_width = round(frame.width * (stream.sample_aspect_ratio or 1))
            pixels = np.asarray(frame.to_ndarray(width=square_width, format="rgb24"), np.uint8)
            yield Shot(index, seconds, _upright(pixels, matrix))
    if index < 0:
        raise InputError(f"{path} holds no frames")


def _decoded(path: Path, container: InputContainer, stream: av.VideoStream) -> Iterator[av.VideoFrame]:
    stored = 0
    try:
        for packet in container.demux(stream):
            yield from stream.decode(packet)
            stored += packet.size > 0
    except av.error.InvalidDataError as error:
        if stored:
            frames = "1 frame" if stored == 1 else f"{stored:,} frames"
            raise InputError(f"{path} is damaged or cut short after {frames}") from error
        raise
    if stored < stream.frames:
        _log.warning(f"{path} announces {stream.frames:,} frames, but holds {stored:,}; it may have been cut short")


def _display_matrix(frame: av.VideoFrame) -> NDArray[np.int32]:
    """Takes a stored (x, y), as a row, to where it is shown."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    return np.eye(2, dtype=np.int32) if stored is None else np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2]


def _upright(pixels: NDArray[np.uint8], matrix: NDArray[np.int32]) -> NDArray[np.uint8]:
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pixels, matrix = pixels.swapaxes(0, 1), matrix[::-1]
    across, down = (-1 if entry < 0 else 1 for entry in matrix.diagonal())
    return pixels[::down, ::across]


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (UnidentifiedImageError, av.error.InvalidDataError) as error:
        raise InputError(f"cannot read {path}: it is damaged, or no picture or video of a known kind") from error
    except (OSError, ValueError, SyntaxError, av.FFmpegError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
