"""A data set may come divided, into parts for training, validation and testing."""

from __future__ import annotations

from collections.abc import Collection

TRAINING, VALIDATION, TESTING = "training", "validation", "testing"
PARTS = {
    **dict.fromkeys(("train", "training"), TRAINING),
    **dict.fromkeys(("val", "valid", "validation"), VALIDATION),
    **dict.fromkeys(("test", "testing"), TESTING),
}


def choose_part(found: Collection[str], wanted: str, where: object, notes: list[str]) -> str:
    """`wanted` is TRAINING or TESTING, and the nearest part stands in for it."""
    order = (TRAINING, VALIDATION, TESTING)[:: 1 if wanted == TRAINING else -1]
    part = next(part for part in order if part in found)
    if len(found) > 1:
        notes.append(f"{where} is divided into parts, and only the {part} part was read.")
    elif part != wanted:
        notes.append(f"{where} has only a {part} part, which was read.")
    return part
