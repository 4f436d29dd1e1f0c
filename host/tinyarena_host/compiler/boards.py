"""Boards that can be named, and whether a model fits them. The figures are typical; `deploy` asks the real board."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from tinyarena.kernels import features, frames, listening, motion
from tinyarena.loading import LEAST_ROOM, LISTENER_BYTES, MOST_ROOM

from .. import native
from ..arena import package
from ..arena.package.flash import flash_bytes
from ..graph.errors import TinyArenaError
from . import budget
from .build import Build
from .export import arena_of
from .footprint import LOADING_BYTES, measure_ram, package_modules

_KIB = 1024
# The modules behind `predict` and `top`, and behind one sensor helper, with their small objects.
_PREDICT_BYTES = 3_500
_SENSOR_BYTES = 7_000


@dataclass(frozen=True)
class KnownBoard:
    name: str
    title: str
    arch: str
    mhz: int
    heap: int  # free, under stock MicroPython
    filesystem: int
    slowness: float  # its cycles for each instruction that a Cortex-M4 executes, on the benchmark models
    cycles_per_read_byte: float  # of streamed weights
    block: int = 4096  # of the filesystem
    largest_block: int | None = None  # where the heap is in pieces
    timed_as: str | None = None  # another board, if this one's emulator is seldom installed


def _board(name: str, title: str, like: KnownBoard, **differences: Any) -> KnownBoard:
    return replace(like, name=name, title=title, **differences)


_PYBOARD = KnownBoard("pyboard", "Pyboard (STM32F405)", "armv7emsp", 168, 100 * _KIB, 95 * _KIB, 1.3, 6, block=512)
_PICO = KnownBoard("pico", "Raspberry Pi Pico", "armv6m", 125, 226 * _KIB, 1400 * _KIB, 4.0, 14.5)
_PICO_2 = KnownBoard("pico2", "Raspberry Pi Pico 2", "armv7emsp", 150, 470 * _KIB, 3000 * _KIB, 1.3, 12)
_ESP32 = KnownBoard("esp32", "ESP32", "xtensawin", 160, 160 * _KIB, 2000 * _KIB, 2.4, 30, 4096, 100 * _KIB, "pyboard")

BOARDS = {
    board.name: board
    for board in (
        _PYBOARD,
        _ESP32,
        _board("esp32-c3", "ESP32-C3", _ESP32, arch="rv32imc", slowness=3.2, timed_as=None),
        _board("pico-w", "Raspberry Pi Pico W", _PICO, heap=170 * _KIB, filesystem=840 * _KIB),
        _board("nrf52840", "nRF52840", _PYBOARD, mhz=64, heap=200 * _KIB, filesystem=56 * _KIB, block=4096),
        _PICO,
        _board("esp32-s3", "ESP32-S3", _ESP32, heap=240 * _KIB, largest_block=150 * _KIB),
        _board("pico2-w", "Raspberry Pi Pico 2 W", _PICO_2, heap=430 * _KIB, filesystem=2500 * _KIB),
        _PICO_2,
        _board("esp32-s3-psram", "ESP32-S3 with 2 MB of PSRAM", _ESP32, heap=2000 * _KIB, largest_block=None),
    )
}


@dataclass(frozen=True)
class Fit:
    board: KnownBoard
    build: Build  # with the plan that the board would get or, if none fits, the smallest
    weights: str  # "ram" or "file"
    model_bytes: int
    helper_bytes: int
    reserved_bytes: int
    largest_block: int
    flash_bytes: int

    @property
    def ram_bytes(self) -> int:
        return self.model_bytes + self.helper_bytes + LOADING_BYTES + self.reserved_bytes

    def shortages(self) -> dict[str, str]:
        """A message for each thing of which the board has too little."""
        board, advice = self.board, budget.advice(self.build)
        block = board.largest_block if board.largest_block and self.ram_bytes <= board.heap else math.inf
        needs = (
            ("RAM", self.ram_bytes, board.heap, advice),
            ("RAM in one block", self.largest_block, block, advice),
            ("flash", self.flash_bytes, board.filesystem, "Use fewer weights"),
        )
        return {
            what: f"it needs {needed:,} bytes of {what}, and about {free:,} are free. {remedy}."
            for what, needed, free, remedy in needs
            if needed > free
        }


def find_board(name: str) -> KnownBoard:
    spellings = {known.replace("-", ""): board for known, board in BOARDS.items()}
    if board := spellings.get("".join(filter(str.isalnum, name.lower()))):
        return board
    raise TinyArenaError(f"there is no target {name!r}. Choose from {', '.join(sorted(BOARDS))}.")


def board_like(arch: str, mhz: int | None = None) -> KnownBoard:
    """A board with this CPU, for estimates of time. Where none is known, a Pyboard stands in."""
    board = next((board for board in BOARDS.values() if board.arch == arch), _PYBOARD)
    return replace(board, arch=arch, mhz=mhz or board.mhz)


def usual_room(heap: int) -> int:
    """What weights="auto" leaves free for the user's program."""
    return min(max(heap // 4, LEAST_ROOM), MOST_ROOM)


def program_room(build: Build, heap: int) -> int:
    """What a plan should leave free, unless the user has set a budget.

    The source of a streamed input, such as a camera's frame, may be as large as the input, and in RAM while it loads.
    """
    if build.most_ram:
        return 0
    if not build.streams_input:
        return usual_room(heap)
    return usual_room(heap) + build.graph.inputs[0].byte_size + _PREDICT_BYTES + _SENSOR_BYTES + LOADING_BYTES


def keeps_weights_in_ram(build: Build, arch: str, heap: int) -> bool:
    """As weights="auto" decides. It sets a fixed amount aside for a listener."""
    own = measure_ram(replace(build, nested={}), arch)["ram"].total
    return own + LISTENER_BYTES * ("frontend" in build.nested) + usual_room(heap) <= heap


def fit_board(build: Build, board: KnownBoard, reserved_bytes: int = 0) -> Fit:
    """The fastest plan that leaves a program room, or else the least. Weights go where "auto" puts them."""
    helpers = _helper_bytes(build, board.arch)
    least_room = helpers + LOADING_BYTES + reserved_bytes
    room = max(usual_room(board.heap), least_room)
    found = budget.fit(build, board.arch, board.heap - max(program_room(build, board.heap), least_room))
    if not found or (board.largest_block and found.layout.memory.size > board.largest_block):
        found = budget.least_ram(build)
    needs = measure_ram(found, board.arch)
    has_room = needs["ram"].total + room <= board.heap and needs["ram"].weights <= (board.largest_block or board.heap)
    has_room &= keeps_weights_in_ram(found, board.arch, board.heap)
    weights = "ram" if has_room or needs["ram"].total <= needs["file"].total else "file"
    files = package.compile_modules(package_modules(found, native=True))
    flash = flash_bytes(files, len(arena_of(found, [board.arch])), board.block)
    need = needs[weights]
    return Fit(board, found, weights, need.total, helpers, reserved_bytes, need.largest_block, flash)


def _helper_bytes(build: Build, arch: str) -> int:
    """`Window` and `Listener` collect a copy of the input, and a library's features may need a window's levels."""
    size = _PREDICT_BYTES + sum(len(native.compile_helper(helper, arch).code) for helper in build.helpers)
    collects = motion.ATTACHMENT in build.attachments or listening.ATTACHMENT in build.attachments
    if collects or frames.ATTACHMENT in build.attachments:
        size += _SENSOR_BYTES
    if collects:
        size += sum(each.graph.inputs[0].byte_size for each in (build, *build.nested.values()))
    if settings := build.attachments.get(features.ATTACHMENT):
        words = np.frombuffer(settings, "<i4")
        size += int(words[features.LEVELS_BYTES] + words[features.MEMORY_BYTES])
        size += len(settings) + len(build.attachments[features.MATRIX_ATTACHMENT])
    return size
