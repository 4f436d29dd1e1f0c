"""Loaders that run native sections on the host. The board's own is in the device package."""

from __future__ import annotations

from .emulated import EmulatedLoader
from .host import HostLoader


def host_loader(checked: bool = False) -> HostLoader:
    return HostLoader(checked)


def emulated_loader(arch: str) -> EmulatedLoader:
    """Runs a board's machine code, entered as MicroPython enters it."""
    from .unicorn import UnicornLoader

    return UnicornLoader(arch)
