"""The device package as a board gets it: linked, precompiled, and with only the files that a model needs."""

from __future__ import annotations

import functools
import subprocess
import tempfile
from collections.abc import Iterable
from pathlib import Path

import mpy_cross

from ...graph.errors import TinyArenaError
from ...program.steps import Helper, Program, kernel_name
from .linking import file_names, link_file, user_files
from .modules import KERNELS, RESIDENT, module, sources
from .naming import board_name

__all__ = ["board_name", "file_names", "sources", "user_files"]

_PYTHON_ENGINE = "python_engine"


def core_modules() -> set[str]:
    return with_needs([RESIDENT])


def needed_modules(programs: Iterable[Program], helpers: Iterable[Helper], native: bool) -> set[str]:
    """The core, the sensor modules for which there are helpers and, without native code, the kernels."""
    helper_modules = {_module_of(kernel_name(helper.function)) for helper in helpers}
    sensors = [
        name
        for name in file_names()
        if not name.startswith(KERNELS) and any(each.module in helper_modules for each in module(name).imports.values())
    ]
    if native:
        return with_needs([RESIDENT, *sensors, *("cores" for program in programs if program.has_shared_steps)])
    kernels = {_module_of(kernel_name(step.kernel)) for program in programs for step in program.steps}
    return with_needs([RESIDENT, *sensors, *helper_modules, *kernels, _PYTHON_ENGINE])


def with_needs(names: Iterable[str]) -> set[str]:
    """These files, and all that they cannot do without."""
    found, waiting = set(), set(names)
    while waiting:
        found.add(name := waiting.pop())
        waiting |= link_file(name).needs - found
    return found


def python_engine_bytes(programs: Iterable[Program]) -> int:
    """The bytecode that the python engine imports to run these, beyond the core."""
    imported = needed_modules(programs, (), native=False) - core_modules()
    return sum(map(len, compile_modules(imported).values()))


def compile_modules(names: Iterable[str]) -> dict[str, bytes]:
    return {f"{name}.mpy": _compile(name) for name in sorted(names)}


def compile_all() -> dict[str, bytes]:
    return compile_modules(file_names())


def _module_of(kernel: str) -> str:
    return KERNELS + kernel.partition(".")[0]


@functools.cache
def _compile(name: str) -> bytes:
    return compile_source(link_file(name).source, name)


def compile_source(source: str, name: str) -> bytes:
    """Bytecode for any MicroPython from 1.23 on, without line numbers and asserts, to save RAM."""
    with tempfile.TemporaryDirectory() as folder:
        text, compiled = Path(folder, "in.py"), Path(folder, "out.mpy")
        text.write_text(source, encoding="utf-8")
        arguments = ["-O3", "-s", name, "-o", str(compiled), str(text)]
        process = mpy_cross.run(*arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        complaint = process.communicate()[0].decode(errors="replace").strip()
        if process.returncode:
            raise TinyArenaError(f"mpy-cross cannot compile {name}.py. Reinstall tinyarena.\n{complaint}")
        return compiled.read_bytes()
