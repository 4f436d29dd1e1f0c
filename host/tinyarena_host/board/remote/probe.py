# mypy: disable-error-code="attr-defined"
"""Finds out what the board is and what room it has. Changes nothing."""

import gc
import os
import sys

from tinyarena.native import board_archs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .agent import beat


def describe() -> "Any":
    about = sys.implementation
    machine, abi = getattr(about, "_machine", sys.platform), getattr(about, "_mpy", 0)
    state = os.getcwd(), sys.path, "tinyarena" in sys.modules, "tinyarena.cores" in sys.modules
    return (about.name, about.version[:3], machine, sys.platform, abi), state


def native_archs() -> tuple[list[int], int]:
    """What the device package's own loader would accept, and where the heap is."""
    return list(board_archs()), id(bytearray(1))


def oddities() -> tuple[bool, bool]:
    """Whether floats lose their last bits, and whether the computer also has the flash as a USB drive."""
    try:
        is_drive = "MSC" in __import__("pyb").usb_mode()
    except Exception:
        is_drive = False
    return int(float(0xFFFFFF)) != 0xFFFFFF, is_drive


def clock() -> int:
    """In hertz, or 0 if the firmware does not tell."""
    try:
        hertz = __import__("machine").freq()
        return int(hertz if isinstance(hertz, int) else hertz[0])
    except Exception:
        return 0


def can_allocate(size: int) -> bool:
    beat(size)
    gc.collect()
    try:
        return bool(bytearray(size))
    except MemoryError:
        return False


def heap(enough: int) -> tuple[int, int]:
    """The free bytes, and the largest block if that is less than `enough`. Clearing megabytes of PSRAM takes long."""
    gc.collect()
    free = gc.mem_free()
    low = 0
    size = high = min(free, enough)
    while high - low > 64 + (high >> 8):
        low, high = (size, high) if can_allocate(size) else (low, size)
        size = (low + high) // 2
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
