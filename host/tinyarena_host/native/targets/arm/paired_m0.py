"""The inner loops of `variants/paired.py` for the Cortex-M0, by hand: LLVM keeps no sums in the high registers.

Signed bytes load only as [base + index], so an index counts up to zero from the runs' ends, and also ends the loop.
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
from .assembler import ALWAYS, EQ, GT, LR, NE, PC, SP, Thumb1
from .cpus import CortexM0

_HIGH = (8, 9, 10, 11)
_LOW_SAVED = (4, 5, 6, 7)
_OFFSETS = 12

# Byte offsets on the stack of `_multiply_code`, in the order of its pushes.
_SPREAD, _MINUS_SIZE, _STRIDE, _ZERO_POINT, _START, _TARGET, _TARGET_END = range(0, 28, 4)
_FRAME_WORDS = 7


def _enter(code: Thumb1) -> None:
    code.push((*_LOW_SAVED, LR))
    for low, high in zip(_LOW_SAVED, _HIGH, strict=True):
        code.mov(low, high)
    code.push(_LOW_SAVED)


def _leave(code: Thumb1) -> bytes:
    code.pop(_LOW_SAVED)
    for low, high in zip(_LOW_SAVED, _HIGH, strict=True):
        code.mov(high, low)
    code.pop((*_LOW_SAVED, PC))
    return code.code()


def _load_field(code: Thumb1, register: int, offset: int) -> None:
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
    _load_field(code, index, slots["groups"])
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
        code.store(5, spread, at // 2 * 16 + at % 2 * 4)
        if at == 3:
            code.immediate("adds", spread, 32)
        code.immediate("adds", index, 1)
    code.branch_back(NE, loop)
    code.pop((4, 5, PC))
    return code.code()


def _products(code: Thumb1, groups: int) -> None:
    """r4 and r5 are the end of the weights and the byte after it, r6 is the index, and r7 walks the spread columns."""
    for _ in range(2 * groups):
        code.binary("ldrsb", 2, 4, 6)
        code.binary("ldrsb", 3, 5, 6)
        for words, uppers in (_HIGH[:2], _HIGH[2:]):
            code.ldm(7, (0, 1))
            code.unary("muls", 0, 2)
            code.unary("muls", 1, 3)
            code.add(0, 1)
            code.add(0, _OFFSETS)
            code.add(words, 0)
            code.shift("lsrs", 0, 0, 16)
            code.add(uppers, 0)
        code.immediate("adds", 6, 2)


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
    code.shift("asrs", upper, upper, 16)
    code.mov(middle, lower)
    code.unary("muls", middle, 6)
    code.shift("asrs", middle, middle, 16)
    code.unary("muls", lower, 5)
    code.add(middle, lower)
    code.mov(lower, upper)
    code.unary("muls", lower, 6)
    code.add(middle, lower)
    code.shift("asrs", middle, middle, 14)
    code.immediate("adds", middle, 1)
    code.shift("asrs", middle, middle, 1)
    code.unary("muls", upper, 5)
    code.add(upper, upper)
    code.add(upper, middle)


def _store_output(code: Thumb1, pixel: int, rounding: int) -> None:
    """r3 is the target, r7 the shift less one, and LR twice the zero point plus one."""
    _load_sum(code, pixel)
    if rounding == RECTIFIED:
        code.immediate("cmp", 0, 0)
        positive = code.branch_forward(GT)
        code.ldr(0, SP, _ZERO_POINT)
        is_zero = code.branch_forward(ALWAYS)
        code.land(positive)
    _scale(code)
    if rounding != RECTIFIED:
        code.shift("asrs", 1, 0, 31)
        code.add(0, 1)
    code.unary("asrs", 0, 7)
    code.add(0, LR)
    code.shift("asrs", 0, 0, 1)
    code.unary("sxtb", 1, 0)
    code.cmp(0, 1)
    fits = code.branch_forward(EQ)
    code.shift("asrs", 1, 0, 31)
    code.immediate("movs", 0, 127)
    code.unary("eors", 0, 1)
    code.land(fits)
    if rounding == RECTIFIED:
        code.land(is_zero)
    code.strb(0, 3)


def _store_outputs(code: Thumb1, rounding: int) -> None:
    code.ldm(4, (5, 7))
    code.unary("sxth", 6, 5)
    code.shift("lsrs", 5, 5, 15)
    code.immediate("adds", 5, 1)
    code.shift("lsrs", 5, 5, 1)
    code.unary("mvns", 7, 7)
    for pixel in range(4):
        if pixel:
            code.ldr(1, SP, _STRIDE)
            code.add(3, 1)
        _store_output(code, pixel, rounding)


def _set_up_frame(code: Thumb1, slots: Mapping[str, int]) -> None:
    code.add(3, 2)
    code.push((2, 3))
    _load_field(code, 2, slots["groups"])
    code.immediate("movs", 7, OFFSET >> 8)
    code.shift("lsls", 7, 7, 8)
    code.shift("lsls", 6, 7, 16)
    code.add(6, 7)
    code.mov(_OFFSETS, 6)
    code.unary("muls", 7, 2)
    code.add(7, 7)
    code.shift("lsls", 4, 2, 2)
    code.unary("negs", 4, 4)
    for register, field in (3, "spread"), (5, "out_channels"), (6, "output_zero_point"):
        _load_field(code, register, slots[field])
    code.push((3, 4, 5, 6, 7))
    code.add(6, 6)
    code.immediate("adds", 6, 1)
    code.mov(LR, 6)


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
    code.ldr(6, SP, _MINUS_SIZE)
    code.binary("subs", 4, 4, 6)
    code.mov(5, 4)
    code.immediate("adds", 5, 1)


def _multiply_code(constants: Mapping[str, int], slots: Mapping[str, int]) -> bytes:
    """(step, filters, target, count)"""
    code = Thumb1()
    _enter(code)
    _set_up_frame(code, slots)
    code.mov(4, 1)
    next_channel = code.here()
    _start_sums(code)
    _products(code, constants["lead_groups"])
    if constants["loop_groups"]:
        loop = code.here()
        _products(code, constants["loop_groups"])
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
        code.branch_back(NE, next_channel)
    code.drop_words(_FRAME_WORDS)
    return _leave(code)


def _dot_four_code(constants: Mapping[str, int], slots: Mapping[str, int]) -> bytes:
    """(step, column, filters, sums)"""
    code, column, ends, index, value, product = Thumb1(), 1, (2, 3, 4, 5), 6, 7, 0
    _enter(code)
    code.mov(LR, 3)
    _load_field(code, index, slots["groups"])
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
    return _leave(code)


@assembled(_spread_code)
def _spread_two(step: Blocks, first: Ints, second: Ints, spread: Ints) -> None: ...


@assembled(_multiply_code)
def _multiply(step: Blocks, filters: Ints, target: Ints, count: int) -> None: ...


@assembled(_dot_four_code)
def _dot_four(step: Blocks, column: Ints, filters: Ints, sums: Ints) -> None: ...


@inline
def _spread(step: Blocks, first: Ints, second: Ints, pair: int) -> None:
    _spread_two(step, first, second, advance(step.spread, 2 * pair))


@noinline
def _single(step: Blocks, column: Ints, target: Ints) -> None:
    single_by_fours(step, column, target, _dot_four)


def convolve(step: Blocks) -> None:
    convolve_in_blocks(step, _spread, _multiply, _single)


@variant(convolution.convolve, on=CortexM0)
def _in_pairs(step: Step, cpu: Target, room: int) -> Step | None:
    return in_blocks(step, cpu, room, convolve, unrolling=2)
