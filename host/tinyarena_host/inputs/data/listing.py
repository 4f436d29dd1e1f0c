"""Lists the files of a folder or a zip."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ...files import read_file
from ...formats.zips import ZIP_FAULTS, is_file, member_name, open_zip
from ...graph.errors import TinyArenaError
from .sources import Member, Source

Place = tuple[str, ...]  # of a file: the names of the folders above it, and its own

MOST_MEMBERS = 200_000
_MOST_ZIP_BYTES = 1 << 30  # packed, and unpacked too
# YOLO's data sets keep their boxes in labels/.
_CLUTTER = re.compile(r"\..*|~\$.*|__MACOSX|labels", re.I)
# A folder of such a name may be a class.
_CLUTTER_FILES = re.compile(
    r"thumbs\.db|desktop\.ini|(readme|licen[cs]e)(\.[a-z]+)*|(labels|classes)(\.txt|\.md|\.json)?", re.I
)


def list_files(path: Path) -> dict[Place, Source] | None:
    """In an order that is the same on all systems, with 2 before 10. None if `path` is a single file."""
    files: dict[Place, Source]
    if os.path.isdir(path):
        files = dict(_walk(path, (), frozenset()))
    elif path.suffix.lower() == ".zip":
        files = _members(path)
    else:
        return None
    return {place: files[place] for place in sorted(files, key=_natural_order)}


def is_passed_over(name: str) -> bool:
    """Whether a file or a whole folder of this name is left out of the data."""
    return bool(_CLUTTER.fullmatch(name))


def _natural_order(place: Place) -> list[tuple[str, str]]:
    return [(re.sub(r"\d+", lambda digits: digits[0].zfill(20), name), name) for name in place]


def _walk(folder: Path, place: Place, above: frozenset[Path]) -> Iterator[tuple[Place, Path]]:
    if folder.resolve() in above:  # a link back up
        return
    try:
        entries = [entry for entry in folder.iterdir() if not is_passed_over(entry.name)]
    except OSError as error:
        raise TinyArenaError(f"cannot read {folder}: {error.strerror}. Check its permissions.") from None
    inside = above | {folder.resolve()}
    for entry in entries:
        if os.path.isdir(entry):
            yield from _walk(entry, (*place, entry.name), inside)
        elif not _CLUTTER_FILES.fullmatch(entry.name):
            yield (*place, entry.name), entry


def _members(path: Path) -> dict[Place, Source]:
    if os.path.isfile(path) and os.path.getsize(path) > _MOST_ZIP_BYTES:
        raise TinyArenaError(
            f"{path} is larger than the limit of {_MOST_ZIP_BYTES:,} bytes for a zip. Unpack it, and pass the folder."
        )
    try:
        archive = open_zip(read_file(path, "data"), str(path), MOST_MEMBERS, _MOST_ZIP_BYTES)
    except ZIP_FAULTS:
        raise TinyArenaError(f"{path} is damaged, cut short or no zip. Download or copy it again.") from None
    files: dict[Place, Source] = {}
    for info in filter(is_file, archive.infolist()):
        place = tuple(name for name in member_name(info).split("/") if name not in ("", ".", ".."))
        if place in files:
            raise TinyArenaError(f"{path} has two files named {'/'.join(place)}. Make the zip again.")
        if place and not any(map(is_passed_over, place)) and not _CLUTTER_FILES.fullmatch(place[-1]):
            files[place] = Member(archive, info, "/".join((str(path), *place)))
    return files
