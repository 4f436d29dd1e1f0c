"""Reads zips in memory, within limits. Nothing is unpacked to disk, so a member's name is never a path on it."""

from __future__ import annotations

import io
import zipfile
import zlib
from contextlib import suppress

from ..graph.errors import TinyArenaError

SIGNATURE = b"PK\x03\x04"
ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)
_MEMBER_RECORD = b"PK\x01\x02"
_HAS_PASSWORD, _HAS_UTF8_NAME = 0x1, 0x800


def open_zip(data: bytes, name: str, most_members: int, most_bytes: int) -> zipfile.ZipFile:
    """Damage raises one of ZIP_FAULTS, here or when a member is read."""
    # Listing a million members takes many seconds, so their records are counted first.
    _check(name, data.count(_MEMBER_RECORD), most_members, "files and folders in its zip")
    archive = zipfile.ZipFile(io.BytesIO(data))
    files = list(filter(is_file, archive.infolist()))
    _check(name, sum(member.file_size for member in files), most_bytes, "bytes in its zip, unpacked")
    if any(member.flag_bits & _HAS_PASSWORD for member in files):
        raise TinyArenaError(f"{name} has a password. Unpack it, and pass what is inside.")
    return archive


def _check(name: str, count: int, most: int, what: str) -> None:
    if count > most:
        raise TinyArenaError(
            f"{name} has {count:,} {what}, and the limit is {most:,}. Unpack it, and pass what is inside."
        )


def is_file(member: zipfile.ZipInfo) -> bool:
    """macOS adds a shadow of each file."""
    return member.filename[-1:] not in "/\\" and not member.filename.startswith("__MACOSX/")


def is_readable(member: zipfile.ZipInfo) -> bool:
    """Other methods unpack without a bound on memory."""
    return is_file(member) and member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)


def read_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    """`ZipFile.read` would inflate far more than a member's stated size before it cut the result to that."""
    with archive.open(member) as stream:
        return stream.read(member.file_size + 1)


def member_name(member: zipfile.ZipInfo) -> str:
    """PowerShell writes backslashes, and macOS writes UTF-8 without saying so."""
    name = member.filename.replace("\\", "/")
    if not member.flag_bits & _HAS_UTF8_NAME:
        with suppress(UnicodeError):
            return name.encode("cp437").decode()
    return name
