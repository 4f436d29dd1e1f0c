"""Runs recordings through a model, in the simulator or on a board."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import fields
from typing import Any

import numpy as np

from ..board import open_model
from ..board.ports import PortOptions, find_port
from ..compiler.build import Build
from ..compiler.simulator import run_samples, simulate
from ..files import PathLike
from ..graph import Array
from ..inputs.data import Samples
from ..project.options import BuildOptions
from ..project.pipeline import prepare

Progress = Callable[[int, int], None]  # told how many samples are done, and of how many

# By port: how to open a build with an engine on a board to which this process is connected already, as pytest is.
held_boards: dict[str, Callable[[Build, str], AbstractContextManager[Any]]] = {}

_UPDATES = 100


def prepare_run(model: PathLike, options: dict[str, Any]) -> tuple[Build, dict[str, Any]]:
    """The build, and those of the keywords that concern the serial port."""
    port_options = {field.name: options[field.name] for field in fields(PortOptions) if field.name in options}
    build_options = BuildOptions(**{name: options[name] for name in options.keys() - port_options.keys()})
    return prepare(model, build_options), port_options


def run_recordings(
    build: Build,
    samples: Samples,
    *,
    engine: str,
    port: str | None,
    port_options: dict[str, Any],
    reset: bool = False,
    progress: Progress | None = None,
) -> list[Array]:
    """The outputs, with a leading sample axis. State starts afresh for each recording, or each sample with `reset`."""
    total = len(samples)
    spans = [slice(at, at + 1) for at in range(total)] if reset else [span for _, span in samples.spans()]
    batch = 1 if port else total // _UPDATES + 1
    parts = []
    with _open(build, engine, port, port_options) as model:
        for span in spans:
            if span.start and build.has_state:
                model.reset()
            for first in range(span.start, span.stop, batch):
                last = min(first + batch, span.stop)
                parts.append(run_samples(model, [values[first:last] for values in samples.inputs], first))
                if progress:
                    progress(last, total)
    return [np.concatenate(arrays) for arrays in zip(*parts, strict=True)]


def _open(build: Build, engine: str, port: str | None, port_options: dict[str, Any]) -> AbstractContextManager[Any]:
    if port is None:
        return simulate(build, engine)
    if held_boards and (open_there := held_boards.get(find_port(port))):
        return open_there(build, engine)
    return open_model(build, port, engine=engine, **port_options)
