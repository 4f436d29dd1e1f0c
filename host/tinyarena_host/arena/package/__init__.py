"""The device package as a board gets it: precompiled, and with only the modules that a model needs."""

from __future__ import annotations

import ast
import functools
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import mpy_cross

import tinyarena

from ...graph.errors import TinyArenaError
from ...program.steps import Helper, Program, kernel_name
from .minify import minified, runtime_tree

_ROOT = Path(tinyarena.__file__).parent
_PYTHON_ENGINE = "python_engine"
_KERNELS = "kernels/"


@functools.cache
def sources() -> dict[str, Path]:
    """Every module's file, by its path within the package, without a suffix."""
    return {file.relative_to(_ROOT).with_suffix("").as_posix(): file for file in sorted(_ROOT.rglob("*.py"))}


def core_modules() -> set[str]:
    return _closure(["__init__"])


def needed_modules(programs: Iterable[Program], helpers: Iterable[Helper], native: bool) -> set[str]:
    """The core, the sensor modules for which there are helpers and, without native code, the kernels."""
    helper_modules = {_module_of(kernel_name(helper.function)) for helper in helpers}
    core = core_modules()
    sensors = [name for name in sources() if "/" not in name and name not in core and _imports(name) & helper_modules]
    if native:
        return _closure([*core, *sensors])
    kernels = {_module_of(kernel_name(step.kernel)) for program in programs for step in program.steps}
    return _closure([*core, *sensors, *helper_modules, *kernels, _PYTHON_ENGINE])


def python_engine_bytes(programs: Iterable[Program]) -> int:
    """The bytecode that the python engine imports to run these, beyond the core."""
    imported = needed_modules(programs, (), native=False) - core_modules()
    return sum(map(len, compile_modules(imported).values()))


def modules_for(build: Any, native: bool) -> set[str]:
    builds = list(_with_nested(build))
    return needed_modules([b.layout.program for b in builds], [h for b in builds for h in b.helpers], native)


def compile_modules(names: Iterable[str]) -> dict[str, bytes]:
    return {f"{name}.mpy": _compile(name) for name in sorted(names)}


def compile_all() -> dict[str, bytes]:
    return compile_modules(sources())


def loader_choice() -> bytes:
    """The source of the device's `board_loader`, whose loader is left with nothing but its `archs`."""
    tree = _tree("native")
    for node in tree.body:
        if isinstance(node, ast.ClassDef):
            node.body = [part for part in node.body if isinstance(part, ast.FunctionDef) and part.name == "__init__"]
    return minified(tree)


def _tree(name: str) -> ast.Module:
    return runtime_tree(sources()[name].read_text("utf-8"))


def _with_nested(build: Any) -> Iterator[Any]:
    yield build
    for nested in build.nested.values():
        yield from _with_nested(nested)


def _module_of(kernel: str) -> str:
    return _KERNELS + kernel.partition(".")[0]


@functools.cache
def _imports(name: str) -> set[str]:
    """The package's modules that this one may import on a board."""
    found = {_KERNELS + "__init__"} if name.startswith(_KERNELS) else set()
    for node in ast.walk(_tree(name)):
        if isinstance(node, ast.ImportFrom) and node.level:
            path = name.split("/")[: -node.level] + (node.module.split(".") if node.module else [])
            found |= {"/".join(path), *("/".join([*path, alias.name]) for alias in node.names)}
    return found & sources().keys()


def _closure(names: Iterable[str]) -> set[str]:
    """The python engine is imported only when it is used, so it comes only if it is named."""
    found, waiting = set(), set(names)
    while waiting:
        found.add(name := waiting.pop())
        waiting |= _imports(name) - found - {_PYTHON_ENGINE}
    return found


@functools.cache
def _compile(name: str) -> bytes:
    return compile_source(ast.unparse(_tree(name)), name)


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
