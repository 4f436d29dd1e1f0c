"""The inner loops of `variants/paired.py` for the Cortex-M0, by hand: LLVM keeps no sums in the high registers.

Signed bytes load only as [base + index], so an index counts up to zero from the runs' ends, and also ends the loop.
For each weight, the spread columns have a word of the first pair of pixels and one of the second.
"""

from __future__ import annotations

from collections.abc import Mapping

from tinyarena.kernels import convolution
from tinyarena.kernels.subset import Ints

from ....program.steps import Step
from ...intrinsics import advance, assembled, inline, noinline
from ...target import Target
from ...variants.blocks import Blocks, convolve_in_blocks, single_by_fours
from ...variants.convolutions import in_blocks
from ...variants.paired import OFFSET
from ...variants.registry import variant
from ...variants.rounding import GENERAL, RECTIFIED
from .assembler import ALWAYS, EQ, LE, LR, NE, PC, SP, Thumb1
from .cpus import CortexM0

_HIGH = (8, 9, 10, 11)
_LOW_SAVED = (4, 5, 6, 7)
_OFFSETS = 12

# Byte offsets on the stack of `_multiply_code`, in the order of its pushes.
_ZERO_POINT, _SPREAD, _SPREAD_END, _STRIDE, _START, _ENTRANCE, _TARGET, _TARGET_END = range(0, 32, 4)
_FRAME_WORDS = 8
_UNROLLED_GROUPS = 4


def enter(code: Thumb1) -> None:
    code.push((*_LOW_SAVED, LR))
    for low, high in zip(_LOW_SAVED, _HIGH, strict=True):
        code.mov(low, high)
    code.push(_LOW_SAVED)


def leave(code: Thumb1) -> bytes:
    code.pop(_LOW_SAVED)
    for low, high in zip(_LOW_SAVED, _HIGH, strict=True):
        code.mov(high, low)
    code.pop((*_LOW_SAVED, PC))
    return code.code()


def load_field(code: Thumb1, register: int, offset: int) -> None:
    """From the record at r0, whose later fields lie beyond the reach of LDR."""
    if offset < 128:
        code.ldr(register, 0, offset)
    else:
        code.immediate("movs", register, offset)
        code.add(register, 0)
        code.ldr(register, register, 0)


def _spread_code(constants: Mapping[str, int], slots: Mapping[str, int]) -> bytes:
    """(step, first, second, spread)"""
    code, index, first, second, spread, upper = Thumb1(), 4, 1, 2, 3, 0
    code.push((4, 5, LR))
    load_field(code, index, slots["groups"])
    code.shift("lsls", index, index, 2)
    code.add(first, index)
    code.add(second, index)
    code.unary("negs", index, index)
    loop = code.here()
    for at in range(4):
        code.binary("ldrsb", 5, first, index)
        code.binary("ldrsb", upper, second, index)
        code.shift("lsls", upper, upper, 16)
        code.add(5, upper)
        code.store(5, spread, 8 * at)
        if at == 3:
            code.immediate("adds", spread, 32)
        code.immediate("adds", index, 1)
    code.branch_back(NE, loop)
    code.pop((4, 5, PC))
    return code.code()


def _products(code: Thumb1) -> None:
    """Of one word of weights. r4 walks the weights, and r7 the spread columns."""
    weight, word = 5, 6
    code.ldm(4, (word,))
    for at in range(4):
        if at % 2 == 0:
            code.ldm(7, (0, 1, 2, 3))
        if at == 0:
            code.unary("sxtb", weight, word)
        else:
            if at < 3:
                code.shift("lsls", weight, word, 24 - 8 * at)
            code.shift("asrs", weight, weight if at < 3 else word, 24)
        for pair in range(2):
            code.unary("muls", at % 2 * 2 + pair, weight)
        for pair, (words, uppers) in enumerate((_HIGH[:2], _HIGH[2:]) * (at % 2)):
            code.add(pair, pair + 2)
            code.add(pair, _OFFSETS)
            code.add(words, pair)
            code.shift("lsrs", pair, pair, 16)
            code.add(uppers, pair)


def _load_sum(code: Thumb1, pixel: int) -> None:
    """Into r0."""
    words, uppers = _HIGH[pixel & 2 : (pixel & 2) + 2]
    code.mov(0, uppers)
    if pixel % 2 == 0:
        code.shift("lsls", 0, 0, 16)
        code.mov(1, words)
        code.binary("subs", 0, 1, 0)


