"""What data holds, for a job that has no model to say what it should hold."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from ...files import PathLike
from ...graph import Array
from ...graph.errors import TinyArenaError
from ..sensors.options import SensorOptions
from .columns import choose_columns
from .loading import _KINDS, _kind, _walk
from .table import read_table


@dataclass(frozen=True)
class Survey:
    kind: str  # "table", "image", "sound", or one that holds a model's own inputs
    channels: int = 0  # of a table's readings
    lengths: list[int] = field(default_factory=list)  # of each sound, in samples
    longest: Array | None = None  # of the sounds


def survey(path: PathLike, options: SensorOptions) -> Survey:
    place = Path(path)
    files = [file for file in _walk(place) if file.suffix.lower() in _KINDS] if place.is_dir() else [place]
    files = [file for file in files if file.parent != place] or files
    if not files:
        raise TinyArenaError(f"the folder {path} has no data files. Put them in one sub-folder for each label.")
    kind = _kind(files[0])
    if kind == "table":
        columns = choose_columns(read_table(files[0], wants_one_column=False), options.columns, set(), 2)
        return Survey(kind, len(columns.values))
    if kind != "sound":
        return Survey(kind)
    from .sounds import read_sound

    lengths = {file: len(read_sound(file, options.rate)) for file in files if _kind(file) == kind}
    longest = read_sound(max(lengths, key=lengths.__getitem__), options.rate)
    return Survey(kind, lengths=list(lengths.values()), longest=longest)
