"""Matches a table's columns by name to those of other files."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace

from ...graph.errors import TinyArenaError
from .columns import Columns, axes_of, bare_name, list_columns, list_names
from .table import Table

Names = tuple[str, ...]

_ATTACHMENT = "columns"


def column_attachments(names: Names | None) -> dict[str, bytes]:
    """The arena keeps the columns of its calibration data."""
    return {_ATTACHMENT: json.dumps(names).encode()} if names else {}


def kept_columns(attachments: Mapping[str, bytes]) -> Names | None:
    try:
        return tuple(map(str, json.loads(attachments.get(_ATTACHMENT, b"[]")))) or None
    except (ValueError, TypeError, RecursionError):
        raise TinyArenaError("the arena's list of columns is damaged. Build it again from the source model.") from None


def names_of(table: Table, columns: list[int]) -> Names | None:
    """None unless they tell the columns apart."""
    names = tuple(map(table.name, columns))
    keys = set(spelt(names))
    return names if len(keys) == len(names) and "" not in keys and not all(map(str.isdecimal, keys)) else None


def spelt(names: Names) -> Names:
    """Without case, and without what stands in brackets unless only that tells them apart."""
    bare = tuple(map(bare_name, names))
    return bare if len(set(bare)) == len(bare) else tuple("".join(name.casefold().split()) for name in names)


def usual_order(orders: Iterable[Names]) -> Names | None:
    """One that has x, y and z in that order, or else the commonest, or else the first."""
    orders = list(orders)
    counts = Counter(map(spelt, orders))
    groups = Counter(frozenset(spelt(names)) for names in orders)

    def merit(names: Names) -> tuple[int, bool, int]:
        return groups[frozenset(spelt(names))], axes_of(names).startswith("xyz"), counts[spelt(names)]

    return max(dict.fromkeys(orders), key=merit, default=None)


def in_order(table: Table, columns: Columns, order: Names, whose: str) -> Columns:
    """`whose` names the data that has this order. A column of another name can be matched only by its place."""
    own, wanted = names_of(table, columns.values), spelt(order)
    if own is None or spelt(own) == wanted:
        return columns
    places = dict(zip(spelt(own), columns.values, strict=True))
    found = list_columns(table, columns.values)
    if places.keys() >= set(wanted):
        table.notes.append(
            f"{table.path} has the columns {found}, which were read as {list_names(order)}, as in {whose}."
        )
        return replace(columns, values=[places[name] for name in wanted])
    if len(own) != len(order):
        return columns
    axes, own_axes = axes_of(order), axes_of(own)
    is_moved = any(name in wanted and name != other for name, other in zip(spelt(own), wanted, strict=True))
    if is_moved or (axes and axes != own_axes and sorted(axes) == sorted(own_axes)):
        raise TinyArenaError(
            f"{table.path} has the columns {found}, which do not match {list_names(order)} in {whose}. "
            "Give them the same names, or choose them with --columns."
        )
    table.notes.append(f"{table.path} has the columns {found}, which were taken for {list_names(order)} in {whose}.")
    return columns
