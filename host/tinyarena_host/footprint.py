"""What a model costs on a board, worked out without one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from . import native
from .arena.tables import step_tables
from .errors import TinyArenaError

if TYPE_CHECKING:
    from .builds import Build

HOMES = ("ram", "romfs", "file")


@dataclass(frozen=True)
class RamNeed:
    """Bytes of heap, once the package is imported and the model is loaded."""

    tensors: int  # with state
    scratch: int  # beyond the tensors: mostly it fits between them
    weights: int
    window: int
    code: int  # with the step tables
    module: int

    @property
    def total(self) -> int:
        return self.tensors + self.scratch + self.weights + self.window + self.code + self.module

    @property
    def largest_block(self) -> int:
        return max(self.tensors + self.scratch, self.weights, self.window)


@dataclass(frozen=True)
class Footprint:
    ram: dict[str, RamNeed]  # by the weights' home
    arena_bytes: int
    package_bytes: int

    @property
    def flash_bytes(self) -> int:
        return self.arena_bytes + self.package_bytes


def check_archs(archs: Sequence[str]) -> list[str]:
    for arch in archs:
        if arch not in native.ARCHS:
            raise TinyArenaError(f"there is no machine code for {arch!r}. Choose from {', '.join(native.ARCHS)}.")
    return list(archs)


def tensor_ram_bytes(build: Build) -> int:
    """Tensors, state and the largest scratch that any CPU needs."""
    return max(native.ram_bytes(build.layout, arch) for arch in native.ARCHS)


def measure_footprint(build: Build, arch: str | None) -> Footprint:
    layout = build.layout
    tensors, weights, window = layout.memory.size, len(layout.constants.data), layout.constants.window_bytes
    if arch is None:
        tables = step_tables(layout)
        scratch, code = 0, 4 * (len(tables.steps) + len(tables.arguments)) + 12_000
    else:
        section = native.compile_model(layout, arch)
        scratch, code = (
            section.ram_bytes - tensors,
            len(section.code) + 4 * (len(section.steps) + len(section.arguments)),
        )
    module = 9_000
    ram = {
        "ram": RamNeed(tensors, scratch, weights, 0, code, module),
        "romfs": RamNeed(tensors, scratch, 0, 0, code, module),
        "file": RamNeed(tensors, scratch, 0, window, code, module),
    }
    return Footprint(ram, len(build.arena([arch] if arch else [])), 16_000)
