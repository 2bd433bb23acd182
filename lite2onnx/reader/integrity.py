"""Damage that a parser alone would miss or could not name: a file cut short, or sent through a text conversion.

A flatbuffer has no checksum. Bytes that come or go in the middle derail the tables after them, but not if the weights
are last in the file. That shows in the padding. Weights may hold any bytes, so only a fault of structure refuses a
file; its line ends then help to name the cause.
"""

import io
import zipfile
from collections.abc import Sequence

from lite2onnx.errors import InvalidModelError
from lite2onnx.reader.archives import END_OF_ZIP, ZIP_ENTRY, ZIP_ERRORS
from lite2onnx.reader.tables import Damage

_ALIGNMENT = 4
_PADDING = 16
"""Writers pad weights to this, or only to the flatbuffer's own alignment."""


def explain(data: bytes, error: Exception, what: str = "model") -> InvalidModelError:
    """The likeliest cause, for a file that does not parse."""
    if _has_only_windows_line_ends(data, len(data)):
        cause = "is damaged, most likely by line-ending conversion"
        return InvalidModelError(f"the {what} {cause}; copy or download it again in binary mode")
    perhaps = ", perhaps by line-ending conversion" if _has_only_unix_line_ends(data, len(data)) else ""
    return InvalidModelError(f"the {what} is truncated or damaged{perhaps}: {error}")


def check_ending(data: bytes, extent: int, buffers: Sequence[range], detached: bool) -> None:
    """Look at what follows the last byte that the model refers to. `detached` weights lie after the flatbuffer."""
    end = _start_of_archive(data, extent)
    if end < extent:
        raise Damage("its weights run into the files packed after them")
    last = next((buffer for buffer in buffers if buffer.stop == extent), None)
    has_spilled = bool(data[extent:end].strip(b"\0"))
    if has_spilled and _has_only_windows_line_ends(data, extent):
        raise Damage("its last weights have spilled into the padding")
    if last and not has_spilled and _has_slid(data, last, end, detached) and _has_only_unix_line_ends(data, end):
        raise Damage("it is a few bytes short")


def _has_slid(data: bytes, last: range, end: int, detached: bool) -> bool:
    """Whether the padding between the last weights and `end` has moved up into them."""
    if not detached and end % _ALIGNMENT:
        return True
    lost = -end % _PADDING
    if last.start % _PADDING or not lost:
        return False
    if detached:
        return end > last.stop
    ends_in_padding = not any(data[last.stop - lost : last.stop])
    return ends_in_padding and lost <= data.count(b"\n", last.start, last.stop)  # a CR went from before each


def _has_only_unix_line_ends(data: bytes, end: int) -> bool:
    return b"\n" in data and data.find(b"\r\n", 0, end) < 0


def _has_only_windows_line_ends(data: bytes, end: int) -> bool:
    first = data.find(b"\n", 0, end)
    return first > 0 and data[first - 1] == ord("\r") and data.count(b"\n", 0, end) == data.count(b"\r\n", 0, end)


def _start_of_archive(data: bytes, extent: int) -> int:
    """Of the zip with labels that follows a model with metadata. Without one, the end of the file."""
    tail = data[extent:].lstrip(b"\0")
    if not tail or not (ZIP_ENTRY in tail or END_OF_ZIP in tail or ZIP_ENTRY.startswith(tail)):
        return len(data)
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return min((entry.header_offset for entry in archive.infolist()), default=archive.start_dir)
    except ZIP_ERRORS as error:
        raise Damage("the files packed after its weights are incomplete") from error
