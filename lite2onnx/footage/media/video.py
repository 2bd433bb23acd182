"""The frames of a video, as a player shows them."""

import logging
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from lite2onnx.errors import InputError
from lite2onnx.footage.media import tones
from lite2onnx.footage.media.damage import announced_frames, cut_short
from lite2onnx.footage.media.decoding import Decoded, Decoder
from lite2onnx.footage.media.failures import reading
from lite2onnx.footage.media.shot import Pixels, Shot, Start

log = logging.getLogger(__name__)


class Video:
    """An open video file. A given `rate` takes the place of the video's own times."""

    def __init__(self, path: Path, rate: Fraction | None, *, frame_threads: bool) -> None:
        self._path = path
        self._decoder = Decoder(path, frame_threads=frame_threads)
        self._is_retimed = rate is not None
        self.rate = rate or self._decoder.rate
        self.count = announced_frames(self._decoder.stream, self._decoder.kind) or self._estimated_count()
        self._damage: str | None = None

    def close(self) -> None:
        self._decoder.close()

    def damage(self) -> str | None:
        """What the video has lost, once all of it has been read."""
        return self._damage

    def shots(self, first: int) -> Iterator[Shot]:
        """The frames from `first` on. Those before it are decoded too, since seeking is not exact in every format."""
        # PyAV's own is shared by a thread for good, and a process that is forked later would wait for its workers.
        reformatter = VideoReformatter()
        timeline = _Timeline(self._path, self.rate)
        count = 0
        with reading(self._path):
            for index, decoded in enumerate(self._decoder.frames()):
                if index == 0:
                    start = Start(decoded.seconds, self._tag("timecode"), self._tag("creation_time"))
                    matrix = _display_matrix(decoded.frame)  # once: side data keeps a frame until the next collection
                if self._is_retimed or start.seconds is None or decoded.seconds is None:
                    seconds = clock = float(index / self.rate)
                else:
                    clock = decoded.seconds - start.seconds
                    seconds = timeline.place(index, clock, decoded.recording)
                if index >= first:
                    yield Shot(index, seconds, _upright(_rgb(decoded, reformatter), matrix), start=start, clock=clock)
                count += 1
            self._check_damage(count)

    def _check_damage(self, count: int) -> None:
        damage = self._decoder.damage
        losses = damage.losses()
        if not count and not losses:
            raise InputError(f"{self._path} holds no frames")
        shortfall = damage.shortfall()
        details = [*losses, f"it {shortfall}"] if shortfall else losses
        if damage.is_cut_short or not count:
            raise cut_short(self._path, count, *details)
        if losses:
            self._damage = f"{self._path} is damaged: {'; '.join(details)}"
        elif shortfall:
            self._damage = f"{self._path} {shortfall}; it may have been cut short"

    def _estimated_count(self) -> int | None:
        duration = self._decoder.container.duration
        return round(duration * self._decoder.rate / av.time_base) if duration else None

    def _tag(self, name: str) -> str | None:
        container = self._decoder.container
        for tags in (self._decoder.stream.metadata, container.metadata, *(s.metadata for s in container.streams.data)):
            for key, value in tags.items():
                if key.lower() == name:
                    return value
        return None


class _Timeline:
    """Times that never go back. Where recordings were joined, each follows the one before it, as in a player."""

    def __init__(self, path: Path, rate: Fraction) -> None:
        self._path = path
        self._step = float(1 / rate)
        self._recording = 0
        self._shift = 0.0
        self._latest = 0.0

    def place(self, index: int, clock: float, recording: int) -> float:
        if recording != self._recording:
            if not self._recording:
                log.warning(f"the clock of {self._path} goes back at frame {index:,}; `time` counts on from there")
            self._recording = recording
            self._shift = self._latest + self._step - clock
        self._latest = max(self._latest, clock + self._shift)
        return self._latest


def _rgb(decoded: Decoded, reformatter: VideoReformatter) -> Pixels:
    frame = decoded.frame

    def as_array(format: str) -> NDArray[Any]:
        square_width = round(frame.width * decoded.pixel_aspect)
        return reformatter.reformat(frame, width=square_width, format=format).to_ndarray()

    if frame.color_trc in (tones.PQ, tones.HLG):
        return tones.from_hdr(as_array("rgb48le"), frame.color_trc, frame.color_primaries)
    if frame.format.name.startswith("gray16"):
        return np.dstack([tones.from_deep(as_array("gray16le"))] * 3)
    return as_array("rgb24")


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
