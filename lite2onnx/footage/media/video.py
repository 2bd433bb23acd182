"""The frames of a video, as a player shows them."""

import logging
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from numpy.typing import NDArray

from lite2onnx.errors import InputError
from lite2onnx.footage.media import tones
from lite2onnx.footage.media.failures import reading
from lite2onnx.footage.media.shot import Pixels, Shot, Start

log = logging.getLogger(__name__)

USUAL_RATE = Fraction(30)
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
"""Older PyAV refuses a clip whose tags are not UTF-8, unless told. From 19 on it takes them, and has no such option."""


class Video:
    """An open video file. A given `rate` takes the place of the video's own times."""

    def __init__(self, path: Path, rate: Fraction | None) -> None:
        self._path = path
        with reading(path):
            # A playlist must not lead to the network, and a colon in a name must not be taken for a protocol.
            self._container = av.open(f"file:{path}", "r", options={"protocol_whitelist": "file"}, **_LENIENT_TAGS)
        stream = self._container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            self.close()
            raise InputError(f"{path} holds no video")
        self._stream = stream
        self._is_retimed = rate is not None
        self.rate = rate or stream.guessed_rate or USUAL_RATE
        self.count = stream.frames or self._estimated_count()

    def close(self) -> None:
        self._container.close()

    def shots(self, first: int) -> Iterator[Shot]:
        """The frames from `first` on. Those before it are decoded too, since seeking is not exact in every format."""
        start = None
        with reading(self._path):
            for index, frame in enumerate(self._decoded()):
                if start is None:
                    start = Start(frame.time, self._tag("timecode"), self._tag("creation_time"))
                    matrix = _display_matrix(frame)  # once: side data keeps a frame alive until the next collection
                if index >= first:
                    pixels = _upright(self._rgb(frame), matrix)
                    yield Shot(index, self._seconds(index, frame, start), pixels, start=start)
        if start is None:
            raise InputError(f"{self._path} holds no frames")

    def _decoded(self) -> Iterator[av.VideoFrame]:
        stored = 0
        try:
            for packet in self._container.demux(self._stream):
                yield from self._stream.decode(packet)
                stored += packet.size > 0
        except av.error.InvalidDataError as error:
            if not stored:
                raise
            frames = "1 frame" if stored == 1 else f"{stored:,} frames"
            raise InputError(f"{self._path} is damaged or cut short after {frames}") from error
        if stored < (announced := self._stream.frames):
            log.warning(
                f"{self._path} announces {announced:,} frames, but holds {stored:,}; it may have been cut short"
            )

    def _estimated_count(self) -> int | None:
        if not self._container.duration or not self._stream.guessed_rate:
            return None
        return round(float(self._container.duration * self._stream.guessed_rate / av.time_base))

    def _tag(self, name: str) -> str | None:
        for owner in (self._stream, self._container, *self._container.streams.data):
            for key, value in owner.metadata.items():
                if key.lower() == name:
                    return value
        return None

    def _seconds(self, index: int, frame: av.VideoFrame, start: Start) -> float:
        if self._is_retimed or start.seconds is None or frame.pts is None:
            return float(index / self.rate)
        return frame.time - start.seconds

    def _rgb(self, frame: av.VideoFrame) -> Pixels:
        width = round(frame.width * (self._stream.sample_aspect_ratio or 1))  # for square pixels
        if frame.color_trc in (tones.PQ, tones.HLG):
            signal = np.asarray(frame.to_ndarray(width=width, format="rgb48le"), np.uint16)
            return tones.from_hdr(signal, frame.color_trc, frame.color_primaries)
        if frame.format.name.startswith("gray16"):
            grey = np.asarray(frame.to_ndarray(width=width, format="gray16le"), np.uint16)
            return np.dstack([tones.from_deep(grey)] * 3)
        return np.asarray(frame.to_ndarray(width=width, format="rgb24"), np.uint8)


def _display_matrix(frame: av.VideoFrame) -> NDArray[np.int32]:
    """Takes a stored (x, y), as a row, to where it is shown."""
    stored = frame.side_data.get("DISPLAYMATRIX")
    if stored is None:
        return np.eye(2, dtype=np.int32)
    return np.frombuffer(bytes(stored), np.int32).reshape(3, 3)[:2, :2]


def _upright(pixels: Pixels, matrix: NDArray[np.int32]) -> Pixels:
    if abs(matrix[0, 1]) > abs(matrix[0, 0]):
        pixels = pixels.swapaxes(0, 1)
        matrix = matrix[::-1]
    if matrix[0, 0] < 0:
        pixels = pixels[:, ::-1]
    if matrix[1, 1] < 0:
        pixels = pixels[::-1]
    return pixels
