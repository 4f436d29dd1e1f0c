"""Gives a build the plan that the options about RAM ask for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..compiler import budget
from ..compiler.build import Build
from ..compiler.footprint import measure_ram
from ..graph.errors import TinyArenaError
from .options import BuildOptions


class NeedsMoreRam(TinyArenaError):
    def __init__(self, smallest: Build, arch: str, most: int) -> None:
        self.smallest = smallest
        needed, in_romfs = budget.least_heap(smallest, [arch]), measure_ram(smallest, arch)["romfs"].total
        remedy = f"In ROMFS it needs {in_romfs:,}" if in_romfs <= most else budget.advice(smallest)
        self.finding = f"it needs {needed:,} bytes of RAM, {needed - most:,} more than --max-ram. {remedy}."
        super().__init__(f"on {arch}, {self.finding}")


def with_chosen_plan(build: Build, options: BuildOptions, archs: Sequence[str]) -> Build:
    """The plan must fit on each of `archs`, since code and scratch depend on the CPU."""
    archs = archs or [budget.USUAL_ARCH]
    if options.max_ram is None:
        return budget.least_ram(build) if options.least_ram else build
    if not options.least_ram and (found := budget.fastest_within(build, archs, options.max_ram)):
        return replace(found.build, most_ram=options.max_ram)
    smallest = budget.least_ram(build)
    worst = max(archs, key=lambda arch: budget.least_heap(smallest, [arch]))
    if budget.least_heap(smallest, [worst]) > options.max_ram:
        raise NeedsMoreRam(smallest, worst, options.max_ram)
    return smallest
