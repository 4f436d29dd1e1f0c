"""What the sub-commands share."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable

HOME_NAMES = {"ram": "in RAM", "romfs": "in ROMFS", "file": "streamed"}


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
