"""Class names from the zip archive that the metadata tools append to a model."""

from __future__ import annotations

import io
import zipfile
import zlib

from ...graph.limits import MOST_LABEL_BYTES
from ..flatbuffer import printable

_ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)


def read_labels(data: bytes) -> list[str]:
    """Labels are a convenience, so a model with a damaged archive still runs, without them."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            member = _label_file(archive.infolist())
            if member is None:
                return []
            with archive.open(member) as stream:
                text = stream.read(MOST_LABEL_BYTES).decode("utf-8-sig", errors="replace")
    except _ZIP_FAULTS:
        return []
    return [printable(line.strip()) for line in text.rstrip().splitlines()]


def _label_file(members: list[zipfile.ZipInfo]) -> zipfile.ZipInfo | None:
    """The first file named as labels, or else the first text file that is no tokeniser's vocabulary."""
    texts = [
        member
        for member in members
        if member.file_size <= MOST_LABEL_BYTES
        and member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        and "vocab" not in member.filename.lower()
    ]
    named = [member for member in texts if "label" in member.filename.lower()]
    return next(iter(named + [member for member in texts if member.filename.endswith(".txt")]), None)
