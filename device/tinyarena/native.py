"""Loads machine code on a board, by importing the .mpy that lies inside an arena file."""

import io
import sys

from .model import _linked

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

CONVENTION = 1  # of the calls between this package and an arena's machine code
HELIUM = 23  # our own arch number: armv7emsp with the vector unit of a Cortex-M55 or M85
ESP32_S2 = 26  # our own arch number: it reports xtensawin, but lacks loops, MAC16 and floats

_NEVER_EXECUTED = 0xA0000000  # from here up, unless a Cortex-M's memory protection says otherwise


class _Reader(getattr(io, "IOBase", object)):  # type: ignore[misc]
    """Reads on in a file, and leaves it open."""

    def __init__(self, file: "Any") -> None:
        self.readinto = file.readinto

    def ioctl(self, *_: object) -> int:
        return 0


class _Loader:
    """During `link` it is also a filesystem with one file."""

    convention = CONVENTION

    def __init__(self, archs: "Any") -> None:
        self.archs = archs

    def link(self, file: "Any", offset: int, size: int) -> "Any":
        key = b""
        if sys.platform == "esp32":  # only a reset frees its executable memory
            from hashlib import sha256

            digest = sha256()
            file.seek(offset)
            for left in range(size, 0, -256):
                digest.update(file.read(min(left, 256)))
            key = digest.digest()
            if key in _linked:
                return _linked[key]
        import vfs

        file.seek(offset)
        self._file = file
        vfs.mount(self, "/_n")
        sys.path.insert(0, "/_n")
        try:
            run = __import__("_n").run
        finally:
            sys.path.remove("/_n")
            sys.modules.pop("_n", None)
            vfs.umount("/_n")
            self._file = None
        if key:
            _linked[key] = run
        return run

    def stat(self, path: str) -> "Any":
        if path != "/_n.mpy":
            raise OSError(2)
        return (0x8000,) * 10

    def open(self, *_: object) -> "Any":
        return _Reader(self._file)

    mount = umount = open


def board_loader() -> "Any":
    """None if this firmware cannot run our machine code."""
    archs = board_archs()
    return _Loader(archs) if archs else None


def board_archs() -> "Any":
    """The numbers of the machine code that this board can run, the best first."""
    abi = getattr(sys.implementation, "_mpy", 0)
    arch = abi >> 10 & 15
    if abi & 0x3FF != 0x306 or not hasattr(io, "IOBase"):
        return ()
    if 4 <= arch <= 8:
        # An STM32F429 Discovery's heap is SDRAM up there. The boards with an M7 make theirs executable.
        if id(bytearray(1)) >= _NEVER_EXECUTED and _cortex_part() != 0xC27:
            return ()
        if arch == 6 and _cortex_part() not in (0xC24, 0xC27, 0xD21):  # an M3 lacks the DSP of the M4, M7 and M33
            arch = 5
        if arch > 6 and _system_word(0xE000EF44) & 0xF00:  # the MVE field of MVFR1
            return (HELIUM,) + tuple(range(arch, 3, -1))
        return range(arch, 3, -1)
    if arch == 10:
        chip = sys.implementation._machine.split(" with ")[-1].replace("-", "").upper()
        return (ESP32_S2,) if "ESP32S2" in chip else (arch, ESP32_S2)
    return (arch,) if arch == 11 else ()


def _cortex_part() -> int:
    return _system_word(0xE000ED00) >> 4 & 0xFFF


def _system_word(address: int) -> int:
    """0 where it cannot be read. Under Linux, mem32 is the computer's own memory."""
    try:
        from machine import mem32
    except ImportError:
        return 0
    return 0 if sys.platform == "linux" else int(mem32[address])
