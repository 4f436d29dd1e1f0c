"""Loaders that run native sections on the host. The board's own is in the device package."""

from __future__ import annotations

from ..targets import find_target
from ..targets.xtensa import XtensaTarget
from .emulated import EmulatedLoader
from .host import HostLoader
from .qemu import QemuLoader
from .unicorn import UnicornLoader


def host_loader(checked: bool = False) -> HostLoader:
    return HostLoader(checked)


def emulated_loader(arch: str) -> EmulatedLoader:
    """Runs a board's machine code, entered as MicroPython enters it."""
    return QemuLoader(arch) if isinstance(find_target(arch), XtensaTarget) else UnicornLoader(arch)
