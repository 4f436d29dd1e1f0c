"""A connection to one board, which leaves the board as it found it."""

from __future__ import annotations

import contextlib
import posixpath
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from tinyarena.cores import FIRST_SAFE_FIRMWARE

from .. import native
from ..compiler.build import check_engine
from ..graph.errors import TinyArenaError
from .link import Link
from .ports import PortOptions, find_port
from .repl import PATIENCE, Repl

Progress = Callable[[str, int, int], None]  # told what is being done, how much of it is done, and of how much

STAGING = "/.tinyarena"
_OLDEST_FIRMWARE = (1, 23)
_MPY_VERSION = 6
_USUAL_HOMES = ("/", "/flash", "/sd")
# Raises MemoryError if the heap is half full, or lacks the 16 KB in which to compile our scripts and take requests.
_HAS_ROOM = b"print((lambda g:g.collect()or bool(bytearray(1<<14+15*(g.mem_alloc()>g.mem_free()))))(__import__('gc')))"
_NEVER_EXECUTED = 0xA0000000  # a Cortex-M's addresses for devices and external RAM
_STATVFS_SECONDS = 30  # FAT counts an SD card's free clusters one by one
_SHORT_FLOATS = (
    "this firmware drops the last two bits of every Python float, so predict() may round a list's numbers differently "
    "from the simulator. Integers, and arrays that were filled from bytes, are exact."
)
_USB_DRIVE = (
    "this board also shows its flash as a USB drive, and your computer's view of that is now out of date. Eject the "
    "drive without writing to it, then reset the board. pyb.usb_mode('VCP') in boot.py turns the drive off."
)
_COLLECT_OFTEN = b"if hasattr(gc,'threshold'):usual=gc.threshold();gc.threshold((gc.mem_free()+gc.mem_alloc())>>7)"
_COLLECT_AS_USUAL = b"if hasattr(gc,'threshold'):gc.threshold(usual)"
_TIDY = """
sys.path[:] = [p for p in sys.path if not p.endswith({staging!r})]
for name in list(sys.modules):
 if name.split(".")[0] == "tinyarena" and {forget}: del sys.modules[name]
"""


@dataclass(frozen=True)
class Filesystem:
    block: int
    free_blocks: int
    blocks: int


