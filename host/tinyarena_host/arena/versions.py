"""Each version of the format, and the steps from one to the next. docs/arena-format.md says how to add one.

A released version's entries never change, so they spell out their numbers and names, and import none.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from ..graph.limits import Damaged

# The same in every version: the file's identifier, and three slots of its root table.
IDENTIFIER = b"TARN"
VERSION, CHECKSUM, FILE_SIZE = range(3)


@dataclass(frozen=True)
class Slots:
    """Where the root table has the vectors that the host reads. It works out all the others again."""

    constants: int
    native_sections: int
    attachments: int
    blobs: int


@dataclass(frozen=True)
class Stored:
    constants: bytes
    attachments: dict[str, bytes]


def upgrade(stored: Stored, version: int) -> Stored:
    for step in sorted(STEPS):
        if step >= version:
            stored = STEPS[step](stored)
    return stored


def _from_version_1(stored: Stored) -> Stored:
    """Its two stores of options become one."""
    attachments = dict(stored.attachments)
    sensor, audio = (_options(attachments.pop(name, b"{}")) for name in ("sensor options", "audio options 1"))
    if sensor.pop("version", 1) != 1:
        raise Damaged("its options are unreadable")
    options = sensor | audio
    if options.get("frontend"):  # left from calibrating on pictures of sound, and never used
        options = {name: value for name, value in options.items() if name not in ("pixel_range", "channel_order")}
    if options:
        attachments["options"] = json.dumps(options, sort_keys=True).encode()
    return replace(stored, attachments=attachments)


def _options(data: bytes) -> dict[str, Any]:
    try:
        options = json.loads(data)
    except (ValueError, RecursionError):
        options = None
    if not isinstance(options, dict):
        raise Damaged("its options are unreadable")
    return options


SLOTS = dict.fromkeys((1, 2), Slots(constants=12, native_sections=13, attachments=14, blobs=15))
# The step from each version to the next. A version needs none if its attachments mean the same in the next.
STEPS: dict[int, Callable[[Stored], Stored]] = {1: _from_version_1}
