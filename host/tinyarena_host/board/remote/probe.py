# mypy: disable-error-code="attr-defined"
"""Finds out what the board is and what room it has. Changes nothing."""

import gc
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def describe() -> "Any":
    about = sys.implementation
    machine, abi = getattr(about, "_machine", sys.platform), getattr(about, "_mpy", 0)
    state = os.getcwd(), sys.path, "tinyarena" in sys.modules
    return (about.name, about.version[:3], machine, sys.platform, abi), state


def native_archs(source: bytes) -> list[int]:
    """What the device package's own loader, whose source this is, would accept."""
    scope: dict[str, Any] = {}
    exec(source, scope)
    loader = scope["board_loader"]()
    return list(loader.archs) if loader else []


def can_allocate(size: int) -> bool:
    gc.collect()
    try:
        return bool(bytearray(size))
    except MemoryError:
        return False


def heap() -> tuple[int, int]:
    """The free bytes, and the largest block."""
    gc.collect()
    free = gc.mem_free()
    low, high = 0, free
    while high - low > 64:
        size = (low + high) // 2
        low, high = (size, high) if can_allocate(size) else (low, size)
    gc.collect()
    return free, low


def mounts() -> "Any":
    """For each filesystem's root: the size of a block, the free blocks and all blocks."""
    found: dict[str, Any] = {}
    for root in [""] + ["/" + entry[0] for entry in os.ilistdir("/") if entry[1] == 0x4000 and entry[0] != "rom"]:
        about = os.statvfs(root or "/")
        room = about[1], about[4], about[2]
        if about[2] and room != found.get(""):
            found[root] = room
    return found


def rom_size() -> int:
    try:
        import vfs

        rom = vfs.rom_ioctl(2, 0)
        return int(rom.ioctl(4, 0) * rom.ioctl(5, 0) if hasattr(rom, "ioctl") else len(rom))
    except (ImportError, AttributeError, TypeError):
        return 0