def _scale(code: Thumb1) -> None:
    """r0 becomes scale_q31(r0, (r5 << 16) + r6), from four products of signed halves."""
    upper, lower, middle = 0, 1, 2
    code.unary("sxth", lower, 0)
    code.binary("subs", upper, 0, lower)
    code.shift("asrs", upper, upper, 15)  # doubled
    code.mov(middle, lower)
    code.unary("muls", middle, 6)
    code.shift("asrs", middle, middle, 16)
    code.unary("muls", lower, 5)
    code.add(middle, lower)
    code.shift("asrs", lower, upper, 1)
    code.unary("muls", lower, 6)
    code.add(middle, lower)
    code.shift("asrs", middle, middle, 14)
    code.immediate("adds", middle, 1)
    code.shift("asrs", middle, middle, 1)
    code.unary("muls", upper, 5)
    code.add(upper, middle)


def split_scaling(code: Thumb1) -> None:
    """From a multiplier in r5 and a shift in r7, make what `store_output` needs in r5, r6 and r7."""
    code.unary("sxth", 6, 5)
    code.shift("lsrs", 5, 5, 15)
    code.immediate("adds", 5, 1)
    code.shift("lsrs", 5, 5, 1)
    code.unary("mvns", 7, 7)


def store_output(code: Thumb1, rounding: int, scaling: int | None = None) -> None:
    """r0 is the sum and r3 the target. LR is twice the zero point plus one, and the zero point is on top of the stack.

    If r5 to r7 are not in place, register `scaling` points at their values.
    """
    if rounding == RECTIFIED:
        code.immediate("cmp", 0, 0)
        is_zero = code.branch_forward(LE)
    if scaling is not None:
        code.ldm(scaling, (5, 6, 7))
    _scale(code)
    if rounding != RECTIFIED:
        code.shift("asrs", 1, 0, 31)
        code.add(0, 1)
    code.unary("asrs", 0, 7)
    code.add(0, LR)
    code.shift("asrs", 0, 0, 1)
    if rounding == RECTIFIED:
        code.immediate("cmp", 0, 127)
        fits = code.branch_forward(LE)
        code.immediate("movs", 0, 127)
        is_full = code.branch_forward(ALWAYS)
        code.land(is_zero)
        code.ldr(0, SP, _ZERO_POINT)
        code.land(is_full)
    else:
        code.unary("sxtb", 1, 0)
        code.cmp(0, 1)
        fits = code.branch_forward(EQ)
        code.shift("asrs", 1, 0, 31)
        code.immediate("movs", 0, 127)
        code.unary("eors", 0, 1)
    code.land(fits)
    code.strb(0, 3)


def _store_outputs(code: Thumb1, rounding: int) -> None:
    code.ldm(4, (5, 7))
    split_scaling(code)
    for pixel in range(4):
        if pixel:
            code.ldr(1, SP, _STRIDE)
            code.add(3, 1)
        _load_sum(code, pixel)
        store_output(code, rounding)


def _set_up_frame(code: Thumb1, slots: Mapping[str, int]) -> None:
    """Leaves in r0 how far into the unrolled loop a channel starts, so that one copy of it serves every depth."""
    group = Thumb1()
    _products(group)
    code.add(3, 2)
    code.push((1, 2, 3))
    load_field(code, 1, slots["groups"])
    code.immediate("movs", 7, OFFSET >> 8)
    code.shift("lsls", 7, 7, 8)
    code.shift("lsls", 6, 7, 16)
    code.add(6, 7)
    code.mov(_OFFSETS, 6)
    code.unary("muls", 7, 1)
    code.add(7, 7)
    for register, field in (3, "output_zero_point"), (4, "spread"), (6, "out_channels"):
        load_field(code, register, slots[field])
    code.shift("lsls", 5, 1, 5)
    code.add(5, 4)
    code.push((3, 4, 5, 6, 7))
    code.add(3, 3)
    code.immediate("adds", 3, 1)
    code.mov(LR, 3)
    code.ldr(4, SP, _ENTRANCE)  # which has held the filters
    code.unary("negs", 1, 1)
    code.immediate("movs", 0, _UNROLLED_GROUPS - 1)
    code.unary("ands", 1, 0)
    code.immediate("movs", 0, len(group.code()))
    code.unary("muls", 0, 1)


