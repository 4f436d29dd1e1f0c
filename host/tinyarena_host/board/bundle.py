"""All the files that a board needs, for users who copy them with their own tools."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ..arena import package
from ..compiler.build import Build
from ..compiler.export import arena_of
from ..compiler.footprint import package_modules
from ..files import PathLike, check_spares, write_file
from ..graph.errors import TinyArenaError


def write_bundle(build: Build, archs: Sequence[str], folder: PathLike) -> list[Path]:
    """NAME.arena and lib/tinyarena/. With no `archs`, the bundle is for the python engine."""
    modules = package.compile_modules(package_modules(build, native=bool(archs)))
    files = {Path(folder, "lib", "tinyarena", path): data for path, data in modules.items()}
    files[Path(folder, f"{build.name}.arena")] = arena_of(build, archs)
    for file in files:
        check_spares(file)
    try:
        for parent in {file.parent for file in files}:
            parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise TinyArenaError(f"cannot make the folder {folder}: {error.strerror}. Name a writable place.") from None
    for file, data in files.items():
        write_file(file, data)
    return list(files)
