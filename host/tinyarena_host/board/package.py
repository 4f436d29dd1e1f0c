"""The device package as a board gets it: precompiled, and with only the modules that a model needs."""

from __future__ import annotations

import functools
import subprocess
import tempfile
from pathlib import Path

import mpy_cross

import tinyarena

from ..errors import TinyArenaError

_ROOT = Path(tinyarena.__file__).parent


def sources() -> dict[str, Path]:
    """Every module's file, by its path within the package, without a suffix."""
    return {file.relative_to(_ROOT).with_suffix("").as_posix(): file for file in sorted(_ROOT.rglob("*.py"))}


@functools.cache
def compile_source(source: str, name: str, optimise: bool = True) -> bytes:
    """Bytecode for any MicroPython from 1.23 on. Optimising drops line numbers and asserts, to save RAM."""
    with tempfile.TemporaryDirectory() as folder:
        text, compiled = Path(folder, "in.py"), Path(folder, "out.mpy")
        text.write_text(source, encoding="utf-8")
        arguments = [f"-O{3 if optimise else 0}", "-s", name, "-o", str(compiled), str(text)]
        process = mpy_cross.run(*arguments, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        complaint = process.communicate()[0].decode(errors="replace").replace(str(text), name)
        if process.returncode:
            raise TinyArenaError(f"MicroPython cannot compile {name}. Correct it:\n{complaint.strip()}")
        return compiled.read_bytes()


def compile_all() -> dict[str, bytes]:
    return {f"{name}.mpy": compile_source(file.read_text("utf-8"), name) for name, file in sources().items()}
