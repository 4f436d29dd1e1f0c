"""`record`: labelled readings, sound or frames from a board."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..board.ports import PortOptions
from ..board.sensing import Level, Sampling, Sensor, read_script
from ..board.session import connect
from ..files import PathLike
from ..graph.errors import TinyArenaError
from ..inputs.data.takes import label_folder, save_take


@dataclass(frozen=True)
class RecordResult:
    files: list[Path]
    kind: str  # "readings", "sound" or "frames"
    samples: int
    rate: float | None  # the true one, by the board's clock
    lost: int
    notes: list[str]


def record(
    sensor: PathLike,
    label: str,
    output: PathLike = "data",
    *,
    rate: float | None = None,
    seconds: float | None = None,
    count: int | None = None,
    port: str | None = None,
    progress: Level | None = None,
    **port_keywords: Any,
) -> RecordResult:
    """Save one take of what the script `sensor` reads, in the folder `output`/`label`."""
    how, script, folder = Sampling(rate, seconds, count), read_script(sensor), label_folder(output, label)
    port_options = PortOptions.take(port_keywords)
    if port_keywords:
        raise TypeError(f"unexpected keyword argument '{min(port_keywords)}'")
    nearest = next(place for place in (folder.absolute(), *folder.absolute().parents) if place.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise TinyArenaError(f"cannot save in {folder}, since {nearest} is no writable folder. Name another with -o.")
    with connect(port, port_options) as session:
        take = Sensor(session.link, script, str(sensor), label).capture(how, progress or (lambda *_: None))
        if not len(take.values):
            raise TinyArenaError("no samples came from the sensor, so nothing was saved. Record for longer.")
        files = save_take(take, folder)
        session.restart()  # so that no timer or driver of the script goes on
    return RecordResult(files, take.form.kind, len(take.values), take.rate, take.lost, take.notes())
