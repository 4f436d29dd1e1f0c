"""Class names that travel with a model: in a zip after or around it, or in its C source."""

from __future__ import annotations

import ast
import io
import json
import re
import zipfile
import zlib

from ..graph.limits import MOST_LABEL_BYTES
from .flatbuffer import printable

ZIP_FAULTS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, RuntimeError, ValueError)
C_SUFFIXES = (".h", ".hpp", ".c", ".cc", ".cpp", ".ino")
_MOST_METADATA_LETTERS = 1 << 18
_MOST_CANDIDATES = 16
_LABEL_ARRAY = re.compile(r"(?:label|categories|class_?names)\w{0,60}\s*\[[^\]\n]{0,80}\]\s*=\s*\{([^{}]*)\}", re.I)


def read_labels(data: bytes) -> list[str]:
    """Labels are a convenience, so a model with a damaged archive still runs, without them."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            return labels_in_archive(archive, archive.infolist())
    except ZIP_FAULTS:
        return []


def labels_in_archive(archive: zipfile.ZipFile, members: list[zipfile.ZipInfo]) -> list[str]:
    """From the first member that has some: metadata, then files named as labels, C source, and other text."""
    ranks = {member: rank for member in members if is_readable(member, MOST_LABEL_BYTES) and (rank := _rank(member))}
    for member in sorted(ranks, key=ranks.__getitem__)[:_MOST_CANDIDATES]:
        text = archive.read(member).decode("utf-8-sig", errors="replace")
        if member.filename.lower().endswith(C_SUFFIXES):
            labels = labels_in_source(text)
        elif text.lstrip().startswith(("{", "[")):
            labels = names_in_metadata(text)
        else:
            labels = without_numbering([printable(line.strip()) for line in text.rstrip().splitlines()])
        if labels:
            return labels
    return []


def is_readable(member: zipfile.ZipInfo, most_bytes: int) -> bool:
    """Other methods unpack without a bound on memory. macOS adds a shadow of each file."""
    is_plain = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) and member.filename[-1:] not in "/"
    return is_plain and member.file_size <= most_bytes and not member.filename.startswith("__MACOSX/")


def _rank(member: zipfile.ZipInfo) -> int:
    """0 for a member that cannot hold labels, such as a tokeniser's vocabulary."""
    name = member.filename.lower().rpartition("/")[2]
    tests = (
        "meta" in name and name.endswith((".json", ".txt")),
        "label" in name,
        name.endswith(C_SUFFIXES) and bool(re.search("settings|variables|metadata", name)),
        name.endswith(".txt") and not re.search("readme|licen[cs]e|requirements|cmakelists", name),
    )
    return tests.index(True) + 1 if any(tests) and "vocab" not in name else 0


def names_in_metadata(text: str) -> list[str]:
    """JSON or a Python literal, as Ultralytics and Teachable Machine write: a list, or a map from numbers to names."""
    try:
        found = json.loads(text)
    except (ValueError, RecursionError):
        try:
            found = ast.literal_eval(text.strip()) if len(text) <= _MOST_METADATA_LETTERS else None
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return []
    if isinstance(found, dict):
        found = found.get("names", found.get("labels", found))
    if isinstance(found, dict):
        by_number = {str(number): name for number, name in found.items()}
        found = [by_number.get(str(number)) for number in range(len(by_number))]
    is_names = isinstance(found, list) and all(isinstance(name, str) for name in found)
    return [printable(name) for name in found] if is_names else []


def labels_in_source(text: str) -> list[str]:
    """The strings of a C array with a name such as `kCategoryLabels`."""
    array = _LABEL_ARRAY.search(text)
    return (
        [printable(re.sub(r"\\(.)", r"\1", x)) for x in re.findall(r'"((?:[^"\\\n]|\\.)*)"', array[1])] if array else []
    )


def without_numbering(labels: list[str]) -> list[str]:
    """Teachable Machine and Coral write "0 cat", "1 dog". In "0 dB", "1 dB" the numbers are the names."""
    numbered = [re.fullmatch(rf"{index}[:,]?\s+(.+)", label) for index, label in enumerate(labels)]
    names = [match[1] for match in numbered if match]
    return names if len(set(names)) == len(labels) > 1 else labels
