"""Turns a CSV file into samples: each row is a whole sample, or one reading of a recording."""

from __future__ import annotations

from itertools import groupby
from pathlib import Path

import numpy as np

from ...graph import Array, Tensor
from ...graph.errors import TinyArenaError
from ..sensors.elements import CARRIERS
from ..sensors.options import SensorOptions
from ..sensors.readings import ReadingLayout, convert_readings, normalisation, reading_layout
from .arrays import describe, quantise_checked, saturation_notes
from .columns import Columns, choose_columns, list_columns
from .labels import find_label
from .samples import Label, Recording, Samples
from .table import Table, read_table


def read_csv(
    path: Path, tensor: Tensor, options: SensorOptions, names: list[str], classes: int, by_label: bool
) -> Samples:
    """With `by_label`, each run of one label is a recording of its own, so that no window has two."""
    layout = reading_layout(tensor, options)
    last = (1, *tensor.shape)[-1]
    widths = {layout.width, tensor.size, last}
    table = read_table(path, wants_one_column=layout.width == 1 and 2 not in widths)
    columns = choose_columns(table, options.columns, widths, classes)
    if len(columns.values) not in widths:
        raise _wrong_width(table, columns, tensor, layout)
    values = table.checked_numbers(columns.values)
    labels = _labels(table, columns.label, names) if by_label and columns.label is not None else None
    if len(columns.values) == tensor.size:
        readings = _convert(_as_readings(values, layout), tensor, layout, options, table)
        inputs = _as_samples(readings.reshape(len(values), layout.length, layout.width), tensor, layout)
        hop = options.hop if layout.length == 1 else None
        inputs, labels = inputs[::hop], labels and labels[::hop]
        return Samples([inputs], [Recording(str(path), len(inputs))], labels, table.notes)
    if len(columns.values) != layout.width:
        layout = ReadingLayout(tensor.size // last, last)
    readings = _convert(values, tensor, layout, options, table)
    return _windows(readings, labels, tensor, layout, options.hop or layout.length, table)


def _as_readings(samples: Array, layout: ReadingLayout) -> Array:
    if layout.channels_first:
        samples = samples.reshape(-1, layout.width, layout.length).transpose(0, 2, 1)
    return samples.reshape(-1, layout.width)


def _as_samples(windows: Array, tensor: Tensor, layout: ReadingLayout) -> Array:
    return (windows.transpose(0, 2, 1) if layout.channels_first else windows).reshape(-1, *tensor.shape)


def _convert(readings: Array, tensor: Tensor, layout: ReadingLayout, options: SensorOptions, table: Table) -> Array:
    mean, std = normalisation(layout, options)
    normal = (readings - mean) / std
    if tensor.dtype.name not in CARRIERS:  # such as token numbers, which no sensor gives
        return quantise_checked(normal, tensor, str(table.path), table.notes)
    table.notes.extend(saturation_notes(normal, tensor, str(table.path)))
    return convert_readings(readings, tensor, layout, options)


def _windows(
    readings: Array, labels: list[Label] | None, tensor: Tensor, layout: ReadingLayout, hop: int, table: Table
) -> Samples:
    runs = [(label, len(list(run))) for label, run in groupby(labels or [""] * len(readings))]
    starts: list[int] = []
    recordings = []
    window_labels: list[Label] = []
    first = 0
    for label, length in runs:
        if found := range(first, first + length - layout.length + 1, hop):
            starts.extend(found)
            recordings.append(Recording(str(table.path), len(found)))
            window_labels.extend([label] * len(found))
        first += length
    if not starts:
        longest = max(length for _, length in runs)
        raise TinyArenaError(
            f"{table.path} has only {longest} readings{' in a row with one label' if labels else ''}, but "
            f"{describe(tensor)} takes {layout.length}. Give a longer recording."
        )
    if short := len(runs) - len(recordings):
        table.notes.append(f"{table.path}: {short} labelled stretches are shorter than a window, and were left out.")
    windows = readings[np.add.outer(starts, np.arange(layout.length))]
    return Samples([_as_samples(windows, tensor, layout)], recordings, window_labels if labels else None, table.notes)


def _labels(table: Table, column: int, names: list[str]) -> list[Label]:
    for row in table.rows:
        if not row.cell(column):
            raise TinyArenaError(
                f"{table.path}, line {row.line}: the label is missing. Fill it in, or delete that line."
            )
    spelt = {text: find_label(text, names) or text for text in set(table.texts(column))}
    return [spelt[text] for text in table.texts(column)]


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
    return TinyArenaError(
        f"{table.path} has {found} columns of values ({list_columns(table, columns.values)}), but "
        f"{describe(tensor)} takes {wanted}. {remedy}"
    )
