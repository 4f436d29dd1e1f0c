"""Integer layers on the Cortex-M4, M7 and M33 whose inputs are not worth widening in scratch, or do not fit there.

They are dense, depthwise and transposed layers, and matrix products. Every factor fits a halfword without its zero
point, which SXTAB16 and UXTAB16 take off as they widen.
"""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from tinyarena.kernels.integer_products import sum_integer_products
from tinyarena.kernels.subset import Ints, wrap_i32

from ....program.steps import Step
from ...intrinsics import assembled, inline
from ...target import Target
from ...variants.products.finishing import finishing_constants, weight_zero_points
from ...variants.products.lane_sums import WORDS, Lanes
from ...variants.products.lanes import has_small_matrices, sum_in_chunks
from ...variants.products.pixels import has_tiny_groups, pixel_constants, sum_by_pixels, without_unused_fields
from ...variants.registry import specialise, variant
from .assembler import LR, LSL, SP
from .cpus import Dsp
from .lane_routine import CHUNK, INPUT, LEFT, OUTPUT_AT, SPARE, STRIDE, WEIGHT, LaneRoutine

_SUMS = (4, 5, 6, 7)
_EVEN, _ODD, _INPUT_OFFSETS, _WEIGHT_OFFSETS = 8, 9, 10, 11


class IntegerLanes(Lanes):
    input_bytes: int  # of one
    signed_inputs: int
    signed_weights: int
    # The negated zero point in each half. The field is there only if it is not zero.
    input_offsets: int
    weight_offsets: int


class _Routine(LaneRoutine):
    weight_pointers, weight_shift = (WEIGHT,), 0

    def __init__(self, constants: Mapping[str, int], slots: Mapping[str, int]) -> None:
        super().__init__(constants, slots)
        self.input_shift = constants["input_bytes"] - 1
        self._input_offsets = _INPUT_OFFSETS if "input_offsets" in slots else None
        self._weight_offsets = _WEIGHT_OFFSETS if "weight_offsets" in slots else None

    def prepare(self) -> None:
        for register, name in (self._input_offsets, "input_offsets"), (self._weight_offsets, "weight_offsets"):
            if register:
                self.field(register, name)
        if not self._weight_offsets:
            self.code.add_shifted(_WEIGHT_OFFSETS, STRIDE, STRIDE, LSL, 1)

    def clear_sums(self, lanes: int) -> None:
        for total in _SUMS[:lanes]:
            self.code.mov(total, LEFT)

    def products(self, lanes: int, count: int) -> None:
        code, is_signed = self.code, bool(self.constants["signed_weights"])
        has_own_inputs = self.is_depthwise and lanes > 1
        self._load_inputs(is_whole_chunk=has_own_inputs or count == CHUNK)
        for lane in reversed(range(lanes)):
            self._load_weights(lane, count, is_signed)
            if count == CHUNK:
                for odd_bytes, inputs in enumerate((_EVEN, _ODD)):
                    code.widen_bytes(SPARE, LR, bool(odd_bytes), is_signed, self._weight_offsets)
                    code.smlad(_SUMS[lane], SPARE, inputs, _SUMS[lane])
                continue
            if self._weight_offsets:
                code.add(LR, self._weight_offsets)
            place = lane if has_own_inputs else 0
            code.smlab(_SUMS[lane], LR, (_EVEN, _ODD)[place % 2], place > 1, _SUMS[lane])

    def _load_inputs(self, is_whole_chunk: bool) -> None:
        """Four inputs as two words of halves, or else one."""
        code, size, is_signed = self.code, self.constants["input_bytes"], bool(self.constants["signed_inputs"])
        moves = not self.is_depthwise
        if not is_whole_chunk:
            code.load(_EVEN, INPUT, size, is_signed, advancing=moves)
            if self._input_offsets:
                code.add(_EVEN, self._input_offsets)
        elif size == 1:
            code.load(_ODD, INPUT, 4, advancing=moves)
            code.widen_bytes(_EVEN, _ODD, False, is_signed, self._input_offsets)
            code.widen_bytes(_ODD, _ODD, True, is_signed, self._input_offsets)
        else:
            code.load(_ODD, INPUT, 4, advancing=moves)
            code.load(LR, INPUT, 4, advancing=moves, offset=0 if moves else 4)
            code.pack_bottoms(_EVEN, _ODD, LR)
            code.pack_tops(_ODD, _ODD, LR)

    def _load_weights(self, lane: int, size: int, is_signed: bool) -> None:
        """Into LR. Three strides have a register of their own unless the zero points need it."""
        if lane == 0:
            self.code.load(LR, WEIGHT, size, is_signed, advancing=True)
        elif lane < 3:
            self.code.load_indexed(LR, WEIGHT, STRIDE, lane - 1, size, is_signed)
        else:
            if self._weight_offsets:
                self.code.add_shifted(LR, STRIDE, STRIDE, LSL, 1)
            self.code.load_indexed(LR, WEIGHT, LR if self._weight_offsets else _WEIGHT_OFFSETS, 0, size, is_signed)

    def finish(self, lanes: int) -> None:
        self.code.ldr(LEFT, SP, OUTPUT_AT)
        self.code.stm(LEFT, _SUMS[:lanes])
        self.code.store(LEFT, SP, OUTPUT_AT)


@assembled(lambda constants, slots: _Routine(constants, slots).assemble())
def _sum_channels(
    step: IntegerLanes, source: Ints, weights: Ints, sums: Ints, channel: int, count: int, lines: int, columns: int
) -> None: ...


@inline
def _channels(
    step: IntegerLanes, source: Ints, weights: Ints, target: Ints, first: int, count: int, lines: int, columns: int
) -> None:
    sum_in_chunks(step, source, weights, target, first, count, lines, columns, _sum_channels)


def sum_in_halves(step: IntegerLanes) -> None:
    sum_by_pixels(step, _channels)


def factors_fit_halves(step: Step) -> bool:
    is_long_input = step.view("source").dtype.itemsize > 1 and step.number("input_zero_point") != 0
    return step.view("weights").dtype.itemsize == 1 and not is_long_input and not step.number("is_long")


@variant(sum_integer_products, on=Dsp)
def _in_halves(step: Step, cpu: Target, room: int) -> Step | None:
    if has_small_matrices(step) or has_tiny_groups(step):
        return None
    zero_points, source = weight_zero_points(step), step.view("source").dtype
    if zero_points is None or np.ptp(zero_points) or not factors_fit_halves(step):
        return None
    shape = pixel_constants(step)
    if shape["is_depthwise"]:
        if not step.number("weights_in_records"):
            return None  # a channel's weights are not adjacent
        shape["lanes"] = CHUNK  # since that many inputs are loaded at once
    constants = {
        **shape,
        **finishing_constants(step, cpu),
        "arithmetic": WORDS,
        "input_bytes": source.itemsize,
        "signed_inputs": source.kind == "i",
        "signed_weights": step.view("weights").dtype.kind == "i",
    }
    zeros = {"input_offsets": step.number("input_zero_point"), "weight_offsets": int(zero_points[0])}
    offsets = {name: wrap_i32((-zero & 0xFFFF) * 0x10001) for name, zero in zeros.items() if zero}
    return without_unused_fields(specialise(step, sum_in_halves, constants, **offsets), "input_zero_point")
