"""What the sub-commands share."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Any

HOME_NAMES = {"ram": "in RAM", "romfs": "in ROMFS", "file": "streamed"}
_LONGEST_CELL = 48


def show_notes(notes: Iterable[str]) -> None:
    for note in notes:
        print(f"note: {printable(note)}", file=sys.stderr)


def printable(text: str) -> str:
    """Names come from the model's file, and must not steer the terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)


def short_name(name: str) -> str:
    """A converter joins the names of all the layers that it has fused."""
    first, _, others = name.partition(";")
    return f"{first};..." if others else first


def show_table(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Numbers stand to the right. Text is shortened, except in the last column."""
    lines = [list(headings), *([*map(_cell, row[:-1]), _cell(row[-1], shorten=False)] for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(headings))]
    numeric = [any(isinstance(row[column], int | float) for row in rows) for column in range(len(headings))]
    for line in lines:
        cells = (
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(line, widths, numeric, strict=True)
        )
        print("  ".join(cells).rstrip())


def _cell(value: Any, shorten: bool = True) -> str:
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.2f}"
    text = "" if value is None else printable(str(value)).replace("\n", " ")
    return text if len(text) <= _LONGEST_CELL or not shorten else text[: _LONGEST_CELL - 3] + "..."
