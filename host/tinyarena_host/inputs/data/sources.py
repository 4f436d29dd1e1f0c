"""A data file, on disk or in a zip, and its bytes."""

from __future__ import annotations

import os
import zipfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ...files import note_source, read_file
from ...formats.zips import ZIP_FAULTS, is_readable, read_member
from ...graph.errors import TinyArenaError

_MOST_MEMBER_BYTES = 64 << 20


class NoSamples(TinyArenaError):
    """The file is sound, but too short or empty. Among others in a folder, it is left out with a note."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause}. {remedy}")
        self.cause = cause


@dataclass(frozen=True)
class Member:
    archive: zipfile.ZipFile
    info: zipfile.ZipInfo
    title: str  # for messages

    @property
    def suffix(self) -> str:
        return PurePosixPath(self.title).suffix

    def __str__(self) -> str:
        return self.title


Source = Path | Member


def read_source(source: Source, what: str, most_bytes: int | None = None) -> bytes:
    """`what` names the file's role in messages."""
    size = source.info.file_size if isinstance(source, Member) else _size(source)
    if size == 0:
        if isinstance(source, Path):
            note_source(source, what)
        raise NoSamples(f"the {what} file {source} is empty", "Export or copy it again.")
    if size and most_bytes and size > most_bytes:
        raise TinyArenaError(f"{source} is larger than the limit of {most_bytes:,} bytes. Use smaller {what} files.")
    if isinstance(source, Path):
        return read_file(source, what, None if size else most_bytes)
    if source.info.file_size > _MOST_MEMBER_BYTES:
        cause = f"is larger than the limit of {_MOST_MEMBER_BYTES:,} bytes for a file in a zip"
    elif not is_readable(source.info):
        cause = "is compressed by another method than Deflate"
    else:
        try:
            return read_member(source.archive, source.info)
        except ZIP_FAULTS:
            raise TinyArenaError(f"{source} is damaged, and cannot be unpacked. Copy the zip again.") from None
    raise TinyArenaError(f"{source} {cause}. Unpack the zip, and pass the folder.")


def first_bytes(source: Source, count: int) -> bytes:
    """Empty if they cannot be read, which `read_source` will explain. A pipe can be read only once."""
    try:
        if isinstance(source, Member):
            return source.archive.open(source.info).read(count) if is_readable(source.info) else b""
        if not os.path.isfile(source):
            return b""
        with source.open("rb") as stream:
            return stream.read(count)
    except ZIP_FAULTS:
        return b""


def _size(path: Path) -> int | None:
    return os.path.getsize(path) if os.path.isfile(path) else None
