"""Draws tables on standard output."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from typing import Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from .common import printable

_LONGEST_CELL = 48


def show_table(headings: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Numbers stand to the right. Text is shortened, except in the last column."""
    table = Table(box=None, pad_edge=False, header_style="bold")
    for column, heading in enumerate(headings):
        is_numeric = any(isinstance(row[column], int | float) for row in rows)
        table.add_column(_cell(heading, shorten=False), justify="right" if is_numeric else "left", no_wrap=True)
    for row in rows:
        table.add_row(*map(_cell, row[:-1]), _cell(row[-1], shorten=False))
    # To fit a narrow terminal or a pipe's 80 columns, rich would cut digits off.
    console = Console(width=sys.maxsize, height=1, force_jupyter=False)
    with console.capture() as drawn:
        console.print(table)
    for line in drawn.get().splitlines():
        print(line.rstrip())


def _cell(value: Any, shorten: bool = True) -> Text:
    """In a `Text`, rich looks for no markup and no emoji codes."""
    if isinstance(value, int | float):
        return Text(f"{value:,}" if isinstance(value, int) else f"{value:,.2f}")
    text = "" if value is None else " ".join(printable(str(value)).splitlines())
    return Text(text if len(text) <= _LONGEST_CELL or not shorten else text[: _LONGEST_CELL - 3] + "...")
