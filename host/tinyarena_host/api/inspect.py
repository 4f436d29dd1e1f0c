"""`inspect`: what is in a model, and what it costs."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from ..compiler.boards import KnownBoard, board_like, find_board, fit_board
from ..compiler.budget import USUAL_ARCH
from ..compiler.footprint import check_archs
from ..files import PathLike, sparing_sources, write_file
from ..graph.errors import ModelRefused, TinyArenaError
from ..project.fitting import NeedsMoreRam
from ..project.listening_time import listening_pace, pace_notes
from ..project.options import BYTES, BuildOptions
from ..project.pipeline import finish, open_project, read_model_file
from ..project.timing import can_emulate, speed_notes
from ..report.html import render_page
from ..report.summary import describe_refused, summarise
from ..report.target import describe_fit


@sparing_sources()
def inspect(
    model: PathLike,
    *,
    arch: str | None = None,
    html: PathLike | None = None,
    max_ram: int | None = None,
    max_flash: int | None = None,
    target: str | None = None,
    max_ms: float | None = None,
    reserve: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The figures of `inspect --json`. A model that cannot run has "problems"; one over a limit has "over_limits"."""
    board = _board(target, arch, max_ms, reserve)
    (arch,) = check_archs([board.arch if board else arch or USUAL_ARCH])
    project = open_project(read_model_file(model), str(model), BuildOptions(max_ram=max_ram, **options))
    over_limits = []
    try:
        build = finish(project, [arch])
    except NeedsMoreRam as shortage:
        build, over_limits = shortage.smallest, [shortage.finding]
    except ModelRefused as refusal:
        if any(asked is not None for asked in (html, max_ram, max_flash, target)):
            raise
        return describe_refused(project.name, project.graph, refusal.problems)
    fit = fit_board(build, board, BYTES.parse(reserve or 0, "--reserve")) if board else None
    summary = summarise(fit.build if fit else build, arch)
    timed = board or board_like(arch)
    pace = listening_pace(fit.build, timed, fit.weights) if fit else listening_pace(build, timed)
    summary["notes"] = [*summary["notes"], *speed_notes(build, arch), *pace_notes(build, timed, pace)]
    if fit:
        summary["target"] = describe_fit(fit) | ({"listening_load": pace.load} if pace else {})
        over_limits += fit.shortages().values()
    summary["over_limits"] = [*over_limits, *_beyond(summary, max_flash, max_ms)]
    if html is not None:
        write_file(html, render_page(build, summary).encode(errors="replace"))
    return summary


def _board(target: str | None, arch: str | None, max_ms: float | None, reserve: int | None) -> KnownBoard | None:
    if target is None:
        if max_ms is not None or reserve is not None:
            raise TinyArenaError("--max-ms and --reserve concern a board. Name one with --target, such as pico.")
        return None
    board = find_board(target)
    if arch not in (None, board.arch):
        raise TinyArenaError(f"the {board.title} has the CPU {board.arch}, not {arch}. Leave out --arch.")
    if max_ms is not None and not 0 < max_ms < math.inf:
        raise TinyArenaError(f"--max-ms takes milliseconds above zero, not {max_ms:g}.")
    if max_ms is not None and not can_emulate():
        raise TinyArenaError("--max-ms needs an emulator to count cycles. Install 'tinyarena[profile]' with pip.")
    return board


def _beyond(summary: dict[str, Any], max_flash: int | None, max_ms: float | None) -> Iterator[str]:
    if max_flash is not None and (flash := summary["flash_bytes"]) > max_flash:
        yield f"it needs {flash:,} bytes of flash, {flash - max_flash:,} more than --max-flash. Use fewer weights."
    if max_ms is not None and (taken := summary["target"]["milliseconds"]) > max_ms:
        yield f"it takes about {taken:,.1f} ms, more than --max-ms. Use a smaller model or a faster board."
