"""Each board's firmware and emulator, and what this machine lacks for them."""

import functools
import shutil
import sys
from pathlib import Path

from . import debian
from .emulator import Emulator
from .pico import build as pico
from .pico.emulator import Pico
from .qemu import build as qemu
from .qemu.emulator import Qemu
from .specs import SPECS
from .xtensa import build as xtensa
from .xtensa.emulator import Xtensa

# A command or file, and the packages that bring it.
_EVERY_BOARD_NEEDS = {"make": "make", "xz": "xz-utils", str(debian.KEYRING): "debian-archive-keyring"}
_ARM_COMPILER = {"arm-none-eabi-gcc": "gcc-arm-none-eabi libnewlib-arm-none-eabi"}
_ARM_NEEDS = {"qemu-system-arm": "qemu-system-arm", **_ARM_COMPILER}
_NEEDS = {
    "rv32": {
        "qemu-system-riscv32": "qemu-system-misc",
        "riscv64-unknown-elf-gcc": "gcc-riscv64-unknown-elf picolibc-riscv64-unknown-elf",
    },
    "pico": {
        **_ARM_COMPILER,
        "cmake": "cmake",
        "ninja": "ninja-build",
        "bzip2": "bzip2",
        "node": "nodejs",
        "npm": "npm",
    },
    "xtensa": {"qemu-xtensa": "qemu-user", "/usr/include/newlib": "libnewlib-dev"},
}


@functools.cache
def missing(name: str) -> str | None:
    """Why this machine cannot run the board, or None if it can."""
    if sys.platform != "linux" or not shutil.which("apt-get"):
        return "the emulated boards need Debian or Ubuntu"
    needs = _EVERY_BOARD_NEEDS | _NEEDS.get(name, _ARM_NEEDS)
    if packages := [needs[need] for need in needs if not (shutil.which(need) or Path("/", need).exists())]:
        return f"the {name} board needs: apt-get install {' '.join(packages)}"
    return debian.missing() or (xtensa.missing() if name == "xtensa" else None)


def image(name: str) -> Path:
    """The board's firmware, built on first use."""
    if name == "pico":
        pico.emulator()
        return pico.firmware()
    return xtensa.firmware() if name == "xtensa" else qemu.firmware(name)


def emulator(name: str, firmware: Path | None = None) -> Emulator:
    """A stopped chip, with the board's own firmware or another."""
    firmware = firmware or image(name)
    if name == "pico":
        return Pico(firmware)
    return Xtensa(firmware) if name == "xtensa" else Qemu(SPECS[name].qemu, firmware)
