"""Describe the boards that are plugged in."""

from __future__ import annotations

from dataclasses import dataclass, replace

from ..board.ports import PortOptions, likely_ports
from ..board.session import Session, connect, root_of
from ..graph.errors import TinyArenaError

_SCAN_SECONDS = 4.0  # for each port; a port that is named gets the usual time to boot


@dataclass(frozen=True)
class BoardInfo:
    """Sizes are in bytes. If `problem` says why the board could not be asked, only `port` is known."""

    port: str
    problem: str | None = None
    firmware: str = ""
    machine: str = ""
    arch: str | None = None  # of the machine code that it would get
    engine: str = ""
    ram_free: int = 0
    largest_block: int = 0
    flash_free: int = 0
    flash_size: int = 0
    romfs_size: int = 0


def boards(
    *,
    port: str | None = None,
    baud: int | None = None,
    dtr: bool | None = None,
    rts: bool | None = None,
    timeout: float | None = None,
) -> list[BoardInfo]:
    """Every USB serial port that looks like a board, or just `port`."""
    options = PortOptions.take({"baud": baud, "dtr": dtr, "rts": rts, "timeout": timeout})
    if port is not None:
        return [_ask(port, options)]
    found = []
    for candidate in likely_ports():
        try:
            found.append(_ask(candidate.device, replace(options, timeout=timeout or _SCAN_SECONDS)))
        except TinyArenaError as error:
            found.append(BoardInfo(candidate.device, str(error)))
    return found


def _ask(port: str, options: PortOptions) -> BoardInfo:
    with connect(port, options) as session:
        return _describe(session)


def _describe(session: Session) -> BoardInfo:
    free, largest = session.heap()
    filesystems = session.filesystems()
    flash = filesystems[root_of(session.home, filesystems)] if filesystems else None
    return BoardInfo(
        port=session.repl.name,
        firmware=session.firmware,
        machine=session.machine,
        arch=session.arch,
        engine="native" if session.arch else "python",
        ram_free=free,
        largest_block=largest,
        flash_free=flash.free_blocks * flash.block if flash else 0,
        flash_size=flash.blocks * flash.block if flash else 0,
        romfs_size=session.rom_bytes(),
    )
