"""What data holds, for a job that has no model to say what it should hold."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from ...files import PathLike
from ...graph import Array, Shape
from ..sensors.options import SensorOptions
from .arrays import sample_shape
from .columns import choose_columns
from .kinds import kind_of
from .layouts import find_files
from .parts import TRAINING
from .sources import NoSamples, Source
from .tables import read_table

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Survey:
    kind: str  # "table", "image", "sound", or one that holds a model's own inputs
    channels: int = 0  # of a table's readings
    lengths: list[int] = field(default_factory=list)  # of each sound, in samples
    longest: Array | None = None  # of the sounds
    shape: Shape | None = None  # of one sample in an array


def survey(path: PathLike, options: SensorOptions, names: list[str]) -> Survey:
    files = [file.source for file in find_files(Path(path), names, True, TRAINING, [])]
    kind = kind_of(files[0])
    files = [file for file in files if kind_of(file) == kind] if kind == "sound" else files
    if kind == "table":
        for table in _each(lambda file: read_table(file, wants_one_column=False), files):
            if len(table.rows) >= (options.window or 1):
                break
        return Survey(kind, len(choose_columns(table, options.columns, set(), 2).values))
    if kind == "numpy":
        return Survey(kind, shape=next(_each(sample_shape, files)))
    if kind != "sound":
        return Survey(kind)
    from .sounds import read_sound

    lengths = dict(_each(lambda file: (file, len(read_sound(file, options.rate))), files))
    longest = read_sound(max(lengths, key=lengths.__getitem__), options.rate)
    return Survey(kind, lengths=list(lengths.values()), longest=longest)


def _each(read: Callable[[Source], _Result], files: list[Source]) -> Iterator[_Result]:
    """Without the files that are empty, unless all are."""
    errors = []
    for file in files:
        try:
            yield read(file)
        except NoSamples as error:
            errors.append(error)
    if len(errors) == len(files):
        raise errors[0]
