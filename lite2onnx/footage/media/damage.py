"""What a video has lost, gathered from its packets and frames as they pass."""

import math
from pathlib import Path
from typing import Any

import av

from lite2onnx.errors import InputError
from lite2onnx.footage.media.containers import first_break

_FRAMING_BYTES = {"matroska": 256, "flv": 256, "mpeg": 4096, "ogg": 1024, "mxf": 4096}
"""The containers in which FFmpeg skips damage in silence, with the most that a sound one has between two packets."""
_BARE_CONTAINERS = ("dv", "yuv4mpegpipe")
"""Their last frame ends where the file does."""
_TIMED_CONTAINERS = ("asf", "flv", "matroska", "mxf")
"""Their header gives the duration. That of the others is measured, or is their index's."""
_SLACK_SECONDS = 0.25
_MOST_NAMED = 3


class Damage:
    """The signs of damage in one reading of a video.

    A pause between frames is no such sign, since screen recordings are full of them. It only dates a loss.
    """

    def __init__(self, path: Path, stream: av.VideoStream, kind: str, duration: int | None) -> None:
        self._path = path
        self._stream = stream
        self._kind = kind
        self._duration = duration / av.time_base if duration and kind in _TIMED_CONTAINERS else None
        self._break = first_break(path, kind)
        self._last_packet: av.Packet[Any] | None = None
        self._offsets = _Offsets(_FRAMING_BYTES.get(kind, math.inf))
        self._pauses: list[tuple[float, float]] = []
        self._first_time: float | None = None
        self._last_time = 0.0
        self._last_duration = 0.0
        self._end_time = 0.0
        self._stored = 0
        self._undecoded = 0
        """Packets less frames: a decoder also drops, in silence, the frames that depend on a lost one."""
        self._rejected = 0
        self._flawed = 0
        self._has_lost_packets = False
        self._ends_badly = False

    @property
    def is_seen(self) -> bool:
        """Whether the decoder has met any damage so far."""
        return bool(self._rejected or self._flawed or self._has_lost_packets or self._offsets.skips)

    def note_packet(self, packet: "av.Packet[Any]") -> None:
        """A packet of any stream: sound may outlast the picture, and lies between its packets."""
        ticks = packet.dts if packet.pts is None else packet.pts
        seconds = self._end_time if ticks is None else float(ticks * packet.time_base)
        self._end_time = max(self._end_time, seconds + float((packet.duration or 0) * packet.time_base))
        self._offsets.note(packet, seconds)
        self._last_packet = packet
        if packet.stream_index == self._stream.index:
            self._has_lost_packets |= packet.is_corrupt
            self._ends_badly = False
            self._undecoded += not packet.is_discard
            # AVI's dts counts the empty chunks too, which stand for repeated frames.
            self._stored = (packet.dts or 0) + 1 if self._kind == "avi" else self._stored + 1

    def note_rejection(self) -> None:
        """The decoder has refused the latest packet."""
        self._rejected += 1
        self._ends_badly = True

    def note_dead_end(self) -> None:
        """No more packets can be read."""
        self._ends_badly = True

    def note_frame(self, frame: av.VideoFrame, seconds: float, usual_step: float) -> None:
        self._undecoded -= 2 if frame.interlaced_frame else 1  # each field may have had a packet
        self._flawed += frame.is_corrupt
        if self._first_time is None:
            self._first_time = seconds
        elif seconds - self._last_time > 1.5 * max(usual_step, self._last_duration):
            self._pauses.append((self._last_time, seconds))
        self._last_time = seconds
        self._last_duration = float((frame.duration or 0) * (self._stream.time_base or 0))

    @property
    def is_cut_short(self) -> bool:
        """Whether the file, read to its end, certainly breaks off."""
        last = self._last_packet
        if last is None or last.is_corrupt or self._ends_badly:
            return True
        if self._kind in _BARE_CONTAINERS and self._path.is_file():
            return self._offsets.end != self._path.stat().st_size
        return self._break is not None and self._break >= self._offsets.last and not self._reaches_its_end()

    def losses(self) -> list[str]:
        """Each loss, in words, once the file has been read to its end."""
        found = []
        if self._rejected or (self._kind == "hevc" and self._undecoded > 0):  # bare HEVC has no other sign of a hole
            found.append(f"{frames(max(self._rejected, self._undecoded))} could not be decoded")
        if self._flawed:
            found.append(f"{frames(self._flawed)} had errors that the decoder painted over")
        is_broken = self._break is not None and not self.is_cut_short
        is_certain = bool(found) or self._has_lost_packets or is_broken
        if gaps := self._pauses if is_certain else list(filter(self._follows_a_skip, self._pauses)):
            found.append(f"it has no frames {self._spans(gaps)}")
        if is_certain and not found and not self.is_cut_short:
            found.append("some of its bytes are missing or wrong")
        return found

    def _follows_a_skip(self, pause: tuple[float, float]) -> bool:
        start, end = pause
        return any(start - _SLACK_SECONDS <= skip <= end + _SLACK_SECONDS for skip in self._offsets.skips)

    def _spans(self, gaps: list[tuple[float, float]]) -> str:
        origin = self._first_time or 0
        spans = [f"from {start - origin:.2f} to {end - origin:.2f} s" for start, end in gaps[:_MOST_NAMED]]
        if len(gaps) > _MOST_NAMED:
            spans.append(f"in {len(gaps) - _MOST_NAMED:,} more places")
        return ", ".join(spans)

    def shortfall(self) -> str | None:
        """How the file falls short of its header. That alone proves no damage, since headers can be wrong."""
        if self._stored < (announced := announced_frames(self._stream, self._kind)):
            return f"announces {frames(announced)}, but holds {self._stored:,}"
        is_whole = self._kind == "matroska" and self._break is None  # its last frame may stay for any time
        if self._duration and not is_whole and not self._reaches_its_end():
            return f"announces {self._duration:.2f} s, but ends at {self._end_time:.2f} s"
        return None

    def _reaches_its_end(self) -> bool:
        """Whether the packets last as long as the header says. One that is certainly broken gets no slack."""
        slack = _SLACK_SECONDS if self._break is None else 0.002  # Matroska counts in milliseconds
        return self._duration is not None and self._end_time + slack >= self._duration


