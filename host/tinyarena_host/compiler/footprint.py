"""What a model costs on a board, worked out without one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace

from tinyarena.dispatch import WINDOW_WORDS

from .. import native
from ..arena import package
from ..arena.package.flash import flash_bytes
from ..arena.tables import step_tables
from ..graph.errors import TinyArenaError
from .build import Build
from .export import arena_of

LOADING_BYTES = 13_000  # needed on top while a model loads: the loader itself, and holes that imports leave

# Measured on the emulated boards; tests/device/test_ram.py keeps them true.
_CORE_BYTES = 6_500  # the resident modules, the names that they intern, and the Model
_OPEN_FILE_BYTES = 1_150
_SECOND_CORE_BYTES = 6_900  # the thread's stack of 4 KiB, the mail, and tinyarena.cores
_FEEDING_BYTES = 3_400  # for a streamed input: tinyarena.feeding, and the code that copies a band
_BYTES_PER_TENSOR = 230
_BYTES_PER_FIELD = 50  # of a kernel's record, on the python engine
_HEAP_PER_MPY_BYTE = 1.5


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
    flash_bytes: int  # with the package, in whole blocks


def check_archs(archs: Sequence[str]) -> list[str]:
    for arch in archs:
        if arch not in native.ARCHS:
            raise TinyArenaError(f"there is no machine code for {arch!r}. Choose from {', '.join(native.ARCHS)}.")
    return list(archs)


def tensor_ram_bytes(build: Build) -> int:
    """Tensors, state and the largest scratch that any CPU needs."""
    return max(native.ram_bytes(build.layout, arch) for arch in native.ARCHS)


def package_modules(build: Build, native: bool) -> set[str]:
    """The files of the device package that the model can use."""
    builds = [build, *build.nested.values()]
    helpers = [helper for each in builds for helper in each.helpers]
    return package.needed_modules([each.layout.program for each in builds], helpers, native)


def measure_footprint(build: Build, arch: str | None) -> Footprint:
    files = package.compile_modules(package_modules(build, native=arch is not None))
    arena_bytes = len(arena_of(build, [arch] if arch else []))
    return Footprint(measure_ram(build, arch), arena_bytes, flash_bytes(files, arena_bytes))


def measure_ram(build: Build, arch: str | None) -> dict[str, RamNeed]:
    """By the weights' home. A model that travels inside this one, such as its audio front end, counts too."""
    needs = [_ram_need(each, arch) for each in (build, *build.nested.values())]
    total = RamNeed(*map(sum, zip(*map(astuple, needs), strict=True)))
    module = total.module + _CORE_BYTES + (0 if arch else _python_engine_bytes(build))
    module += _SECOND_CORE_BYTES if arch and build.layout.program.has_shared_steps else 0
    module += _FEEDING_BYTES * build.streams_input
    return {
        "ram": replace(total, window=0, module=module),
        "romfs": replace(total, weights=0, window=0, module=module),
        "file": replace(total, weights=0, module=module + _OPEN_FILE_BYTES * (total.window < total.weights)),
    }


def _ram_need(build: Build, arch: str | None) -> RamNeed:
    """With both the weights and the window, of which a home needs at most one."""
    layout = build.layout
    if arch is None:
        tables = step_tables(layout)
        scratch, words = 0, len(tables.steps) + len(tables.arguments)
        code = _BYTES_PER_FIELD * sum(len(kernel.split()) for kernel in tables.kernels)
    else:
        section = native.compile_model(layout, arch)
        scratch, words = section.ram_bytes - layout.memory.size, len(section.steps) + len(section.arguments)
        code = len(section.code)
    ports = (*layout.program.inputs, *layout.program.outputs)
    return RamNeed(
        tensors=layout.memory.size,
        scratch=scratch,
        weights=len(layout.constants.data),
        window=layout.constants.window_bytes,
        code=code + 4 * (words + WINDOW_WORDS * len(layout.constants.windows)),
        module=sum(_BYTES_PER_TENSOR + len(port.tensor.name) for port in ports),
    )


def _python_engine_bytes(build: Build) -> int:
    programs = [each.layout.program for each in (build, *build.nested.values())]
    return round(_HEAP_PER_MPY_BYTE * package.python_engine_bytes(programs))
