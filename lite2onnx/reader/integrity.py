"""Damage that a parser alone would miss or could not name: a file cut short, or sent through a text conversion.

A flatbuffer has no checksum. Bytes that come or go in the middle derail the tables after them, but not if the weights
are last in the file, and a CR that became an LF moves nothing. Those show in the padding and in counts of bytes.
"""

import io
import zipfile
from collections.abc import Sequence

from lite2onnx.errors import InvalidModelError
from lite2onnx.reader.archives import END_OF_ZIP, ZIP_ENTRY, ZIP_ERRORS
from lite2onnx.reader.tables import Damage

_MANY_LINE_ENDS = 64
_CONVINCING_PAIRS = 4
_COMMON_BYTE = 16
_PADDING = 16
"""TensorFlow aligns weights that lie after the flatbuffer to this, and adds as much again at the end."""
_LINE_FEEDS_IN_MANY_WEIGHTS = 1000


def line_ending_error(certain: bool = True) -> InvalidModelError:
    cause = "was damaged by" if certain else "is damaged, most likely by"
    return InvalidModelError(f"the file {cause} line-ending conversion; copy or download it again in binary mode")


def has_only_windows_line_ends(data: bytes, end: int | None = None) -> bool:
    """Binary data has a CR before one LF in 256."""
    first = data.find(b"\n", 0, end)
    return first > 0 and data[first - 1] == ord("\r") and data.count(b"\n", 0, end) == data.count(b"\r\n", 0, end)


def was_converted_to_text(data: bytes, end: int | None = None) -> bool:
    """Beyond doubt: many LFs, all behind a CR; or no CR or no LF at all, while the bytes around them are common."""
    if has_only_windows_line_ends(data, end) and data.count(b"\n", 0, end) >= _MANY_LINE_ENDS:
        return True
    is_absent = any(data.find(byte, 0, end) < 0 for byte in b"\r\n")
    return is_absent and all(data.count(byte, 0, end) >= _COMMON_BYTE for byte in (9, 11, 12, 14, 15, 17, 19))


def explain(data: bytes, error: Exception, what: str = "model") -> InvalidModelError:
    """The likeliest cause, for a file that does not parse."""
    if has_only_windows_line_ends(data) or was_converted_to_text(data):
        return line_ending_error()
    pairs = data.count(b"\r\n")  # a few survive a conversion to LF, where there were two CRs
    if _expected_pairs(data) >= _CONVINCING_PAIRS * (2 * pairs + 1):
        return line_ending_error(certain=False)
    perhaps = ", perhaps by line-ending conversion" if b"\n" in data and not pairs else ""
    return InvalidModelError(f"the {what} is truncated or damaged{perhaps}: {error}")


def check_ending(data: bytes, extent: int, buffers: Sequence[range], detached: bool) -> None:
    """Look at what follows the last byte that the model refers to. `detached` weights lie after the flatbuffer."""
    end = _start_of_archive(data, extent)
    if end < extent:
        raise Damage("its weights run into the files packed after them")
    has_spilled = bool(data[extent:end].strip(b"\0"))
    if was_converted_to_text(data, extent) or (has_spilled and has_only_windows_line_ends(data, extent)):
        raise line_ending_error()
    last = next((buffer for buffer in buffers if buffer.stop == extent), None)
    may_have_lost_crs = b"\n" in data and data.find(b"\r\n", 0, end) < 0
    if last and may_have_lost_crs and not has_spilled and _has_slid(data, last, end, detached):
        raise InvalidModelError("the file is a few bytes short: it is truncated, or damaged by line-ending conversion")


def _has_slid(data: bytes, last: range, end: int, detached: bool) -> bool:
    """Whether the padding between the last weights and `end` has moved up into them."""
    if not detached and end % 4:
        return True
    if last.start % _PADDING:
        return False  # not a writer that pads to 16
    if not detached:
        lost = -end % _PADDING
        return 0 < lost <= data.count(b"\n", last.start, last.stop) and not any(data[last.stop - lost : last.stop])
    is_ragged = end > last.stop and end % _PADDING != 0
    is_swallowed = end - last.stop < _PADDING and not data[end - _PADDING : end].strip(b"\0")
    return is_ragged or (is_swallowed and data.count(b"\n") > _LINE_FEEDS_IN_MANY_WEIGHTS)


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


def _expected_pairs(data: bytes) -> float:
    """How many CR LF there should be by chance. The bytes of a float each have odds of their own."""
    lanes = [data[lane::4] for lane in range(4)]
    return sum(lanes[i - 1].count(b"\r") * lanes[i].count(b"\n") / max(len(lanes[i]), 1) for i in range(4))