class _Offsets:
    """Where the packets lie in the file, which shows whether FFmpeg has skipped a stretch of it."""

    def __init__(self, framing_bytes: float) -> None:
        self.last = 0
        self.end = 0
        """Where the furthest packet begins, and where it ends."""
        self.skips: list[float] = []
        """The times, on the file's clock, before which more bytes went unread than the framing explains."""
        self._framing_bytes = framing_bytes
        self._read = 0
        self._unread: int | None = None

    def note(self, packet: "av.Packet[Any]", seconds: float) -> None:
        if packet.pos is not None:
            unread = packet.pos - self._read
            before = unread if self._unread is None else self._unread
            if unread - before > self._framing_bytes:
                self.skips.append(seconds)
            self._unread = max(before, unread)  # packets that share a page have its offset
            self.last = max(self.last, packet.pos)
            self.end = max(self.end, packet.pos + packet.size)
        self._read += packet.size + sum(data.data_size for data in packet.iter_sidedata())


def announced_frames(stream: av.VideoStream, kind: str) -> int:
    """The number of packets that a header promises, or 0. An MP4's index leaves out what its edit list trims."""
    return len(stream.index_entries) if kind == "mov" else stream.frames


def cut_short(path: Path, count: int, *details: str) -> InputError:
    return InputError("; ".join([f"{path} is damaged or cut short after {frames(count)}", *details]))


def frames(count: int) -> str:
    return "1 frame" if count == 1 else f"{count:,} frames"
