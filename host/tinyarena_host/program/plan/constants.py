"""Lay the constants out in the order of use, and divide them into the windows through which they can be streamed."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from tinyarena.dispatch import SUM_FACTOR, WINDOW_ALIGNMENT

from ..steps import Constant, Program, Step, align

_ALIGNMENT = 8
_CHANNEL_BLOCK = 4


@dataclass(frozen=True)
class Window:
    offset: int
    size: int
    total: int  # the dispatcher's `window_sum`


@dataclass(frozen=True)
class PlacedConstants:
    """One step's constants. They lie together, so that one read fetches them."""

    offsets: dict[Constant, int]
    first_window: int  # -1 if there are none
    window_channels: int  # all of the step's channels, unless it is split over several windows


@dataclass
class ConstantPlan:
    data: bytes
    steps: list[PlacedConstants]
    windows: list[Window]

    @property
    def window_bytes(self) -> int:
        return max((window.size for window in self.windows), default=0)


def constant_bytes(step: Step) -> int:
    return sum(align(len(constant.data), _ALIGNMENT) for constant in step.constants())


def least_window(step: Step) -> int:
    """The smallest window that the step can run with."""
    constants = step.constants()
    if len(constants) == 1 and constants[0].channel_bytes:
        return align(constants[0].channel_bytes, _ALIGNMENT)
    return constant_bytes(step)


@dataclass
class _Packer:
    limit: int
    data: bytearray = field(default_factory=bytearray)
    spans: list[tuple[int, int]] = field(default_factory=list)  # each window's start and end
    last_is_open: bool = False

    def add(self, step: Step) -> tuple[list[int], int, int]:
        """The constants' offsets, their first window, and the channels in each window."""
        start, offsets = len(self.data), []
        for constant in step.constants():
            offsets.append(len(self.data))
            self.data += constant.data.ljust(align(len(constant.data), _ALIGNMENT), b"\0")
        end = len(self.data)
        if end - start > self.limit:
            return offsets, len(self.spans), self._split(step, start, end)
        if self.last_is_open and end - self.spans[-1][0] <= self.limit:
            start = self.spans.pop()[0]
        self.spans.append((start, end))
        self.last_is_open = True
        return offsets, len(self.spans) - 1, step.channels

    def keep_together(self, size: int) -> None:
        """The next `size` bytes go in one window."""
        self.last_is_open = self.last_is_open and len(self.data) + size - self.spans[-1][0] <= self.limit

    def _split(self, step: Step, start: int, end: int) -> int:
        channel_bytes = step.constants()[0].channel_bytes
        channels = self.limit // channel_bytes
        if channels > _CHANNEL_BLOCK:
            channels -= channels % _CHANNEL_BLOCK
        firsts = range(start, start + step.channels * channel_bytes, channels * channel_bytes)
        self.spans += [(first, min(first + channels * channel_bytes, end)) for first in firsts]
        self.last_is_open = False
        return channels


def plan_constants(program: Program, window_limit: int) -> ConstantPlan:
    """Steps with more than `window_limit` bytes of constants are split by channel. Equal constants are stored once.

    A chain comes back to its steps in every round, so they share one window.
    """
    packer = _Packer(window_limit)
    known: dict[object, tuple[list[int], int, int]] = {}
    placed = []
    chain_bytes = {
        chain.steps[0]: sum(constant_bytes(program.steps[index]) for index in chain.steps) for chain in program.chains
    }
    in_chains = {index for chain in program.chains for index in chain.steps}
    for index, step in enumerate(program.steps):
        if index in chain_bytes:
            packer.keep_together(chain_bytes[index])
        constants = step.constants()
        if not constants:
            placed.append(PlacedConstants({}, -1, step.channels))
            continue
        contents = (step.channels, *((constant.data, constant.channel_bytes) for constant in constants))
        if contents not in known or index in in_chains:
            known[contents] = packer.add(step)
        offsets, first_window, channels = known[contents]
        placed.append(PlacedConstants(dict(zip(constants, offsets, strict=True)), first_window, channels))

    sizes = [(start, align(end - start, WINDOW_ALIGNMENT)) for start, end in packer.spans]
    data = bytes(packer.data).ljust(max((start + size for start, size in sizes), default=0), b"\0")
    return ConstantPlan(data, placed, [Window(start, size, _sum(data[start : start + size])) for start, size in sizes])


def _sum(window: bytes) -> int:
    words = np.frombuffer(window, "<u4")
    powers = np.ones(len(words), np.uint32)
    powers[1:] = np.cumprod(np.full(max(len(words) - 1, 0), SUM_FACTOR, np.uint32), dtype=np.uint32)
    return int(np.array((words * powers[::-1]).sum(dtype=np.uint32)).view(np.int32))
