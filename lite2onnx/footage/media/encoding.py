"""Drawn frames, written as a picture or a clip."""

import contextlib
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageOps

from lite2onnx.errors import InputError
from lite2onnx.files.atomic import replacing, writing
from lite2onnx.files.paths import behind_links
from lite2onnx.footage.media.folders import PICTURE_SUFFIXES
from lite2onnx.footage.media.footage import Footage
from lite2onnx.footage.media.pictures import enable_heif

_CODECS = {".mkv": "libx264", ".mov": "libx264", ".mp4": "libx264", ".webm": "libvpx-vp9"}
_BUILT_IN_CODEC = "mpeg4"  # for builds of FFmpeg that lack the others
_TICK = Fraction(1, 60_000)  # divides the usual frame times, and is coarse enough for MPEG-4
_OF_ENCODERS = (ValueError, av.FFmpegError)
_BT601 = 6  # FFmpeg's number for the matrix by which it converts from RGB

# So that a clip plays up to where its writer was killed, encoders hold no frames back, and the file grows by whole
# fragments of half a second. A "hybrid" MP4 becomes an ordinary one when it is closed.
_CODEC_OPTIONS = {
    "libx264": {"crf": "20", "preset": "veryfast", "tune": "zerolatency"},
    "libvpx-vp9": {"crf": "20", "deadline": "realtime", "cpu-used": "8", "lag-in-frames": "0"},
}
_MP4_OPTIONS = {"flush_packets": "1", "movflags": "hybrid_fragmented", "frag_duration": "500000"}
_MATROSKA_OPTIONS = {"flush_packets": "1", "cluster_time_limit": "500"}


def check_suffix(path: Path, footage: Footage) -> None:
    kind, suffixes = ("picture", PICTURE_SUFFIXES) if footage.is_picture else ("clip", tuple(_CODECS))
    if path.suffix.lower() not in suffixes:
        raise InputError(f"the input is a {kind}, so --draw must end in one of {', '.join(suffixes)}")


@contextlib.contextmanager
def drawing_to(path: Path, footage: Footage) -> Iterator["PictureWriter | ClipWriter"]:
    """A writer for drawings of `footage`. A new file grows in place; an older one stays until the block ends well."""
    with replacing(behind_links(path)) if path.is_file() else contextlib.nullcontext(path) as draft:
        writer = PictureWriter(draft, path) if footage.is_picture else ClipWriter(draft, path, footage.rate)
        with contextlib.closing(writer):
            yield writer


class PictureWriter:
    def __init__(self, path: Path, name: Path) -> None:
        self._path = path
        self._name = name

    def add(self, picture: Image.Image, seconds: float) -> None:
        if self._path.suffix.lower() not in Image.registered_extensions():
            enable_heif()
        with writing(self._name, *_OF_ENCODERS):
            picture.save(self._path, quality=92)

    def close(self) -> None:
        pass


class ClipWriter:
    """Encodes a clip at the size of its first frame, and pads frames of any other size to fit."""

    def __init__(self, path: Path, name: Path, rate: Fraction) -> None:
        self._path = path
        self._name = name
        self._rate = rate
        self._stream: av.VideoStream | None = None
        self._last_tick = -1

    def add(self, picture: Image.Image, seconds: float) -> None:
        width, height = picture.size
        picture = picture.crop((0, 0, width + width % 2, height + height % 2))  # yuv420p needs even sides
        with writing(self._name, *_OF_ENCODERS):
            stream = self._stream or self._open(*picture.size)
            if picture.size != (stream.codec_context.width, stream.codec_context.height):
                picture = ImageOps.pad(picture, (stream.codec_context.width, stream.codec_context.height))
            frame = av.VideoFrame.from_ndarray(np.asarray(picture), format="rgb24")
            self._last_tick = max(round(seconds / _TICK), self._last_tick + 1)
            frame.pts = self._last_tick
            frame.time_base = _TICK
            self._container.mux(stream.encode(frame))

    def close(self) -> None:
        if stream := self._stream:
            self._stream = None
            with writing(self._name, *_OF_ENCODERS), self._container:
                self._container.mux(stream.encode())

    def _open(self, width: int, height: int) -> av.VideoStream:
        suffix = self._path.suffix.lower()
        codec = _CODECS[suffix] if _CODECS[suffix] in av.codecs_available else _BUILT_IN_CODEC
        options = _MP4_OPTIONS if suffix in (".mov", ".mp4") else _MATROSKA_OPTIONS
        self._container = av.open(f"file:{self._path}", "w", container_options=dict(options))
        stream = self._container.add_stream(codec, self._rate, dict(_CODEC_OPTIONS.get(codec, {})))
        assert isinstance(stream, av.VideoStream)
        stream.codec_context.width = width
        stream.codec_context.height = height
        stream.codec_context.pix_fmt = "yuv420p"
        stream.codec_context.time_base = _TICK
        stream.codec_context.colorspace = _BT601
        self._stream = stream
        return stream
