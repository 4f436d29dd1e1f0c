"""Chooses the reader for a text file of readings."""

from __future__ import annotations

import re

from .delimited import read_delimited, unwrap
from .json_tables import read_json_table
from .named_rows import has_named_rows, read_named_rows
from .sources import Source
from .table import Table
from .text import MOST_JSON_BYTES, read_text

_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_JSON_START = re.compile(r'\s*(\{\s*"(protected|payload)"|\[\s*[\[{])')


def read_table(path: Source, wants_one_column: bool) -> Table:
    notes: list[str] = []
    is_json = path.suffix.lower() in _JSON_SUFFIXES
    text = read_text(path, "JSON" if is_json else "data", notes, MOST_JSON_BYTES if is_json else None)
    if is_json or (_JSON_START.match(text) and len(text) <= MOST_JSON_BYTES):
        return read_json_table(path, text, notes)
    lines = list(map(unwrap, text.split("\n")))
    if has_named_rows(lines):
        return read_named_rows(path, lines, notes)
    return read_delimited(path, lines, wants_one_column, notes)
