"""Upright RGB frames, one at a time, from a video, a picture or a folder of pictures."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from lite2onnx.errors import InputError
from lite2onnx.footage.media import folders, pictures
from lite2onnx.footage.media.failures import reading
from lite2onnx.footage.media.shot import Shot
from lite2onnx.footage.media.video import USUAL_RATE, Video


@dataclass(frozen=True)
class Footage:
    """An open clip, whose frames can be read once."""

    shots_from: Callable[[int], Iterator[Shot]]
    count: int | None
    """The number of frames that the file announces, or that its duration suggests."""
    rate: Fraction
    files: Sequence[Path]
    is_picture: bool = False


@contextlib.contextmanager
def open_footage(path: Path, rate: Fraction | None) -> Iterator[Footage]:
    """`rate` is for pictures, which have no times of their own, and overrides those of a video."""
    with contextlib.ExitStack() as stack:
        with reading(path):
            kind = "folder" if path.is_dir() else pictures.kind_of(path)
            if kind == "folder":
                footage = _sequence(folders.pictures_in(path), rate or USUAL_RATE, is_picture=False)
            elif kind == "still":
                footage = _sequence([path], rate or USUAL_RATE, is_picture=True)
            elif kind == "animation":
                shots = functools.partial(pictures.animation_shots, path, rate)
                footage = Footage(shots, pictures.animation_length(path), rate or USUAL_RATE, [path])
            else:
                video = stack.enter_context(contextlib.closing(Video(path, rate)))
                footage = Footage(video.shots, video.count, video.rate, [path])
        yield footage


def is_picture(path: Path) -> bool:
    """Whether `path` is a still picture that can be read."""
    with contextlib.suppress(InputError), reading(path):
        return not path.is_dir() and pictures.kind_of(path) == "still"
    return False


def _sequence(files: Sequence[Path], rate: Fraction, *, is_picture: bool) -> Footage:
    def shots_from(first: int) -> Iterator[Shot]:
        for index, file in enumerate(files[first:], first):
            yield Shot(index, float(index / rate), pictures.read_picture(file), file.name)

    return Footage(shots_from, len(files), rate, files, is_picture)
