"""Upright RGB frames, one at a time, from a video, a picture or a folder of pictures."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from lite2onnx.errors import InputError
from lite2onnx.footage.media import folders, pictures
from lite2onnx.footage.media.decoding import USUAL_RATE
from lite2onnx.footage.media.failures import reading
from lite2onnx.footage.media.shot import Shot
from lite2onnx.footage.media.video import Video


@dataclass(frozen=True)
class Footage:
    """An open clip, whose frames can be read once."""

    shots_from: Callable[[int], Iterator[Shot]]
    count: int | None
    """The number of frames that the file announces, or that its duration suggests."""
    rate: Fraction
    files: Sequence[Path]
    is_picture: bool = False
    damage: Callable[[], str | None] = lambda: None
    """Says what was passed over in the frames that have been read."""


@contextlib.contextmanager
def open_footage(path: Path, rate: Fraction | None, *, frame_threads: bool = False) -> Iterator[Footage]:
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
                video = stack.enter_context(contextlib.closing(Video(path, rate, frame_threads=frame_threads)))
                footage = Footage(video.shots, video.count, video.rate, [path], damage=video.damage)
        yield footage


def is_picture(path: Path) -> bool:
    """Whether `path` is a still picture that can be read."""
    with contextlib.suppress(InputError), reading(path):
        return not path.is_dir() and pictures.kind_of(path) == "still"
    return False


def _sequence(files: Sequence[Path], rate: Fraction, *, is_picture: bool) -> Footage:
    """Pictures as a clip. One that cannot be read is passed over, unless none can."""
    errors: list[str] = []

    def shots_from(first: int) -> Iterator[Shot]:
        for position, file in enumerate(files[first:], first):
            try:
                pixels = pictures.read_picture(file)
            except InputError as error:
                errors.append(str(error))
            else:
                yield Shot(position - len(errors), float(position / rate), pixels, file.name)
        if len(errors) == len(files):
            raise InputError(errors[0])

    def damage() -> str | None:
        if not errors:
            return None
        return f"{errors[0]}; {len(errors):,} of {len(files):,} pictures were passed over"

    return Footage(shots_from, len(files), rate, files, is_picture, damage)
