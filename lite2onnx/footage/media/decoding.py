"""Every frame that FFmpeg can get out of a video file, whatever damage lies between them."""

import bisect
import itertools
import math
from collections import deque
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import IO, Any, NamedTuple

import av
from av.container import InputContainer

from lite2onnx.errors import InputError
from lite2onnx.footage.media.containers import first_break
from lite2onnx.footage.media.damage import Damage

USUAL_RATE = Fraction(30)
_OPTIONS = {"protocol_whitelist": "file", "pattern_type": "none"}
"""A playlist must not lead to the network, and `%d` in a name is not a number to fill in."""
_LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "ignore"} if int(av.__version__.split(".")[0]) < 19 else {}
"""Older PyAV refuses a clip whose tags are not UTF-8, unless told. From 19 on it takes them, and has no such option."""
_WITHOUT_DISPLAY_TIMES = ("asf", "avi")
"""These containers store only when a packet is decoded, so the `pts` of their B-frames are out of order."""
_MOST_OUT_OF_ORDER = 16
_MOST_HELD_BACK = 32
"""Frames in a decoder: one for each of up to 16 threads, and as many that wait for their turn."""


class Decoded(NamedTuple):
    frame: av.VideoFrame
    seconds: float | None
    """On the file's own clock, if it has one."""
    pixel_aspect: Fraction
    recording: int
    """Goes up where the clock goes back because another recording was joined on."""


class Decoder:
    """An open video file. Until it meets damage it decodes on threads: several frames at once, with `frame_threads`."""

    def __init__(self, path: Path, *, frame_threads: bool) -> None:
        self._path = path
        self._frame_threads = frame_threads
        self._file: IO[bytes] | None = None
        self._open()

    def close(self) -> None:
        self.container.close()
        if self._file:
            self._file.close()

    def frames(self) -> Iterator[Decoded]:
        given = 0
        if self._path.is_file():  # a pipe cannot be read again
            # Only times show that no frame was dropped.
            by_frames = self._frame_threads and self.stream.start_time is not None
            self.stream.codec_context.thread_type = "AUTO" if by_frames else "SLICE"
            for decoded in self._all_frames():
                if self.damage.is_seen:
                    break
                yield decoded
                given += 1
            is_drained = not by_frames or set(self._sent) <= {None, *self._received}
            if is_drained and not self.damage.is_seen:
                return
            # Threads paint over damage differently from run to run, and PyAV drops the frames behind a late error.
            self.close()
            self._open()
            self.stream.codec_context.thread_count = 1
        yield from itertools.islice(self._all_frames(), given, None)

    def _open(self) -> None:
        self.container = self._open_container()
        stream = self.container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            self.close()
            raise InputError(f"{self._path} holds no video")
        if stream.codec_context is None:
            self.close()
            raise InputError(f"{self._path} holds video in a codec that this FFmpeg cannot decode")
        self.stream = stream
        self.kind = self.container.format.name.partition(",")[0]
        self.rate = stream.guessed_rate or USUAL_RATE
        self.damage = Damage(self._path, stream, self.kind, self.container.duration)
        self._joins = 0
        self._sent: deque[int | None] = deque(maxlen=_MOST_HELD_BACK)
        self._received: deque[int | None] = deque(maxlen=2 * _MOST_HELD_BACK)

    def _open_container(self) -> InputContainer:
        try:
            # With `file:`, a colon in the name is not taken for a protocol.
            container: InputContainer = av.open(f"file:{self._path}", "r", options=dict(_OPTIONS), **_LENIENT_TAGS)
        except av.error.InvalidDataError as error:
            if first_break(self._path, "mov") is not None:
                raise InputError(f"{self._path} is damaged or cut short, and has no index of its frames") from error
            raise
        if container.format.name != "image2" or not self._path.is_file():
            return container
        # FFmpeg went by the name, and would read one frame of `take%d.gif`. Without a name it goes by the content.
        self._file = self._path.open("rb")
        nameless = open(self._file.fileno(), "rb", closefd=False)  # noqa: SIM115
        try:
            by_content: InputContainer = av.open(nameless, "r", options=dict(_OPTIONS), **_LENIENT_TAGS)
        except av.error.InvalidDataError:  # a kind of picture that only its extension tells
            return container
        container.close()
        return by_content

    def _all_frames(self) -> Iterator[Decoded]:
        """The frames in the order of their times, which a decoder forgets for a while after losing a key frame."""
        waiting: list[Decoded] = []
        for decoded in itertools.chain(self._as_decoded(), [None]):
            if decoded:
                bisect.insort(waiting, decoded, key=lambda each: (each.recording, each.seconds or 0))
            room = _MOST_OUT_OF_ORDER if decoded and self.damage.is_seen else 0
            while len(waiting) > room:
                earliest = waiting.pop(0)
                self.damage.note_frame(earliest.frame, earliest.seconds or 0, float(1 / self.rate))
                yield earliest

    def _as_decoded(self) -> Iterator[Decoded]:
        codec = self.stream.codec_context
        aspect = self.stream.sample_aspect_ratio
        container_decides = aspect != codec.sample_aspect_ratio
        seconds = None
        recording = 0
        for packet in itertools.chain(self._packets(), [None]):  # None asks for the frames that are held back
            for frame in self._decode(packet):
                # The codec is ahead of its output, but changes the aspect only with a key frame.
                if frame.key_frame and not container_decides:
                    aspect = codec.sample_aspect_ratio
                before, seconds = seconds, self._seconds(frame, seconds)
                if recording < self._joins and (seconds or 0) <= (before or 0):
                    recording += 1
                yield Decoded(frame, seconds, Fraction(aspect or 1), recording)

    def _seconds(self, frame: av.VideoFrame, before: float | None) -> float | None:
        ticks = frame.dts if self.kind in _WITHOUT_DISPLAY_TIMES else frame.pts
        if ticks is not None and self.stream.time_base:
            return float(ticks * self.stream.time_base)
        return None if before is None else before + float(1 / self.rate)

    def _packets(self) -> Iterator["av.Packet[Any]"]:
        last_dts = -math.inf
        try:
            for packet in self.container.demux():
                if not packet.size:
                    continue
                self.damage.note_packet(packet)
                if packet.stream_index != self.stream.index:
                    continue
                if packet.dts is not None:
                    self._joins += packet.dts < last_dts
                    last_dts = packet.dts
                yield packet
        except av.FFmpegError:
            self.damage.note_dead_end()

    def _decode(self, packet: "av.Packet[Any] | None") -> list[av.VideoFrame]:
        if packet is not None and not packet.is_discard:
            self._sent.append(packet.pts)
        try:
            frames = self.stream.codec_context.decode(packet)
        except MemoryError:
            raise
        except av.FFmpegError:
            self.damage.note_rejection()
            return []
        self._received.extend(frame.pts for frame in frames)
        return frames
