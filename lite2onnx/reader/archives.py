"""Reading zip entries whose sizes may be lies."""

import struct
import zipfile
import zlib

ZIP_ENTRY, END_OF_ZIP = b"PK\x03\x04", b"PK\x05\x06"
ZIP_ERRORS = (
    *(zipfile.BadZipFile, zlib.error, struct.error),
    *(EOFError, NotImplementedError, OSError, OverflowError, RuntimeError, ValueError),
)


def read_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo, most: int | None = None) -> bytes:
    """Never unpacks more than the entry declares, which `ZipFile.read` would. The checksum then exposes the lie."""
    if entry.flag_bits & 1:
        raise NotImplementedError(f"{entry.filename} is encrypted")
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        # zipfile puts no bound on what the other methods unpack.
        raise NotImplementedError(f"{entry.filename} is neither stored nor deflated; zip it again with the defaults")
    with archive.open(entry) as file:
        return file.read(entry.file_size + 1 if most is None else most)
