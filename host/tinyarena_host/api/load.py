"""`load`: a model in the simulator."""

from __future__ import annotations

import warnings
from typing import Any

from tinyarena.model import Model

from ..compiler.simulator import simulate
from ..files import PathLike
from ..project.options import BuildOptions
from ..project.pipeline import prepare


def load(model: PathLike, engine: str = "auto", **options: Any) -> Model:
    """The device's own `Model`, with machine code for this computer unless `engine` is "python"."""
    build = prepare(model, BuildOptions(**options))
    for note in build.notes:
        warnings.warn(note, stacklevel=2)
    return simulate(build, engine)
