"""Reads captures in which each value has its name beside it, as in aX:1.02,aY:0.15 or x=3 y=4."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass

from ...graph.errors import TinyArenaError
from .numerals import is_number, tidy
from .sources import NoSamples, Source
from .table import Row, Table

_SAMPLED_LINES = 100
_LONGEST_LINE = 20_000
_NUMBER = r"[+\-−]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?"
_FIELD = re.compile(
    rf"""(?<![\w.])(?P<name>[^\W\d][^:=,;|\t"'{{}}]{{0,40}}?)["']?[ ]{{0,20}}[:=]\s{{0,20}}[(\[]?
        (?: ["'](?P<quoted>[^"']{{0,80}})["']
          | (?P<comma>[+\-−]?\d+,\d+)(?![\d.]|,[\d-])
          | (?P<number>{_NUMBER})(?![\d:.xX-])
          | (?P<word>[^\W\d][\w/-]{{0,40}})\b(?![ ]?[:=]) )
      | (?<![^\s,;|(\[])(?P<bare>{_NUMBER})(?![^\s,;|)\]])""",
    re.VERBOSE,
)

_Key = tuple[str, int]  # a name, and how often it has come before in the line


@dataclass(slots=True)
class _Reading:
    line: int
    values: dict[_Key, str]
    gap: int


def has_named_rows(lines: list[str]) -> bool:
    """By most of the last lines. A CSV file may have settings above it, and 12:30 in each row."""
    filled = [line for line in lines[-_SAMPLED_LINES:] if re.search(r"\d", line)]
    sample = filled[len(filled) // 2 :]
    return 2 * sum(map(_is_named, sample)) > len(sample)


def _is_named(line: str) -> bool:
    fields = _fields(line) if len(line) < _LONGEST_LINE else {}
    names = [name for (name, _), value in fields.items() if name and is_number(value)]
    return len(names) > 1 or (len(names) == 1 and (len(fields) == 1 or not re.search(r"\d", names[0])))


def _fields(line: str) -> dict[_Key, str]:
    fields: dict[_Key, str] = {}
    counts: dict[str, int] = {}
    for match in _FIELD.finditer(line) if ":" in line or "=" in line else ():
        name = (match["name"] or "").strip()
        count = counts[name] = counts.get(name, -1) + 1
        fields[name, count] = tidy(match[match.lastgroup or 0])
    return fields


def read_named_rows(path: Source, lines: list[str], notes: list[str]) -> Table:
    """A reading may span lines. The names that most readings have are the columns."""
    fields = list(map(_fields, lines))
    counts = Counter(key for each in fields for key in each)
    most = max(counts.values())
    keys = {key for key, count in counts.items() if 2 * count > most or count >= max(most - 2, 2)}
    readings = _readings(path, lines, fields, keys, notes)
    for end in (0, -1):
        if readings and len(readings[end].values) < len(keys):
            notes.append(f"{path}: line {readings.pop(end).line} is incomplete, and was left out.")
    if not readings:
        raise NoSamples(f"{path} has no complete reading", "Give a longer recording.")
    for reading in readings:
        if missing := keys - reading.values.keys():
            name = min(missing)[0] or "a value"
            raise TinyArenaError(f"{path}, line {reading.line}: {name} is missing. Fill it in, or delete that line.")
    order = list(readings[0].values)
    rows = [Row(each.line, [each.values[key] for key in order], gap=each.gap) for each in readings]
    return Table(path, ",", Row(0, [name for name, _ in order]), rows, notes)


def _readings(
    path: Source, lines: list[str], fields: list[dict[_Key, str]], keys: set[_Key], notes: list[str]
) -> list[_Reading]:
    readings: list[_Reading] = []
    messages = []
    gap = 0
    for number, (line, found) in enumerate(zip(lines, fields, strict=True), 1):
        values = {key: value for key, value in found.items() if key in keys}
        if not any(name for name, _ in values):
            gap += 1
            if (readings or len(found) >= len(keys)) and re.search(r"\w", line):
                messages.append(number)
            continue
        spare = [name for name, _ in found.keys() - keys if not name or (name, 0) in keys]
        if spare and (readings or len(values) == len(keys)):
            cause = f"{max(spare)} comes once too often" if max(spare) else "a value has no name"
            raise TinyArenaError(f"{path}, line {number}: {cause}. Correct or delete that line.")
        if not readings or values.keys() & readings[-1].values.keys():
            readings.append(_Reading(number, {}, gap))
        readings[-1].values |= values
        gap = 0
    if messages:
        more = f" and {len(messages) - 1} more hold" if len(messages) > 1 else " holds"
        notes.append(f"{path}: line {messages[0]}{more} no reading, and the rest was read.")
    return readings
