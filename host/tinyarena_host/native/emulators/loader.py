"""What the emulators of a board's CPU share: a call's buffers go into the emulated memory, and come back after it."""

from __future__ import annotations

import struct
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from tinyarena.native import CONVENTION

from ...graph.errors import TinyArenaError
from .. import entry, mpy

_GUARD = b"\xa5" * 32  # around each buffer, to catch a stray store
_ALIGNMENT = 16
_TABLE_WORDS = 16  # the function object, its context, its constants and the firmware's table, one after another
FUNCTION_OBJECT, ARGUMENTS = 0, 4 * _TABLE_WORDS  # offsets in a call's data


class EmulationFault(TinyArenaError):
    """The machine code did what would crash a board, or damage its memory."""


class Run(NamedTuple):
    """A straight piece of machine code."""

    offset: int
    instructions: tuple[tuple[str, str], ...]  # name and operands
    jumps: bool  # it is left by a taken branch


@dataclass
class _Overlap:
    """Buffers that overlap on the host do so in the emulator too."""

    start: int
    end: int
    buffers: list[tuple[int, memoryview]]
    offset: int = 0


class EmulatedLoader(ABC):
    """The firmware's conversions are stand-ins that return their argument, so objects are addresses and plain ints."""

    convention = CONVENTION
    data_address: int
    identity_address: int  # of a function that returns its first argument

    def __init__(self, name: str, arch: int) -> None:
        self.arch_name = name
        self.archs = (arch,)
        self.runs: Counter[Run] | None = None  # while it is a Counter, calls count in it what they run

    def link(self, file: BinaryIO, offset: int, size: int) -> Callable[..., int]:
        file.seek(offset)
        return partial(self._call, self.load(mpy.unwrap(bytes(file.read(size)), self.archs[0])))

    @abstractmethod
    def load(self, code: bytes) -> int:
        """Put the code into memory, and return its address."""

    @abstractmethod
    def execute(self, address: int, data: bytes, argument_count: int) -> tuple[int, bytes]:
        """Call the code with `data` at `data_address`. Returns its result and what has become of the data."""

    def _call(self, address: int, *arguments: Any) -> int:
        arguments = tuple(int(each) if isinstance(each, np.integer) else each for each in arguments)
        views = {index: memoryview(each) for index, each in enumerate(arguments) if not isinstance(each, int)}
        views = {index: view.cast("B") if view.nbytes else memoryview(b"") for index, view in views.items()}
        regions = _overlaps(views)
        data = bytearray(ARGUMENTS + 4 * len(arguments))
        words = [each if isinstance(each, int) else 0 for each in arguments]
        for region in regions:
            # A board's allocator aligns what Python's has aligned, so only a view's own offset may misalign it.
            data += _GUARD + _GUARD[: (region.start - len(data)) % _ALIGNMENT]
            region.offset = len(data)
            data += bytes(region.end - region.start) + _GUARD
            for index, view in region.buffers:
                at = region.offset + _host_address(view) - region.start
                data[at : at + len(view)] = view
                words[index] = self.data_address + at
        struct.pack_into(f"<{_TABLE_WORDS + len(words)}I", data, 0, *self._tables(), *(w & 0xFFFFFFFF for w in words))
        result, changed = self.execute(address, bytes(data), len(arguments))
        for index, view in views.items():
            at = words[index] - self.data_address
            if not view.readonly:
                view[:] = data[at : at + len(view)] = changed[at : at + len(view)]
        if data != changed:
            raise EmulationFault(f"the {self.arch_name} code wrote outside its writable buffers.")
        return (result + 2**31) % 2**32 - 2**31

    def _tables(self) -> list[int]:
        context, constants, functions = 4, 8, 9
        words = [0] * _TABLE_WORDS
        words[entry.CONTEXT_IN_FUNCTION] = self.data_address + 4 * context
        words[context + entry.CONSTANTS_IN_CONTEXT] = self.data_address + 4 * constants
        words[constants] = self.data_address + 4 * functions
        words[functions + entry.FROM_OBJECT] = words[functions + entry.TO_OBJECT] = self.identity_address
        return words


def _host_address(view: memoryview) -> int:
    return int(np.frombuffer(view, np.uint8).__array_interface__["data"][0])


def _overlaps(views: dict[int, memoryview]) -> list[_Overlap]:
    regions: list[_Overlap] = []
    for start, index in sorted((_host_address(view), index) for index, view in views.items()):
        if not regions or start >= regions[-1].end:
            regions.append(_Overlap(start, start, []))
        regions[-1].end = max(regions[-1].end, start + len(views[index]))
        regions[-1].buffers.append((index, views[index]))
    return sorted(regions, key=lambda region: min(index for index, _ in region.buffers))
