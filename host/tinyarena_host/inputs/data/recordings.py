"""Turns a table into samples: each row is a whole sample, or one reading of a recording."""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import groupby, pairwise

import numpy as np

from ...graph import Array, Tensor
from ...graph.errors import TinyArenaError
from ..sensors.elements import CARRIERS
from ..sensors.options import SensorOptions
from ..sensors.readings import ReadingLayout, convert_readings, normalisation, reading_layout
from .arrays import describe, quantise_checked, range_notes, saturation_notes
from .column_order import Names, in_order, names_of
from .columns import Columns, choose_columns, list_columns, note_odd_axes, note_unnamed_labels
from .labels import find_label
from .manifests import MANIFEST, Stretch
from .samples import Label, Recording, Samples
from .sources import NoSamples, Source
from .table import Table
from .tables import read_table


@dataclass(frozen=True)
class Request:
    tensor: Tensor
    options: SensorOptions
    names: list[str]  # the model's labels
    classes: int
    by_label: bool  # each run of one label is a recording of its own, so that no window has two
    order: Names | None  # of the columns
    whose: str  # order that is


def read_recording(path: Source, request: Request, stretches: tuple[Stretch, ...]) -> Samples:
    tensor, options = request.tensor, request.options
    layout = reading_layout(tensor, options)
    last = (1, *tensor.shape)[-1]
    widths = {layout.width, tensor.size, last}
    table = read_table(path, wants_one_column=layout.width == 1 and 2 not in widths)
    columns, names = _columns(table, request, widths)
    if len(columns.values) not in widths:
        raise _wrong_width(table, columns, tensor, layout)
    values = table.checked_numbers(columns.values)
    labels = _stretch_labels(table, stretches) if stretches else None
    if request.by_label and columns.label is not None and not stretches:
        note_unnamed_labels(table, columns.label)
        labels = _labels(table, columns.label, request.names)
    if len(columns.values) == tensor.size:
        readings = _convert(_as_readings(values, layout), tensor, layout, options, table)
        inputs = _as_samples(readings.reshape(len(values), layout.length, layout.width), tensor, layout)
        hop = options.hop if layout.length == 1 else None
        takes = _takes(table, options)
        kept = [row for take in takes for row in take[::hop]]
        recordings = [Recording(str(path), len(take[::hop])) for take in takes]
        return Samples([inputs[kept]], recordings, labels and [labels[x] for x in kept], table.notes, columns=names)
    if len(columns.values) != layout.width:
        layout = ReadingLayout(tensor.size // last, last)
    readings = _convert(values, tensor, layout, options, table)
    return replace(_windows(readings, labels, tensor, layout, options, table), columns=names)


def _columns(table: Table, request: Request, widths: set[int]) -> tuple[Columns, Names | None]:
    """And their names, unless --columns has given those."""
    wanted = request.options.columns
    columns = choose_columns(table, wanted, widths, request.classes)
    if wanted and not all(map(str.isdecimal, wanted)):
        return columns, None
    if request.order:
        columns = in_order(table, columns, request.order, request.whose)
    elif not wanted:
        note_odd_axes(table, columns.values)
    return columns, names_of(table, columns.values)


def _takes(table: Table, options: SensorOptions) -> list[range]:
    starts = table.take_starts() if options.takes else []
    return [range(*ends) for ends in pairwise([0, *starts, len(table.rows)])]


def _as_readings(samples: Array, layout: ReadingLayout) -> Array:
    if layout.channels_first:
        samples = samples.reshape(-1, layout.width, layout.length).transpose(0, 2, 1)
    return samples.reshape(-1, layout.width)


def _as_samples(windows: Array, tensor: Tensor, layout: ReadingLayout) -> Array:
    return (windows.transpose(0, 2, 1) if layout.channels_first else windows).reshape(-1, *tensor.shape)


def _convert(readings: Array, tensor: Tensor, layout: ReadingLayout, options: SensorOptions, table: Table) -> Array:
    if options.pixel_range and not (options.mean or options.std):
        table.notes.extend(range_notes(readings, options, str(table.path)))
    mean, std = normalisation(layout, options)
    normal = (readings - mean) / std
    if tensor.dtype.name not in CARRIERS:  # such as token numbers, which no sensor gives
        return quantise_checked(normal, tensor, str(table.path), table.notes)
    table.notes.extend(saturation_notes(normal, tensor, str(table.path)))
    return convert_readings(readings, tensor, layout, options)


def _windows(
    readings: Array,
    labels: list[Label] | None,
    tensor: Tensor,
    layout: ReadingLayout,
    options: SensorOptions,
    table: Table,
) -> Samples:
    if not options.takes and (gaps := table.take_starts()):
        table.notes.append(
            f"{table.path} has a gap before line {table.rows[gaps[0]].line}, and was read as one recording. "
            "If gaps separate takes, add --takes, so that no window crosses one."
        )
    runs = [
        list(run) for take in _takes(table, options) for _, run in groupby(take, labels.__getitem__ if labels else type)
    ]
    starts: list[int] = []
    recordings = []
    for run in runs:
        if found := run[: max(len(run) - layout.length + 1, 0) : options.hop or layout.length]:
            starts.extend(found)
            recordings.append(Recording(str(table.path), len(found)))
    what = "take" if options.takes else "labelled stretch"
    if not starts:
        raise NoSamples(
            f"{table.path} has only {max(map(len, runs))} readings{f' in its longest {what}' * (len(runs) > 1)}, but "
            f"{describe(tensor)} takes {layout.length}",
            "Give a longer recording.",
        )
    if short := [run for run in runs if len(run) < layout.length]:
        more = f", as were {len(short) - 1} more" * (len(short) > 1)
        table.notes.append(
            f"{table.where(table.rows[short[0][0]])}: this {what} is shorter than a window, and was left out{more}."
        )
    windows = readings[np.add.outer(starts, np.arange(layout.length))]
    return Samples(
        [_as_samples(windows, tensor, layout)], recordings, labels and [labels[at] for at in starts], table.notes
    )


def _labels(table: Table, column: int, names: list[str]) -> list[Label]:
    for row in table.rows:
        if not row.cell(column):
            raise TinyArenaError(f"{table.where(row)}: the label is missing. Fill it in, or delete that {table.unit}.")
    spelt = {text: find_label(text, names) or text for text in set(table.texts(column))}
    return [spelt[text] for text in table.texts(column)]


def _stretch_labels(table: Table, stretches: tuple[Stretch, ...]) -> list[Label]:
    labels: list[Label] = []
    for label, first, last in sorted(stretches, key=lambda stretch: stretch.first):
        if first != len(labels) or not first <= last < len(table.rows):
            break
        labels += [label] * (last + 1 - first)
    if len(labels) != len(table.rows):
        raise TinyArenaError(
            f"the labels in {MANIFEST} do not cover the {len(table.rows)} readings of {table.path} once each. "
            "Export the data again."
        )
    return labels


def _wrong_width(table: Table, columns: Columns, tensor: Tensor, layout: ReadingLayout) -> TinyArenaError:
    found = len(columns.values)
    wanted = f"{tensor.size} for a whole sample"
    if layout.width != tensor.size:
        wanted = f"{layout.width} for one reading, or {wanted}"
    remedy = "Choose the model's columns with --columns."
    if found < layout.width:
        for column in range(table.width):
            if column not in table.numeric_columns and not np.isnan(table.numbers(column)).all():
                table.checked_numbers([column])
        remedy = "Check the file; if these are the sensor's channels, name them with --columns."
    listed = list_columns(table, columns.values)
    cause = f"{table.path} has {found} columns of values ({listed}), but {describe(tensor)} takes {wanted}"
    is_stub = len(table.rows) == 1 < layout.length and found <= layout.width + 1  # too little to know its columns by
    return NoSamples(cause, remedy) if is_stub or not found else TinyArenaError(f"{cause}. {remedy}")
