"""`inspect`: what is in a model, and what it costs."""

from __future__ import annotations

from typing import Any

from ..compiler.footprint import check_archs
from ..files import PathLike, check_spares, write_file
from ..graph.errors import ModelRefused
from ..project.options import BuildOptions
from ..project.pipeline import finish, open_project, read_model_file
from ..report.html import render_page
from ..report.summary import describe_refused, summarise


def inspect(
    model: PathLike,
    *,
    arch: str | None = None,
    html: PathLike | None = None,
    max_ram: int | None = None,
    max_flash: int | None = None,
    **options: Any,
) -> dict[str, Any]:
    """The figures of `inspect --json`. A model that cannot run has "problems"; one over a limit has "over_limits"."""
    if arch is not None:
        check_archs([arch])
    project = open_project(read_model_file(model), str(model), BuildOptions(**options))
    try:
        build = finish(project)
    except ModelRefused as refusal:
        if html is not None or max_ram is not None or max_flash is not None:
            raise
        return describe_refused(project.name, project.graph, refusal.problems)
    summary = summarise(build, arch)
    summary["over_limits"] = _over_limits(summary, max_ram, max_flash)
    if html is not None:
        check_spares(html, [model])
        write_file(html, render_page(build, arch).encode(errors="replace"))
    return summary


def _over_limits(summary: dict[str, Any], max_ram: int | None, max_flash: int | None) -> list[str]:
    """RAM counts with the weights in RAM or streamed, whichever is less, since few boards have ROMFS."""
    findings = []
    ram, flash = min(summary["ram"][home]["total"] for home in ("ram", "file")), summary["flash_bytes"]
    if max_ram is not None and ram > max_ram:
        in_romfs = summary["ram"]["romfs"]["total"]
        remedy = f"In ROMFS it needs {in_romfs:,}" if in_romfs <= max_ram else "Use a smaller input or fewer channels"
        findings.append(f"it needs {ram:,} bytes of RAM, {ram - max_ram:,} more than --max-ram. {remedy}.")
    if max_flash is not None and flash > max_flash:
        findings.append(
            f"it needs {flash:,} bytes of flash, {flash - max_flash:,} more than --max-flash. Use fewer weights."
        )
    return findings
