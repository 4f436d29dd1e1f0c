"""Whether a model would fit some common boards. Their figures are rough; `deploy` asks the real board."""

from __future__ import annotations

from dataclasses import dataclass

from tinyarena.loading import LEAST_ROOM, MOST_ROOM

from .. import native
from ..compiler.build import Build
from ..compiler.footprint import Footprint, measure_footprint

_KIB = 1024


@dataclass(frozen=True)
class CommonBoard:
    name: str
    arch: str
    heap: int  # free, under stock MicroPython
    filesystem: int
    largest_block: int | None = None  # where the heap is in pieces


COMMON_BOARDS = (
    CommonBoard("Pyboard (STM32F405)", "armv7emsp", 100 * _KIB, 112 * _KIB),
    CommonBoard("ESP32", "xtensawin", 160 * _KIB, 2000 * _KIB, largest_block=100 * _KIB),
    CommonBoard("ESP32-C3", "rv32imc", 160 * _KIB, 2000 * _KIB, largest_block=100 * _KIB),
    CommonBoard("Raspberry Pi Pico W", "armv6m", 170 * _KIB, 840 * _KIB),
    CommonBoard("Raspberry Pi Pico", "armv6m", 220 * _KIB, 1400 * _KIB),
    CommonBoard("Raspberry Pi Pico 2", "armv7emsp", 470 * _KIB, 3000 * _KIB),
    CommonBoard("ESP32-S3 with 2 MB of PSRAM", "xtensawin", 2000 * _KIB, 2000 * _KIB),
)


@dataclass(frozen=True)
class Fit:
    board: CommonBoard
    ram: int  # needed, with the weights where `verdict` says
    flash: int
    fits: bool
    verdict: str


def fit_common_boards(build: Build) -> list[Fit]:
    archs = dict.fromkeys(board.arch for board in COMMON_BOARDS)
    footprints = {arch: measure_footprint(build, arch if arch in native.ARCHS else None) for arch in archs}
    return [_fit(board, footprints[board.arch]) for board in COMMON_BOARDS]


def _fit(board: CommonBoard, footprint: Footprint) -> Fit:
    """The weights go where `weights="auto"` would put them."""
    flash = footprint.flash_bytes
    engine = "" if board.arch in native.ARCHS else ", on the slow python engine"
    homes = (("ram", "in RAM", min(max(board.heap // 4, LEAST_ROOM), MOST_ROOM)), ("file", "streamed", LEAST_ROOM))
    for home, where, room in homes:
        need = footprint.ram[home]
        if need.total + room <= board.heap and need.largest_block <= (board.largest_block or board.heap):
            fits = flash <= board.filesystem
            return Fit(
                board, need.total, flash, fits, f"Fits, with weights {where}{engine}" if fits else "Too little flash"
            )
    need = min(footprint.ram["ram"], footprint.ram["file"], key=lambda need: need.total)
    verdict = "No block of RAM is large enough" if need.total + LEAST_ROOM <= board.heap else "Too little RAM"
    return Fit(
        board, need.total, flash, False, verdict + (", and too little flash" if flash > board.filesystem else "")
    )
