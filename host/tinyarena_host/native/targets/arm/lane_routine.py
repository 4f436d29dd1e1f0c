"""The loops that the assembled routines for floats and for integers share: channels of a pixel side by side."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from ...variants.products.pixels import ADJACENT, SCATTERED
from .assembler import EQ, LR, LSL, NE, PC, SP
from .wide_assembler import GE, LT, WideThumb

CHUNK = 4  # adjacent pairs in a round of the innermost loop
LEFT, INPUT, WEIGHT, STRIDE, SPARE = 0, 1, 2, 3, 12  # LEFT is the step at first. STRIDE is in bytes, between lanes.
_SAVED = (*range(4, 12), LR)
# Bytes into the frame: where the next block starts, the pairs in a run, and what is skipped after a run and a line.
_SOURCE_AT, _WEIGHTS_AT, OUTPUT_AT, _LENGTH_AT, _RUN_SKIPS_AT, _LINE_SKIPS_AT = 0, 4, 8, 12, 16, 24
_LINES_LEFT_AT, _RUNS_LEFT_AT, _FRAME = 32, 36, 40
EXTRA_AT, _COUNT_AT, _LINES_AT, _COLUMNS_AT = (_FRAME + 4 * len(_SAVED) + 4 * index for index in range(4))


class LaneRoutine(ABC):
    """(step, source, weights, output, an extra argument, count, lines, columns). SPARE and LR are anybody's."""

    weight_pointers: tuple[int, ...]  # of the lanes that have their own
    input_shift: int  # from elements to bytes
    weight_shift: int

    def __init__(self, constants: Mapping[str, int], slots: Mapping[str, int]) -> None:
        self.code, self.constants, self.slots = WideThumb(), constants, slots
        self.is_depthwise, self._is_flat = constants["is_depthwise"], constants["is_flat"]
        self._has_runs = constants["spacing"] != ADJACENT and not self._is_flat

    @abstractmethod
    def prepare(self) -> None:
        """Read what is needed of the step."""

    @abstractmethod
    def clear_sums(self, lanes: int) -> None:
        """LEFT is zero."""

    @abstractmethod
    def products(self, lanes: int, count: int) -> None:
        """Take `count` adjacent pairs in each lane, and move on. In a depthwise layer only the weights move on."""

    @abstractmethod
    def finish(self, lanes: int) -> None: ...

    def assemble(self) -> bytes:
        code = self.code
        self._begin()
        code.ldr(LEFT, SP, _COUNT_AT)
        if (lanes := self.constants["lanes"]) > 1:
            code.subs_constant(LEFT, LEFT, lanes)
            few = code.branch_far_forward(LT)
            with self._counted(_COUNT_AT, lanes, GE):
                self._block(lanes)
            code.land_far(few)
        code.immediate("adds", LEFT, lanes if lanes > 1 else 0)
        done = code.branch_far_forward(EQ)
        with self._counted(_COUNT_AT):
            self._block(1)
        code.land_far(done)
        code.drop_words(_FRAME // 4)
        code.pop((*_SAVED[:-1], PC))
        return code.code()

    def field(self, register: int, name: str) -> None:
        self.code.ldr(register, LEFT, self.slots[name])

    @contextmanager
    def _counted(self, at: int | None, step: int = 1, condition: int = NE) -> Iterator[None]:
        """A loop that counts LEFT down. With `at`, the count is kept in the frame meanwhile."""
        start = self.code.here()
        if at is not None:
            self.code.store(LEFT, SP, at)
        yield
        if at is not None:
            self.code.ldr(LEFT, SP, at)
        self.code.subs_constant(LEFT, LEFT, step)
        self.code.branch_back(condition, start)

    def _begin(self) -> None:
        code, length, run_skips, line_skips, columns = self.code, 4, (5, 6), (7, 8), 9
        code.push(_SAVED)
        self.field(length, "group_inputs")
        if self._is_flat:
            code.reserve_words((_FRAME - _RUN_SKIPS_AT) // 4)
            code.push((1, 2, 3, length))
        else:
            code.ldr(columns, SP, _COLUMNS_AT - _FRAME)
            for kind, run_skip, line_skip in zip(("input", "weight"), run_skips, line_skips, strict=True):
                self.field(run_skip, f"{kind}_column")
                self.field(line_skip, f"{kind}_line")
                code.mls(line_skip, columns, run_skip if self._has_runs else length, line_skip)
                if self._has_runs and not self.is_depthwise:
                    code.sub(run_skip, run_skip, length)
            if not self._has_runs:
                code.mul(length, length, columns)
            code.reserve_words((_FRAME - _LINES_LEFT_AT) // 4)
            code.push((1, 2, 3, length, *run_skips, *line_skips))
        self.field(STRIDE, "weight_channel")
        if (factor := self.constants["channel_step"] << self.weight_shift) > 1:
            code.immediate("movs", length, factor)
            code.mul(STRIDE, STRIDE, length)
        self.prepare()

    def _block(self, lanes: int) -> None:
        code = self.code
        code.ldrd(INPUT, WEIGHT, SP, _SOURCE_AT)
        code.add_shifted(LEFT, WEIGHT, STRIDE, LSL, lanes.bit_length() - 1)
        if lanes == 3:
            code.add(LEFT, STRIDE)
        code.store(LEFT, SP, _WEIGHTS_AT)
        for previous, pointer in zip(self.weight_pointers, self.weight_pointers[1:lanes], strict=False):
            code.add_shifted(pointer, previous, STRIDE)
        if self.is_depthwise:
            code.add_constant(LEFT, INPUT, lanes << self.input_shift)
            code.store(LEFT, SP, _SOURCE_AT)
        code.immediate("movs", LEFT, 0)
        self.clear_sums(lanes)
        if self._is_flat:
            self._run(lanes)
        else:
            code.ldr(LEFT, SP, _LINES_AT)
            code.immediate("cmp", LEFT, 0)
            no_pairs = code.branch_far_forward(EQ)
            with self._counted(_LINES_LEFT_AT):
                self._line(lanes)
                self._skip(lanes, _LINE_SKIPS_AT)
            code.land_far(no_pairs)
        self.finish(lanes)

    def _line(self, lanes: int) -> None:
        code = self.code
        if not self._has_runs:
            self._run(lanes)
            return
        code.ldr(LEFT, SP, _COLUMNS_AT)
        if self.is_depthwise:
            code.ldr(SPARE, SP, _RUN_SKIPS_AT)
            with self._counted(None):
                self.products(lanes, 1)
                code.add_shifted(INPUT, INPUT, SPARE, LSL, self.input_shift)
            return
        with self._counted(None if self.constants["spacing"] == SCATTERED else _RUNS_LEFT_AT):
            self._run(lanes)
            self._skip(lanes, _RUN_SKIPS_AT)

    def _skip(self, lanes: int, at: int) -> None:
        self.code.ldrd(SPARE, LR, SP, at)
        self.code.add_shifted(INPUT, INPUT, SPARE, LSL, self.input_shift)
        for pointer in self.weight_pointers[:lanes]:
            self.code.add_shifted(pointer, pointer, LR, LSL, self.weight_shift)

    def _run(self, lanes: int) -> None:
        code = self.code
        if self.constants["spacing"] == SCATTERED:
            self.products(lanes, 1)
            return
        code.ldr(LEFT, SP, _LENGTH_AT)
        code.subs_constant(LEFT, LEFT, CHUNK)
        short = code.branch_forward(LT)
        with self._counted(None, CHUNK, GE):
            self.products(lanes, CHUNK)
        code.land(short)
        code.immediate("adds", LEFT, CHUNK)
        done = code.branch_forward(EQ)
        with self._counted(None):
            self.products(lanes, 1)
        code.land(done)
