"""Where a video file's own framing breaks. FFmpeg takes most breaks for the end of the file, and says nothing.

A container is a row of chunks, each with a header that gives its size. Following the sizes must lead to the file's end.
"""

import os
import struct
from collections.abc import Callable
from pathlib import Path
from typing import IO

_TS_SYNC = b"\x47"
_TS_PACKET_SIZES = (188, 192, 204)
_TS_PACKETS_AT_ONCE = 4096
_MXF_KEY = b"\x06\x0e\x2b\x34"
_MP4_MEDIA_BOXES = (b"moov", b"moof", b"mdat")
_MATROSKA_SEGMENT = 0x18538067
_PACK_START = b"\x00\x00\x01\xba"
_LONGEST_PACK = 1 << 20
_PACK_PADDING = 24  # the end code, and the zeros of a Video CD
_ASF_PACKET_MARK = b"\x82"
_OGG_LAST_PAGE = 4
_WEBP_CHUNKS = (b"VP8X", b"ICCP", b"ANIM", b"ANMF", b"EXIF", b"XMP ")
_JPEG_END = b"\xff\xd9"


class _Break(Exception):
    """What follows is not a chunk."""


def first_break(path: Path, container: str) -> int | None:
    """The offset at which the file's framing first breaks, if it does. `container` is FFmpeg's name for its kind."""
    walk = _WALKS.get(container)
    if walk is None or not path.is_file():
        return None
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        try:
            walk(file, size)
        except _Break:
            return min(file.tell(), size)
        return size if file.tell() > size else None


def whole_webp_frames(data: bytes) -> bytes:
    """An animated WebP up to its first break, as a sound file: libwebp gives no frame at all of a broken one."""
    end = 12
    starts = []
    while data[end : end + 4] in _WEBP_CHUNKS:
        size = int.from_bytes(data[end + 4 : end + 8], "little")
        starts.append(end)
        end += 8 + size + size % 2
    if starts and end != len(data):  # the last chunk holds the break
        end = starts[-1]
    return b"RIFF" + (end - 8).to_bytes(4, "little") + data[8:end]


def _read(file: IO[bytes], count: int) -> bytes:
    data = file.read(count)
    if len(data) < count:
        raise _Break
    return data


def _mp4(file: IO[bytes], end: int) -> None:
    """Phones append data of their own to a finished file, so only a box of media counts if it overruns."""
    last_kind = b""
    is_fragmented = False
    while (start := file.tell()) + 8 <= end:
        size = int.from_bytes(_read(file, 4))
        kind = _read(file, 4)
        if size == 1:
            size = int.from_bytes(_read(file, 8))
        if not kind.isalnum() and is_fragmented and last_kind != b"mfra":
            raise _Break
        if size < 8 or (start + size > end and kind not in _MP4_MEDIA_BOXES):  # a size of 0 means the rest
            return
        file.seek(min(start + size, end + 1))
        is_fragmented |= kind == b"moof"
        last_kind = kind
    if last_kind == b"moof" or (is_fragmented and last_kind != b"mfra" and file.tell() < end):
        raise _Break


def _matroska(file: IO[bytes], end: int) -> None:
    """The Segment is entered, and so is a Cluster that a live recording has left without a size."""
    last = end
    while file.tell() < last:
        element, _ = _ebml_number(file)
        number, bits = _ebml_number(file)
        size = number - (1 << bits)
        is_unsized = size == (1 << bits) - 1
        if is_unsized:
            continue
        if element == _MATROSKA_SEGMENT:
            last = file.tell() + size
        else:
            file.seek(min(file.tell() + size, end + 1))


def _ebml_number(file: IO[bytes]) -> tuple[int, int]:
    """A number whose leading zeros give its length, still with the 1 that ends them, and the bits after that 1."""
    first = _read(file, 1)
    length = 9 - first[0].bit_length()
    if length > 8:
        raise _Break
    return int.from_bytes(first + _read(file, length - 1)), 7 * length


def _transport_stream(file: IO[bytes], end: int) -> None:
    """Packets have one size, and each begins with a mark. FFmpeg notices the loss of whole ones."""
    head = file.read(4 * max(_TS_PACKET_SIZES))
    layouts = ((size, first) for size in _TS_PACKET_SIZES for first in range(size))
    size, first = next(((size, first) for size, first in layouts if not head[first::size].strip(_TS_SYNC)), (0, 0))
    if not size:
        return
    file.seek(max(end - (188 if size == 192 else size), 0))  # M2TS has its four bytes before the mark
    if not file.read().startswith(_TS_SYNC):
        raise _Break
    for start in range(first, end, size * _TS_PACKETS_AT_ONCE):
        file.seek(start)
        marks = file.read(size * _TS_PACKETS_AT_ONCE)[::size]
        if rest := marks.lstrip(_TS_SYNC):
            file.seek(start + size * (len(marks) - len(rest)))
            raise _Break


