"""Chooses the reader for a file or folder."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from ..files import PathLike
from .arrays import read_npz
from .samples import Samples

if TYPE_CHECKING:
    from ..pipeline import Build


def load_samples(path: PathLike, build: Build) -> Samples:
    return read_npz(Path(path), build.graph.inputs)