def _start_sums(code: Thumb1) -> None:
    """Both halves start at the bias, less all the offsets to come."""
    code.ldm(4, (0,))
    code.ldr(1, SP, _START)
    code.binary("subs", 0, 0, 1)
    code.shift("lsls", 1, 0, 16)
    code.add(1, 0)
    for high, low in zip(_HIGH, (1, 0, 1, 0), strict=True):
        code.mov(high, low)
    code.ldr(7, SP, _SPREAD)
    code.ldr(0, SP, _ENTRANCE)
    code.mov(PC, 0)


def _multiply_code(constants: Mapping[str, int], slots: Mapping[str, int]) -> bytes:
    """(step, filters, target, count)"""
    code = Thumb1()
    enter(code)
    _set_up_frame(code, slots)
    code.add(0, PC)  # which is four bytes on, where the loop starts
    start, loop = code.branch_forward(ALWAYS), code.here()
    for _ in range(_UNROLLED_GROUPS):
        _products(code)
    code.ldr(0, SP, _SPREAD_END)
    code.cmp(0, 7)
    code.branch_back(NE, loop)
    code.ldr(3, SP, _TARGET)
    if constants["rounding"] == GENERAL:
        for pixel in range(4):
            _load_sum(code, pixel)
            code.stm(3, (0,))
    else:
        _store_outputs(code, constants["rounding"])
        code.ldr(0, SP, _TARGET)
        code.immediate("adds", 0, 1)
        code.store(0, SP, _TARGET)
        code.ldr(1, SP, _TARGET_END)
        code.cmp(0, 1)
    is_done, next_channel = code.branch_forward(ALWAYS if constants["rounding"] == GENERAL else EQ), code.here()
    _start_sums(code)
    code.land(start)
    code.store(0, SP, _ENTRANCE)
    code.branch_back(ALWAYS, next_channel)
    code.land(is_done)
    code.drop_words(_FRAME_WORDS)
    return leave(code)


def _dot_four_code(constants: Mapping[str, int], slots: Mapping[str, int]) -> bytes:
    """(step, column, filters, sums)"""
    code, column, ends, index, value, product = Thumb1(), 1, (2, 3, 4, 5), 6, 7, 0
    enter(code)
    code.mov(LR, 3)
    load_field(code, index, slots["groups"])
    code.shift("lsls", index, index, 2)
    code.add(column, index)
    code.add(ends[0], index)
    code.immediate("adds", ends[0], 4)
    for end in ends[1:]:
        code.binary("adds", end, end - 1, index)
        code.immediate("adds", end, 12)
    code.immediate("movs", product, 0)
    for total in _HIGH:
        code.mov(total, product)
    code.unary("negs", index, index)
    loop = code.here()
    for _ in range(4):
        code.binary("ldrsb", value, column, index)
        for end, total in zip(ends, _HIGH, strict=True):
            code.binary("ldrsb", product, end, index)
            code.unary("muls", product, value)
            code.add(total, product)
        code.immediate("adds", index, 1)
    code.branch_back(NE, loop)
    for end, total in zip(ends, _HIGH, strict=True):
        code.mov(end, total)
    code.mov(0, LR)
    code.stm(0, ends)
    return leave(code)


@assembled(_spread_code)
def _spread_two(step: Blocks, first: Ints, second: Ints, spread: Ints) -> None: ...


@assembled(_multiply_code)
def _multiply(step: Blocks, filters: Ints, target: Ints, count: int) -> None: ...


@assembled(_dot_four_code)
def _dot_four(step: Blocks, column: Ints, filters: Ints, sums: Ints) -> None: ...


@inline
def _spread(step: Blocks, first: Ints, second: Ints, pair: int) -> None:
    _spread_two(step, first, second, advance(step.spread, pair))


@noinline
def _single(step: Blocks, column: Ints, target: Ints) -> None:
    single_by_fours(step, column, target, _dot_four)


def convolve(step: Blocks) -> None:
    convolve_in_blocks(step, _spread, _multiply, _single)


@variant(convolution.convolve, on=CortexM0)
def _in_pairs(step: Step, cpu: Target, room: int) -> Step | None:
    return in_blocks(step, cpu, room, convolve)