class Session:
    """The user's globals survive unless a soft reset is needed: to get RAM, or to stop what a program left running."""

    def __init__(self, repl: Repl, progress: Progress | None) -> None:
        self.repl = repl
        self.link = Link(repl)
        self.progress: Progress = progress or (lambda *_: None)
        self.home = "/"  # the current folder
        self.path: list[str] = []  # sys.path
        self.restarts_program = False
        self.is_fresh = False  # whether the heap holds nothing but boot.py's and ours
        self.has_imported = False  # whether the user's code has imported the device package
        self.has_lent_core = False  # whether a model of the user's may have the second core
        self.clean_up: Callable[[], None] | None = None  # runs at the end, whatever has happened

    def open(self) -> None:
        self.restarts_program = self.repl.has_stopped_program
        if self.restarts_program or not self.repl.ask(_HAS_ROOM, b"True") or not self.link.start():
            self.restart()
        self._describe()
        if self.home not in _USUAL_HOMES and not self.is_fresh:  # a folder chosen at the REPL lasts only until a reset
            self.restart()
            self._describe()

    def _describe(self) -> None:
        self.link.need("probe")
        (name, version, self.machine, self.platform, self._abi), state = self.link.call("describe")
        self.home, self.path, self.has_imported, self.has_lent_core = state
        self._version = version
        self.firmware = f"MicroPython {'.'.join(map(str, version))}"
        if name != "micropython" or version < _OLDEST_FIRMWARE or self._abi & 0xFF != _MPY_VERSION:
            raise TinyArenaError(
                f"the board on {self.repl.name} runs {name} {'.'.join(map(str, version))}, and tinyarena needs "
                "MicroPython 1.23 or a later 1.x that can import .mpy files. Install it from micropython.org."
            )

    def restart(self) -> None:
        """A soft reset, after which only the agent is loaded."""
        self.repl.soft_reset()
        self.is_fresh, self.has_imported, self.has_lent_core = True, False, False
        if not self.link.start():
            raise TinyArenaError("the board has almost no free RAM. See that boot.py does not fill the heap.")

    def close(self, is_orderly: bool) -> None:
        """After an interruption or a silence, first get the board's attention again."""
        if not is_orderly:
            self.repl.enter(min(3 * PATIENCE, self.repl.options.timeout))
            self.restart()
        if self.path:
            self.link.call("load", data=_TIDY.format(staging=STAGING, forget=not self.has_imported).encode())
        if self.clean_up:
            self.clean_up()
        self.link.stop()
        self.repl.write(b"\x02\x04" if self.restarts_program else b"\x02")
        self.repl.read_until(b"soft reboot" if self.restarts_program else b">>> ", PATIENCE)

    @cached_property
    def arch(self) -> str | None:
        """mpy-cross's name for the best machine code that the board can run."""
        names = {native.find_target(name).arch: name for name in native.ARCHS}
        return next((names[number] for number in self._native[0] if number in names), None)

    @cached_property
    def _native(self) -> tuple[list[int], int]:
        self.link.need("probe")
        numbers, heap_address = self.link.call("native_archs")
        return numbers, heap_address

    @property
    def why_no_native(self) -> str:
        if 4 <= self._abi >> 10 & 15 <= 8 and self._native[1] >= _NEVER_EXECUTED:
            return "its heap is in external RAM, from which this CPU runs no code"
        if self._abi >> 10 & 15:
            return f"tinyarena has no machine code that this firmware can load ({self.machine})"
        return "this firmware was built without native code"

    @property
    def why_one_core(self) -> str | None:
        if self.platform != "rp2":
            return "only an RP2040 or RP2350 lends a second. Use --cores 1"
        if self._version < FIRST_SAFE_FIRMWARE:
            return f"a thread can hang {self.firmware}. Install 1.25 or later, or use --cores 1"
        return None

    def choose_arch(self, engine: str, notes: list[str]) -> str | None:
        """None for the python engine. Adds a note if the user did not ask for that."""
        check_engine(engine)
        if engine == "python":
            return None
        if self.arch is None and engine == "native":
            raise TinyArenaError(f"the native engine cannot run: {self.why_no_native}. Use --engine python.")
        if self.arch is None:
            notes.append(f"the board uses the python engine, which is hundreds of times slower: {self.why_no_native}.")
        return self.arch

    def cautions(self) -> list[str]:
        """What someone who deploys to this firmware should know."""
        self.link.need("probe")
        has_short_floats, is_drive = self.link.call("oddities")
        return [_SHORT_FLOATS] * has_short_floats + [_USB_DRIVE] * is_drive

    def mhz(self) -> int | None:
        self.link.need("probe")
        return round(self.link.call("clock") / 1e6) or None

    def heap(self, enough: int = 1 << 29) -> tuple[int, int]:
        """The free bytes, and the largest block or `enough`, whichever is less."""
        self.link.need("probe")
        free, largest = self.link.call("heap", enough)
        return free, largest

    @contextlib.contextmanager
    def sparing_ram(self) -> Iterator[None]:
        """Collects garbage often, which is slower. Otherwise what lasts is strewn among it, and divides the heap."""
        self.link.call("load", data=_COLLECT_OFTEN)
        try:
            yield
        finally:
            if self.link.is_idle:
                self.link.call("load", data=_COLLECT_AS_USUAL)

    def filesystems(self) -> dict[str, Filesystem]:
        """By their roots, of which "" is /."""
        self.link.need("probe")
        mounts = self.link.call("mounts", extra_seconds=_STATVFS_SECONDS)
        return {root: Filesystem(*room) for root, room in mounts.items()}

    def rom_bytes(self) -> int:
        self.link.need("probe")
        return int(self.link.call("rom_size"))

    def absolute(self, path: str) -> str:
        return posixpath.normpath(posixpath.join(self.home, path))


def root_of(path: str, filesystems: dict[str, Filesystem]) -> str:
    top = "/" + path.split("/")[1]
    root = top if top in filesystems else ""
    if root not in filesystems:
        raise TinyArenaError(f"the board has no filesystem for {path}. Format or mount one.")
    return root


@contextlib.contextmanager
def connect(port: str | None, options: PortOptions, progress: Progress | None = None) -> Iterator[Session]:
    repl = Repl(find_port(port), options)
    with contextlib.closing(repl):
        session = Session(repl, progress)
        repl.enter()
        try:
            session.open()
            yield session
        except BaseException:
            _close_quietly(session, is_orderly=session.link.is_idle)
            raise
        _close_quietly(session, is_orderly=True)


def _close_quietly(session: Session, is_orderly: bool) -> None:
    """The job's own outcome is what matters. The next command clears up whatever this one could not."""
    with contextlib.suppress(TinyArenaError):
        session.close(is_orderly)
