"""Skeletons on frames, written as a picture or a clip."""

import contextlib
from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path
from typing import TypeAlias

import av
import numpy as np
from av.container import OutputContainer
from PIL import Image, ImageDraw, ImageOps

from lite2onnx.errors import InputError, OutputError
from lite2onnx.hands.geometry import CHAINS
from lite2onnx.hands.result import Hands
from lite2onnx.media.footage import PICTURE_SUFFIXES, Footage, Shot

Painter: TypeAlias = Callable[[Shot, Hands], None]

_CODECS = {".mkv": "libx264", ".mov": "libx264", ".mp4": "libx264", ".webm": "libvpx-vp9"}
_BUILT_IN_CODEC = "mpeg4"  # for builds of FFmpeg that lack the others
_TICK = Fraction(1, 60_000)  # divides the usual frame times, and is coarse enough for MPEG-4
_BT601 = 6  # FFmpeg's number for the matrix by which it converts from RGB
_COLOURS = {"Left": (0, 190, 255), "Right": (255, 150, 0)}


def drawn(shot: Shot, hands: Hands) -> Image.Image:
    picture = Image.fromarray(shot.pixels)
    pen = ImageDraw.Draw(picture)
    unit = max(1, round(min(picture.size) / 240))
    for pixels, side, number in zip(hands.pixels, hands.side, hands.ids, strict=True):
        points, colour = [(x, y) for x, y, _ in pixels.tolist()], _COLOURS[side]
        for ink, width in (("black", unit + 2), (colour, unit)):  # outlined, to show on any background
            for chain in CHAINS:
                pen.line([points[index] for index in chain], ink, width)
        for point in points:
            pen.circle(point, 1.5 * unit, "white", "black")
        label, size = f"{side} {number}", 8 * max(unit, 2)
        room = np.subtract(picture.size, (pen.textlength(label, font_size=size) + unit, 1.3 * size))
        corner = (pixels[:, :2].min(axis=0) - (0, 1.5 * size)).clip(unit, room)
        pen.text(tuple(corner), label, colour, font_size=size, stroke_width=max(1, unit // 2), stroke_fill="black")
    return picture


@contextlib.contextmanager
def open_painter(path: Path, footage: Footage) -> Iterator[Painter]:
    """A clip is finished however the block ends, so that the frames so far can be played."""
    suffixes, kind = (PICTURE_SUFFIXES, "picture") if footage.is_picture else (_CODECS, "clip")
    if path.suffix.lower() not in suffixes:
        raise InputError(f"the input is a {kind}, so --draw must end in one of {', '.join(suffixes)}")

    def save_picture(shot: Shot, hands: Hands) -> None:
        with _writing(path):
            drawn(shot, hands).save(path, quality=92)

    if footage.is_picture:
        yield save_picture
        return
    with _writing(path):
        clip = _Clip(path, footage.rate)
    with contextlib.closing(clip):
        yield clip.add


class _Clip:
    """Takes the size of its first frame, and fits any other into that."""

    def __init__(self, path: Path, rate: Fraction) -> None:
        self._path, self._last_tick = path, -1
        self._container: OutputContainer = av.open(f"file:{path}", "w")
        codec = _CODECS[path.suffix.lower()]
        stream = self._container.add_stream(codec if codec in av.codecs_available else _BUILT_IN_CODEC, rate)
        assert isinstance(stream, av.VideoStream)
        stream.pix_fmt, stream.codec_context.time_base, stream.codec_context.colorspace = "yuv420p", _TICK, _BT601
        stream.options = {"crf": "20", "preset": "veryfast", "deadline": "realtime", "cpu-used": "8"}
        self._stream = stream

    def add(self, shot: Shot, hands: Hands) -> None:
        picture, stream = drawn(shot, hands), self._stream
        width, height = picture.size
        picture = picture.crop((0, 0, width + width % 2, height + height % 2))  # yuv420p needs even sides
        if self._last_tick < 0:
            stream.width, stream.height = picture.size
        elif picture.size != (stream.width, stream.height):
            picture = ImageOps.pad(picture, (stream.width, stream.height))
        frame = av.VideoFrame.from_ndarray(np.asarray(picture), format="rgb24")
        self._last_tick = max(round(shot.seconds / _TICK), self._last_tick + 1)
        frame.pts, frame.time_base = self._last_tick, _TICK
        with _writing(self._path):
            self._container.mux(stream.encode(frame))

    def close(self) -> None:
        with _writing(self._path), self._container:
            if self._last_tick >= 0:
                self._container.mux(self._stream.encode())


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, av.FFmpegError) as error:
        raise OutputError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from error
