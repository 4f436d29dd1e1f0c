"""Class names that travel with a model: in a zip after or around it, or in its C source."""

from __future__ import annotations

import io
import re
import zipfile
from pathlib import PurePosixPath

from ..graph.limits import MOST_LABEL_BYTES
from .class_names import NoNames, class_names
from .flatbuffer import printable
from .zips import ZIP_FAULTS, is_readable, read_member

C_SUFFIXES = (".h", ".hpp", ".c", ".cc", ".cpp", ".ino")
_MOST_CANDIDATES = 16
_LABEL_ARRAY = re.compile(r"(?:label|categories|class_?names)\w{0,60}\s*\[[^\]\n]{0,80}\]\s*=\s*\{([^{}]*)\}", re.I)


def are_numbers(labels: list[str]) -> bool:
    return all(re.fullmatch("0|-?[1-9][0-9]{0,8}", label) for label in labels)


def read_labels(data: bytes) -> list[str]:
    """Labels are a convenience, so a model with a damaged archive still runs, without them."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return labels_in_archive(archive, archive.infolist())
    except ZIP_FAULTS:
        return []


def labels_in_archive(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo]) -> list[str]:
    """From the first member that has some: metadata, then files named as labels, C source, and other text."""
    small = (member for member in members if is_readable(member) and member.file_size <= MOST_LABEL_BYTES)
    ranks = {member: rank for member in small if (rank := _rank(member))}
    for member in sorted(ranks, key=ranks.__getitem__)[:_MOST_CANDIDATES]:
        text = read_member(archive, member).decode("utf-8-sig", errors="replace")
        lines = [printable(line.strip()) for line in text.rstrip().splitlines()]
        suffix = PurePosixPath(member.filename.lower()).suffix
        if suffix in C_SUFFIXES:
            labels = labels_in_source(text)
        elif "" in lines and not re.search("[:{]", text):
            labels = lines  # in a model's own list, an empty line holds the place of a class with no name
        else:
            labels = names_in_metadata(text.replace("\r", "\n"), suffix)
        if labels:
            return labels
    return []


def _rank(member: zipfile.ZipInfo) -> int:
    """0 for a member that cannot hold labels, such as a tokeniser's vocabulary."""
    name = member.filename.lower().rpartition("/")[2]
    tests = (
        "meta" in name and name.endswith((".json", ".txt", ".yaml")),
        "label" in name,
        name.endswith(C_SUFFIXES) and bool(re.search("settings|variables|metadata", name)),
        name.endswith(".txt") and not re.search("readme|licen[cs]e|requirements|cmakelists", name),
    )
    return tests.index(True) + 1 if any(tests) and "vocab" not in name else 0


def names_in_metadata(text: str, suffix: str = ".json") -> list[str]:
    """By default JSON or a Python literal, as Ultralytics and Teachable Machine write. Empty if it has no names."""
    try:
        return [printable(name) for name in class_names(text, [], suffix)]
    except NoNames:
        return []


def labels_in_source(text: str) -> list[str]:
    """The strings of a C array with a name such as `kCategoryLabels`."""
    array = _LABEL_ARRAY.search(text)
    return (
        [printable(re.sub(r"\\(.)", r"\1", x)) for x in re.findall(r'"((?:[^"\\\n]|\\.)*)"', array[1])] if array else []
    )
