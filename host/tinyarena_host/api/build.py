"""`build`: a model becomes an arena file."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..arena import is_arena
from ..board import write_bundle
from ..compiler.export import arena_of
from ..compiler.footprint import check_archs, tensor_ram_bytes
from ..files import PathLike, allow_replacing, check_writable, sparing_sources, write_file
from ..formats.tflite.writer import export_notes, write_tflite
from ..graph.errors import TinyArenaError
from ..inputs.data.pixel_notes import camera_notes
from ..inputs.sensors.options import stored_options
from ..project.options import BuildOptions
from ..project.pipeline import prepare_bytes, read_model_file
from ..project.timing import speed_notes


@dataclass(frozen=True)
class BuildResult:
    path: Path  # the arena, or the bundle's folder if no arena was asked for
    arena_bytes: int
    tensor_ram_bytes: int
    notes: list[str]


@sparing_sources()
def build(
    model: PathLike,
    output: PathLike | None = None,
    *,
    arch: str | Sequence[str] = (),
    bundle: PathLike | None = None,
    save_tflite: PathLike | None = None,
    **options: Any,
) -> BuildResult:
    """Write the arena to `output`: by default the model's name with `.arena`, in the current folder."""
    archs = check_archs([arch] if isinstance(arch, str) else arch)
    source = read_model_file(model)
    built = prepare_bytes(source, str(model), BuildOptions(**options), archs)
    arena = arena_of(built, archs)

    files: dict[Path, bytes] = {}
    if output is not None or bundle is None:
        files[Path(f"{built.name}.arena" if output is None else output)] = arena
    path = next(iter(files), Path(bundle or ""))
    if save_tflite is not None:
        if any(Path(save_tflite).resolve() == other.resolve() for other in files):
            raise TinyArenaError(f"{save_tflite} cannot be both the arena and the TFLite file. Name two files.")
        files[Path(save_tflite)] = write_tflite(built.graph)
        check_writable(save_tflite)
    if is_arena(source):
        allow_replacing(model)
    for target in files:
        check_writable(target)

    if bundle is not None:
        write_bundle(built, archs, bundle)
    for target, data in files.items():
        write_file(target, data)
    notes = [*built.notes, *(note for each in archs for note in speed_notes(built, each))]
    notes += camera_notes(built.graph, stored_options(built))
    notes += export_notes(built.graph) if save_tflite is not None else []
    return BuildResult(path, len(arena), tensor_ram_bytes(built), notes)
