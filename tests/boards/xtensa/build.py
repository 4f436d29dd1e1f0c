"""Builds the port with Debian's clang, which is unpacked in the cache and not installed."""

import os
import shutil
import subprocess
from pathlib import Path

from .. import debian
from ..cache import cached, place, run
from ..specs import MOST_HEAP_KIB, SPECS

_HERE = Path(__file__).parent
_FILES = (*sorted((_HERE / "port").iterdir()), _HERE.parent / "board.c", _HERE.parent / "board.h")
_TOOLS = ("clang-22", "libclang-common-22-dev", "libclang-cpp22", "libllvm22", "libz3-4", "binutils-xtensa-lx106")
_DEFINES = f"{SPECS['xtensa'].defines()} -DMOST_HEAP_BYTES={MOST_HEAP_KIB << 10}"


def firmware() -> Path:
    return cached("xtensa", [*debian.INPUTS, Path(__file__), *_FILES, _DEFINES], _build)


def missing() -> str | None:
    if (
        place("clang", _TOOLS).exists()
        or not subprocess.run(["apt-cache", "show", _TOOLS[0]], capture_output=True).returncode
    ):
        return None
    return (
        f"the xtensa board needs {_TOOLS[0]}, which this machine's apt does not offer; Debian 12's security updates do"
    )


def _fetch_tools(work: Path) -> Path:
    """From this machine's own release, so that they suit its C library."""
    run(*debian.APT_GET, "download", *_TOOLS, cwd=work)
    for package in sorted(work.glob("*.deb")):
        run("dpkg-deb", "--extract", package, "tools", cwd=work)
    return work / "tools"


def _build(work: Path) -> Path:
    usr, port = cached("clang", _TOOLS, _fetch_tools) / "usr", work / "ports" / "xtensa"
    debian.unpack_source("micropython", work)
    port.mkdir()
    for path in _FILES:
        shutil.copy(path, port)
    llvm = usr / "lib" / "llvm-22"
    libraries = ":".join(map(str, [*usr.glob("lib/*-linux-gnu"), llvm / "lib"]))
    settings = [f"CLANG={llvm}/bin/clang", f"XTENSA_LD={usr}/bin/xtensa-lx106-elf-ld", f"DEFINES={_DEFINES}"]
    run("make", "-s", f"-j{os.cpu_count()}", *settings, cwd=port, LD_LIBRARY_PATH=libraries)
    return port / "build" / "firmware.elf"
