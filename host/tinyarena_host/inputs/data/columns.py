"""Tells a table's values from its timestamps and labels. What it infers from the values alone, it says in a note."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ...graph.errors import TinyArenaError
from .labels import plain
from .table import Table

_LABEL_NAME = re.compile(r"(class |true )?labels?|class( name| id)?|target|category|gesture|activity")
_TIME_NAME = re.compile(r"(.* )?(time ?stamps?|time|date|date ?time|millis|micros|ticks|elapsed|zeit)( .*)?")
# These may also name a measurement (t for temperature), so the values must rise too.
_COUNTER_NAME = re.compile(
    r"(t|ts|s|ms|us|secs?|seconds|epoch|i|n|no|nr|id|idx|index|row|seq|sample|frame|step|)( \w+)?"
)
_CLOCK = re.compile(r"\d+:\d\d|\d+[-/.]\d+[-/.]\d+|\d.*\b\d{4}\b")
_MOST_LISTED = 12


@dataclass(frozen=True)
class Columns:
    values: list[int]
    label: int | None


def choose_columns(table: Table, wanted: Sequence[str] | None, widths: set[int], classes: int) -> Columns:
    """The columns for a model that takes rows of one of `widths`. If no choice fits, the number of values is wrong."""
    label = _label_column(table)
    if wanted and (table.header or all(name.isdecimal() for name in wanted)):
        values = [_find(table, name) for name in wanted]
        return Columns(values, None if label in values else label)
    values = [column for column in table.numeric_columns if column != label and not _is_named_time(table, column)]
    columns = Columns(values, label)
    if len(values) not in widths:
        columns = _without_unnamed_extras(table, columns, widths, classes)
    elif not table.header and len(values) > 1 and len(table.rows) >= 10 and _rises_evenly(table, values[0]):
        table.notes.append(f"{table.path}: column {values[0] + 1} rises like a timestamp, but was read as a value.")
    if wanted:
        table.notes.append(f"{table.path} has no header, so its values were taken to be {', '.join(wanted)}.")
    return columns


def list_columns(table: Table, columns: list[int]) -> str:
    more = ", ..." if len(columns) > _MOST_LISTED else ""
    return ", ".join(table.title(column) for column in columns[:_MOST_LISTED]) + more


def list_names(names: Sequence[str]) -> str:
    return ", ".join(f"'{name}'" for name in names[:_MOST_LISTED]) + ", ..." * (len(names) > _MOST_LISTED)


def bare_name(name: str) -> str:
    """Without case, marks between words and a unit in brackets."""
    return plain(re.sub(r"[(\[].*", "", name)).replace(" ", "")


def axes_of(names: Sequence[str]) -> str:
    """Such as xyz for accX, accY, accZ. Empty unless each name has an axis."""
    axes = "".join(axis for name in names for axis in re.findall(r"[xyz]\b", plain(name))[:1])
    return axes if len(axes) == len(names) else ""


def note_unnamed_labels(table: Table, column: int) -> None:
    if column not in table.numeric_columns and not _LABEL_NAME.fullmatch(plain(table.name(column))):
        table.notes.append(f"{table.path}: column {table.title(column)} was taken for the labels.")


def note_odd_axes(table: Table, columns: list[int]) -> None:
    axes = axes_of([table.name(column) for column in columns])[:3]
    if sorted(axes) == list("xyz") and axes != "xyz":
        listed = list_columns(table, columns)
        table.notes.append(f"{table.path}: the columns were read in the order {listed}. --columns gives another.")


def _find(table: Table, name: str) -> int:
    names = [table.name(column) for column in range(table.width)]
    if name.isdecimal() and name not in names:
        if not 1 <= int(name) <= table.width:
            raise TinyArenaError(f"{table.path} has no column {name}. Give --columns numbers from 1 to {table.width}.")
        return int(name) - 1
    for form in (str, plain, bare_name):
        found = [column for column, text in enumerate(names) if form(text) == form(name)]
        if len(found) > 1:
            raise TinyArenaError(f"{table.path} has {len(found)} columns named '{name}'. Give --columns as numbers.")
        if found:
            return found[0]
    listed = list_columns(table, list(range(table.width)))
    raise TinyArenaError(f"{table.path} has no column '{name}', only {listed}. Correct the header or --columns.")


def _label_column(table: Table) -> int | None:
    named = [column for column in range(table.width) if _LABEL_NAME.fullmatch(plain(table.name(column)))]
    if named:
        return min(named, key=lambda column: "label" not in plain(table.name(column)))
    numeric = set(table.numeric_columns)
    worded = [
        column
        for column in range(table.width)
        if column not in numeric
        and table.rows[0].cell(column)
        and not _CLOCK.search(table.rows[0].cell(column))
        and not _is_named_time(table, column)
    ]
    return worded[0] if len(worded) == 1 else None


def _is_named_time(table: Table, column: int) -> bool:
    name = plain(re.sub("(?<=[a-z])(?=[A-Z])", " ", table.name(column)))
    if name[-1:].isdigit():  # one of a series, such as time_0, time_1
        return name == "unnamed 0"  # pandas' row numbers
    if _TIME_NAME.fullmatch(name):
        return True
    return bool(table.header and _COUNTER_NAME.fullmatch(name)) and _rises(table, column)


def _rises(table: Table, column: int) -> bool:
    """A clock may stand still for some rows, and may start again now and then."""
    steps = np.diff(table.numbers(column))
    return len(steps) == 0 or bool((steps > 0).sum() > 8 * (steps < 0).sum() and not np.isnan(steps).any())


def _rises_evenly(table: Table, column: int) -> bool:
    steps = np.diff(table.numbers(column))
    return bool(steps.min() > 0 and steps.max() < 2 * steps.min())


def _without_unnamed_extras(table: Table, columns: Columns, widths: set[int], classes: int) -> Columns:
    """Leave out a timestamp, class numbers or both at the table's edges, if just one such choice fits the model."""
    values = columns.values
    edges = sorted({*values[:1], *values[-1:]}) if len(table.rows) > 1 else []
    times = [column for column in edges if _rises(table, column) and not _is_one_of_a_family(table, column)]
    labels = [column for column in edges if columns.label is None and _holds_classes(table, column, classes)]
    choices = [
        (time, label)
        for time in (None, *times)
        for label in (None, *labels)
        if time != label and len(set(values) - {time, label}) in widths
    ]
    if len({frozenset(choice) for choice in choices}) > 1:
        choices = [(time, label) for time, label in choices if time == values[0]]  # where timestamps usually are
    if len({frozenset(choice) for choice in choices}) != 1:
        return columns
    time, label = choices[0]
    for column, role in ((time, "a timestamp"), (label, "class numbers")):
        if column is not None:
            table.notes.append(f"{table.path}: column {table.title(column)} was taken for {role}.")
    return Columns(
        [column for column in values if column not in (time, label)], columns.label if label is None else label
    )


def _is_one_of_a_family(table: Table, column: int) -> bool:
    """Such as x, gyro_z or f12, which are measurements however they move."""
    return bool(re.search(r"[xyz\d]$", plain(table.name(column))))


def _holds_classes(table: Table, column: int, classes: int) -> bool:
    values = table.numbers(column)
    return bool(np.isin(values, np.arange(classes)).all() and values.min() < values.max())
