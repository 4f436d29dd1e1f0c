"""Reads the names of a model's classes, and recognises them in data."""

from __future__ import annotations

import re
import unicodedata
from pathlib import Path

from ...files import PathLike
from ...formats.class_names import NoNames, class_names
from ...formats.labels import C_SUFFIXES, labels_in_source
from ...graph.errors import TinyArenaError
from ...graph.limits import MOST_LABEL_BYTES
from .text import read_text


def read_labels(path: PathLike, notes: list[str] | None = None) -> list[str]:
    """In the order of the model's scores."""
    notes = [] if notes is None else notes
    text, suffix = read_text(Path(path), "labels", notes, MOST_LABEL_BYTES), Path(path).suffix.lower()
    remarks: list[str] = []
    try:
        labels = labels_in_source(text) if suffix in C_SUFFIXES else class_names(text, remarks, suffix)
        if not labels:
            raise NoNames("it has no array of labels")
    except NoNames as error:
        raise TinyArenaError(
            f"cannot take labels from {path}: {error}. Correct it, or write one label a line."
        ) from None
    notes += [f"{path} {remark}" for remark in remarks]
    return labels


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
