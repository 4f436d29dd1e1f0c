"""`inspect`: what is in a model, and what it costs."""

from __future__ import annotations

from typing import Any

from ..compiler.budget import USUAL_ARCH
from ..compiler.footprint import check_archs
from ..files import PathLike, check_spares, write_file
from ..graph.errors import ModelRefused
from ..project.fitting import NeedsMoreRam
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
    project = open_project(read_model_file(model), str(model), BuildOptions(max_ram=max_ram, **options))
    over_limits = []
    try:
        build = finish(project, [arch or USUAL_ARCH])
    except NeedsMoreRam as shortage:
        build, over_limits = shortage.smallest, [shortage.finding]
    except ModelRefused as refusal:
        if html is not None or max_ram is not None or max_flash is not None:
            raise
        return describe_refused(project.name, project.graph, refusal.problems)
    summary = summarise(build, arch)
    if max_flash is not None and (flash := summary["flash_bytes"]) > max_flash:
        over_limits.append(
            f"it needs {flash:,} bytes of flash, {flash - max_flash:,} more than --max-flash. Use fewer weights."
        )
    summary["over_limits"] = over_limits
    if html is not None:
        check_spares(html, [model])
        write_file(html, render_page(build, arch).encode(errors="replace"))
    return summary
