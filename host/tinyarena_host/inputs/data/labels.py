"""Reads the names of a model's classes, and recognises them in data."""

from __future__ import annotations

import re
import unicodedata

from ...files import PathLike
from ...graph.errors import TinyArenaError
from .text import read_text


def read_labels(path: PathLike, notes: list[str] | None = None) -> list[str]:
    """One label a line, in the order of the model's scores. Empty lines name nothing."""
    text = read_text(path, "labels", [] if notes is None else notes)
    labels = [line.strip() for line in text.split("\n") if line.strip()]
    if not labels:
        raise TinyArenaError(f"the labels file {path} has only empty lines. Write one label a line.")
    return _without_numbering(labels)


def _without_numbering(labels: list[str]) -> list[str]:
    """Teachable Machine and Coral write "0 cat", "1 dog". In "0 dB", "1 dB" the numbers are the names."""
    numbered = [re.fullmatch(rf"{index}[:,]?\s+(.+)", label) for index, label in enumerate(labels)]
    names = [match[1] for match in numbered if match]
    return names if len(set(names)) == len(labels) > 1 else labels


def plain(name: str) -> str:
    """A name without the differences that people do not mean: case, encoding, and the marks between words."""
    return " ".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", name).casefold()))


def find_label(label: str, names: list[str]) -> str | None:
    """The name that the label spells, exactly or, if that leaves no doubt, loosely."""
    if label in names:
        return label
    similar = {name for name in names if plain(name) == plain(label)}
    has_letters = any(character.isalpha() for character in label)  # -1 is not 1
    return similar.pop() if len(similar) == 1 and has_letters else None
