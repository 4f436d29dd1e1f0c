"""Keeps the user's options in the arena, so that building it again, or reading data for it, needs none repeated."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from ...graph.errors import TinyArenaError
from .options import SensorOptions

if TYPE_CHECKING:
    from ...project.pipeline import Build

_ATTACHMENT = "sensor options"
_VERSION = 1
# The rest are in the record of audio_options.py.
_KEPT = ("mean", "std", "hop", "columns", "pixel_range", "channel_order")


def stored_options(build: Build) -> SensorOptions:
    data = build.attachments.get(_ATTACHMENT)
    if data is None:
        return SensorOptions()
    try:
        record = json.loads(data)
        if record.pop("version") == _VERSION and set(record) <= set(_KEPT):
            return SensorOptions(**record)
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError):
        pass
    raise TinyArenaError(
        "the arena's sensor options are damaged, or come from a newer tinyarena. "
        "Upgrade tinyarena, or build again from the source model."
    )


def store_options(build: Build, options: SensorOptions) -> SensorOptions:
    """Add what `options` says to what the build holds, and return the result."""
    merged = replace(stored_options(build), **_given(options))
    if record := _given(merged):
        build.attachments[_ATTACHMENT] = json.dumps({"version": _VERSION, **record}).encode()
    return merged


def _given(options: SensorOptions) -> dict[str, Any]:
    return {name: getattr(options, name) for name in _KEPT if getattr(options, name) is not None}
