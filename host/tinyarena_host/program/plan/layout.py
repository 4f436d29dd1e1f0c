"""A program with an address for everything, in the form that the step tables need."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from itertools import pairwise

from tinyarena import dispatch

from ..steps import Argument, Buffer, Constant, Program, Scratch, Step, View, align
from .constants import ConstantPlan
from .memory import MemoryPlan

# A slice of `steps()` should stay under 300,000 Cortex-M4 instructions; costs are only guesses.
_SLICE_COST = 200_000
_MOST_SLICE_ROWS = 1 << 20  # so that the dispatcher can scale them
_CHANNEL_BLOCK = 4
SCRATCH_ALIGNMENT = 8


class UnsafePlan(AssertionError):
    """A fault in tinyarena, never in the model."""


@dataclass
class Layout:
    program: Program
    memory: MemoryPlan
    constants: ConstantPlan

    def __post_init__(self) -> None:
        self._jump_targets = self.program.jump_targets()
        self._in_chains = {index for chain in self.program.chains for index in chain.steps}

    def scratch_room(self, index: int) -> int:
        """The most scratch that step `index` can have without adding to the model's RAM."""
        return max(end - align(start, SCRATCH_ALIGNMENT) for start, end in self.memory.gaps[index])

    def scratch_offset(self, index: int, size: int) -> int:
        """The first gap that fits, or else the last one, which can grow past the tensors."""
        starts = [(align(start, SCRATCH_ALIGNMENT), end) for start, end in self.memory.gaps[index]]
        return next((start for start, end in starts if start + size <= end), starts[-1][0])

    def ram_bytes(self, steps: list[Step]) -> int:
        """Tensors, state and scratch, when `steps` stand in for the program's own. A step has at most one Scratch."""
        ends = [
            self.scratch_offset(index, view.storage.size) + view.storage.size
            for index, step in enumerate(steps)
            for _, view in step.views()
            if isinstance(view.storage, Scratch)
        ]
        return align(max([self.memory.size, *ends]), SCRATCH_ALIGNMENT)

    def round_rows(self, index: int) -> int:
        """How many rows of a step two cores may compute in any order: all, unless its output overlaps an input."""
        step = self.program.steps[index]
        buffers = {view.storage for _, view in step.views() if isinstance(view.storage, Buffer)}
        spans = sorted((self.memory.offsets[buffer], buffer.size) for buffer in buffers)
        overlaps = any(start + size > following for (start, size), (following, _) in pairwise(spans))
        return step.rows if step.shared_rows and not overlaps else step.shared_rows

    def ram_offset(self, view: View) -> int:
        assert isinstance(view.storage, Buffer)
        return self.memory.offsets[view.storage] + view.offset

    def argument_word(self, index: int, argument: Argument) -> int:
        """An argument of step `index` as one int32."""
        if isinstance(argument, float):
            return int(struct.unpack("<i", struct.pack("<f", argument))[0])
        if isinstance(argument, int):
            return argument
        storage = argument.storage
        if isinstance(storage, Constant):
            home = dispatch.BY_CHANNEL if storage.channel_bytes else dispatch.IN_CONSTANTS
            return (self.constants.steps[index].offsets[storage] + argument.offset) << 2 | home
        if isinstance(storage, Scratch):
            return (self.scratch_offset(index, storage.size) + argument.offset) << 2 | dispatch.IN_RAM
        return self.ram_offset(argument) << 2 | (dispatch.IN_BAND if argument.is_banded else dispatch.IN_RAM)

    def step_words(self, index: int, kernel: int, first_argument: int, variant: Step | None = None) -> list[int]:
        """Step `index` as a `Step` of arena.fbs. `kernel` and `first_argument` are up to the engine.

        A `variant` that stands in for the step may prefer another block of rows.
        """
        step, placed = self.program.steps[index], self.constants.steps[index]
        words = [0] * dispatch.STEP_WORDS
        words[dispatch.KERNEL] = kernel
        words[dispatch.FIRST_ARGUMENT] = first_argument
        words[dispatch.ROWS] = step.rows
        words[dispatch.CHANNELS] = step.channels
        words[dispatch.SLICE_ROWS], words[dispatch.SLICE_CHANNELS] = _slice_size(variant or step)
        if index in self._in_chains:
            words[dispatch.CLOCK] = self.memory.offsets[step.clock] // 4 if step.clock else dispatch.PACES_CHAIN
        else:
            words[dispatch.CLOCK] = dispatch.NO_CHAIN
        words[dispatch.FIRST_WINDOW] = placed.first_window
        words[dispatch.WINDOW_CHANNELS] = placed.window_channels
        words[dispatch.CHANNEL_BYTES] = max((constant.channel_bytes for constant in step.constants()), default=0)
        words[dispatch.JUMP_TARGET] = self._jump_targets[index]
        return words


def _slice_size(step: Step) -> tuple[int, int]:
    """As many whole blocks of rows as the budget allows; if not even one, then a part of its channels."""
    block = min(step.row_block, step.rows)
    block_cost = max(step.cost, 1) * block / step.rows
    if block_cost <= _SLICE_COST:
        return min(int(_SLICE_COST / block_cost) * block, _MOST_SLICE_ROWS), step.channels
    channels = int(step.channels * _SLICE_COST / block_cost)
    return block, max(channels - channels % _CHANNEL_BLOCK, min(channels, _CHANNEL_BLOCK), 1)
