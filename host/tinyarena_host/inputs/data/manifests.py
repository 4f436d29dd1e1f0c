"""Reads info.labels, in which Edge Impulse gives each file's labels and its part."""

from __future__ import annotations

import json
from dataclasses import dataclass
from typing import Any, NamedTuple

from ...graph.errors import TinyArenaError
from .listing import Place
from .parts import PARTS
from .sources import Source
from .text import MOST_JSON_BYTES, read_text

MANIFEST = "info.labels"


class Stretch(NamedTuple):
    label: str
    first: int  # reading, from 0
    last: int


@dataclass(frozen=True)
class Listed:
    part: str | None
    label: str | None
    stretches: tuple[Stretch, ...]  # of a recording with several labels


def read_manifests(files: dict[Place, Source], notes: list[str]) -> dict[Place, Listed]:
    """Their paths are only looked up among `files`, so they lead nowhere else."""
    found = {}
    for place, source in files.items():
        if place[-1] == MANIFEST:
            try:
                for entry in json.loads(read_text(source, "labels", notes, MOST_JSON_BYTES))["files"]:
                    path = [name for name in entry["path"].replace("\\", "/").split("/") if name != "."]
                    targets = ((*place[:-1], *names) for names in (path, path[-1:]))
                    if target := next((target for target in targets if target in files), None):
                        found[target] = _listed(entry)
            except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
                raise TinyArenaError(
                    f"{source} is damaged, or is not Edge Impulse's list of files. Export it again, or delete it."
                ) from None
    return found


def _listed(entry: Any) -> Listed:
    label = entry.get("label") or {}
    several = label["labels"] if label.get("type") == "multi-label" else []
    return Listed(
        PARTS.get(entry.get("category")),
        str(label["label"]) if label.get("type") == "label" else None,
        tuple(Stretch(str(each["label"]), int(each["startIndex"]), int(each["endIndex"])) for each in several),
    )