def _flv(file: IO[bytes], end: int) -> None:
    """Each tag is followed by its size once more."""
    file.seek(int.from_bytes(_read(file, 9)[5:]) + 4)
    while file.tell() < end:
        size = int.from_bytes(_read(file, 11)[1:4])
        start = file.tell()
        file.seek(start + size)
        repeated = int.from_bytes(_read(file, 4))
        if repeated not in (size + 11, size + 10, size) or not repeated:  # some writers miscount the header
            file.seek(start)
            raise _Break


def _mxf(file: IO[bytes], end: int) -> None:
    while (start := file.tell()) < end:
        if not _read(file, 16).startswith(_MXF_KEY):
            if start:
                raise _Break
            return  # other bytes may come first
        size = _read(file, 1)[0]
        if size & 0x80:
            size = int.from_bytes(_read(file, size & 0x7F))
        file.seek(min(file.tell() + size, end + 1))


def _program_stream(file: IO[bytes], end: int) -> None:
    """Only the last pack is looked at. The decoder notices a hole, since packs do not end where frames do."""
    start = file.seek(max(end - _LONGEST_PACK, 0))
    tail = file.read()
    if _PACK_START not in tail:
        raise _Break
    file.seek(start + tail.rindex(_PACK_START))
    is_mpeg2 = _read(file, 12)[4] >> 6 == 1
    if is_mpeg2:
        _read(file, _read(file, 2)[1] & 7)
    while end - file.tell() > _PACK_PADDING:
        if _read(file, 4)[:3] != _PACK_START[:3]:
            raise _Break
        _read(file, int.from_bytes(_read(file, 2)))


def _asf(file: IO[bytes], end: int) -> None:
    """After the header comes the data: packets of one size, which nearly every writer begins with a mark."""
    file.seek(min(int.from_bytes(_read(file, 24)[16:], "little"), end))
    size, packets = struct.unpack("<16xQ16xQ2x", _read(file, 50))
    if not packets or size <= 50:  # a live stream gives neither
        return
    packet_size = min((size - 50) // packets, end) or 1
    is_marked = False
    for _ in range(packets):
        packet = _read(file, packet_size)
        if is_marked and not packet.startswith(_ASF_PACKET_MARK):
            raise _Break
        is_marked = packet.startswith(_ASF_PACKET_MARK)


def _ogg(file: IO[bytes], end: int) -> None:
    has_ended = False
    while file.tell() < end or not has_ended:
        header = file.read(27)
        if len(header) < 27 or not header.startswith(b"OggS"):
            if has_ended:
                return
            raise _Break
        has_ended = bool(header[5] & _OGG_LAST_PAGE)
        file.seek(sum(_read(file, header[26])), os.SEEK_CUR)


def _motion_jpeg(file: IO[bytes], end: int) -> None:
    file.seek(max(end - 64, 0))  # cameras pad a picture
    if _JPEG_END not in file.read():
        raise _Break


def _png(file: IO[bytes], end: int) -> None:
    """Each chunk is followed by its checksum, and the last is IEND."""
    file.seek(8)
    kind = b""
    while kind != b"IEND":
        size, kind = struct.unpack(">I4s", _read(file, 8))
        if not kind.isalpha():
            raise _Break
        file.seek(min(file.tell() + size + 4, end + 1))


def _gif(file: IO[bytes], end: int) -> None:
    _skip_palette(file, flags=_read(file, 13)[10])
    while (kind := file.read(1)) not in (b";", b""):
        if kind == b",":  # a picture
            _skip_palette(file, flags=_read(file, 9)[8])
        elif kind != b"!":  # an extension
            raise _Break
        _read(file, 1)
        while size := _read(file, 1)[0]:
            _read(file, size)


def _skip_palette(file: IO[bytes], flags: int) -> None:
    if flags & 0x80:
        _read(file, 6 << (flags & 7))


_WALKS: dict[str, Callable[[IO[bytes], int], None]] = {
    "apng": _png,
    "asf": _asf,
    "flv": _flv,
    "gif": _gif,
    "matroska": _matroska,
    "mjpeg": _motion_jpeg,
    "mov": _mp4,
    "mpeg": _program_stream,
    "mpegts": _transport_stream,
    "mxf": _mxf,
    "ogg": _ogg,
}
