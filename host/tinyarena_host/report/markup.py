"""Builds HTML in which all text is escaped unless it was made here."""

from __future__ import annotations

import re
from collections.abc import Iterable
from html import escape

_UNPRINTABLE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")  # with those that reverse text


class Markup(str):
    """Finished HTML."""


def tag(name: str, *children: str | Iterable[str], **attributes: object) -> Markup:
    """An element. In an attribute's name, `_` stands for `-`, or is dropped at the end, as in `class_`."""
    opening = "".join(f' {key.rstrip("_").replace("_", "-")}="{_text(value)}"' for key, value in attributes.items())
    parts = (part for child in children for part in ([child] if isinstance(child, str) else child))
    content = "".join(part if isinstance(part, Markup) else _text(part) for part in parts)
    return Markup(f"<{name}{opening}>{content}</{name}>")


def _text(value: object) -> str:
    return escape(_UNPRINTABLE.sub("\ufffd", f"{value:.6g}" if isinstance(value, float) else str(value)))


def size_text(size: int) -> str:
    for unit, name in ((1 << 20, "MiB"), (1 << 10, "KiB")):
        if size >= unit:
            return f"{size / unit:,.1f}".removesuffix(".0") + f" {name}"
    return f"{size} B"
