"""Reads readings from JSON: Edge Impulse's, a list of rows or of records, or a list for each column."""

from __future__ import annotations

import json
from collections import Counter
from typing import Any

from ...graph.errors import TinyArenaError
from .numerals import tidy
from .sources import NoSamples, Source
from .table import Row, Table

_KEYS = ("values", "data", "readings", "samples")


def read_json_table(path: Source, text: str, notes: list[str]) -> Table:
    """Numbers stay text, so that they are checked as a CSV file's are."""
    try:
        found = _parse(text)
    except (ValueError, RecursionError) as error:
        cause = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise TinyArenaError(f"{path} is not well-formed JSON: {cause}. Correct it, or export it again.") from None
    names, values = _names_and_values(found)
    if not values:
        raise NoSamples(
            f"{path} holds no readings", "Give Edge Impulse's JSON, a list of rows, or a list for each column."
        )
    if all(isinstance(each, dict) for each in values):
        names = list(dict.fromkeys(name for each in values[:100] for name in each))
        values = [[each.get(name) for name in names] for each in values]
    rows = [Row(at, list(map(_cell, x if isinstance(x, list) else [x]))) for at, x in enumerate(values, 1)]
    width = len(names or rows[0].cells)
    for row in rows:
        if len(row.cells) != width or not width:
            raise TinyArenaError(
                f"{path}, reading {row.line}: it has {len(row.cells)} values, not {width or 'one or more'}. "
                "Correct or delete that reading."
            )
    return Table(path, ",", Row(0, list(map(_cell, names))) if names else None, rows, notes, "reading")


def _parse(text: str) -> Any:
    """One value, or one on each line."""
    decoder = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, object_pairs_hook=_without_repeats)
    values, at = [], 0
    while at < len(text):
        if text[at].isspace():
            at += 1
        else:
            value, at = decoder.raw_decode(text, at)
            values.append(value)
    return values[0] if len(values) == 1 else values


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) < len(pairs):
        raise ValueError(f"it has '{Counter(key for key, _ in pairs).most_common(1)[0][0]}' twice")
    return found


def _names_and_values(found: Any) -> tuple[list[Any], list[Any]]:
    if not isinstance(found, dict):
        return [], found if isinstance(found, list) else []
    if isinstance(found.get("payload"), dict):
        found = found["payload"]
    for key in _KEYS:
        if isinstance(found.get(key), list):
            sensors = found.get("sensors", found.get("columns"))
            names = [x.get("name") if isinstance(x, dict) else x for x in sensors] if isinstance(sensors, list) else []
            return names, found[key]
    columns = {name: each for name, each in found.items() if isinstance(each, list)}
    if len(set(map(len, columns.values()))) != 1:
        return [], []
    return list(columns), [list(row) for row in zip(*columns.values(), strict=True)]


def _cell(value: Any) -> str:
    if isinstance(value, str):
        return tidy(value)
    if isinstance(value, list | dict):
        return "[...]"
    return "" if value is None else str(value).lower()
