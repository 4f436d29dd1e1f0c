"""Install a model on a board."""

from __future__ import annotations

import ast
import posixpath
import re
from dataclasses import dataclass
from typing import Any

from ..board.deployment import Installation
from ..board.ports import PortOptions
from ..board.session import Progress, connect
from ..board.storage import ARENA, ROM, is_in_rom
from ..files import PathLike, read_file
from ..graph.errors import TinyArenaError
from ..inputs.data.pixel_notes import camera_notes
from ..inputs.sensors.options import stored_options
from ..project.options import BuildOptions
from ..project.pipeline import prepare

_LONGEST_NAME = 200


@dataclass(frozen=True)
class DeployResult:
    port: str
    path: str  # what to give `Model` on the board
    engine: str
    arch: str | None  # of the machine code
    sent_bytes: int  # in files that the board did not have yet
    rebuilt: list[str]  # the board's other models, if its package was upgraded
    notes: list[str]


def deploy(
    model: PathLike,
    *,
    port: str | None = None,
    name: str | None = None,
    engine: str = "auto",
    romfs: bool = False,
    in_place: bool = False,
    main: PathLike | None = None,
    progress: Progress | None = None,
    **options: Any,
) -> DeployResult:
    """Install `model` and the device package, once they have passed a self-test on the board."""
    port_options = PortOptions.take(options)
    program = None if main is None else _read_program(main)
    build = prepare(model, BuildOptions(**options))
    path = _board_path(build.name if name is None else name, romfs)
    with connect(port, port_options, progress) as session:
        arch = session.choose_arch(engine, build.notes)
        installation = Installation(session, build, arch, session.absolute(path), in_place)
        installation.run(program)
        notes = [*installation.notes, *session.cautions(), *camera_notes(build.graph, stored_options(build))]
        if build.layout.program.has_shared_steps and session.why_one_core:
            notes.append(f"the model runs on one core, as {session.why_one_core}.")
    sent_bytes, rebuilt = installation.storage.sent_bytes, installation.rebuilt
    return DeployResult(session.repl.name, path, "native" if arch else "python", arch, sent_bytes, rebuilt, notes)


def _board_path(name: str, romfs: bool) -> str:
    parts = name.removesuffix(ARENA).removeprefix("/").split("/")
    if len(name.encode(errors="replace")) > _LONGEST_NAME or any(
        re.search(r'[\x00-\x1f\ud800-\udfff\\<>:"|?*]|^\.|^$', part) for part in parts
    ):
        raise TinyArenaError(f"{name!r} cannot name a file on a board. Give a plain --name, such as kws or /sd/kws.")
    path = posixpath.join(ROM if romfs else "", name.removesuffix(ARENA) + ARENA)
    if is_in_rom(path) != romfs:
        raise TinyArenaError(f"a model goes in {ROM} with --romfs, and only then. Change --name, or that flag.")
    return path


def _read_program(path: PathLike) -> bytes:
    program = read_file(path, "program")
    try:
        ast.parse(program)
    except (SyntaxError, ValueError) as error:
        raise TinyArenaError(f"{path} is not valid Python: {error}. Correct it, or name another --main.") from None
    return program
