"""Reads the names of a model's classes."""

from __future__ import annotations

from ..errors import TinyArenaError
from ..files import PathLike
from .text import read_text


def read_labels(path: PathLike) -> list[str]:
    """One label a line, in the order of the model's scores. Empty lines name nothing."""
    labels = [line.strip() for line in read_text(path, "labels").split("\n") if line.strip()]
    if not labels:
        raise TinyArenaError(f"the labels file {path} has only empty lines. Write one label a line.")
    return labels
