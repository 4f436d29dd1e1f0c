"""Convolution for the Cortex-M4, M7 and M33, on SMLAD: two products of 16-bit halves in one instruction.

SXTB16 widens a word's even bytes or its odd ones. So four bytes of a column are spread to an even and an odd word, and
those of the block's pixels follow each other, for LDM to fetch. Sixteen products then take thirteen instructions.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise

from tinyarena.kernels import convolution
from tinyarena.kernels.subset import Ints

from ....program.steps import Step
from ...intrinsics import advance, assembled, inline
from ...target import Target
from ...variants.blocks import BLOCK, Blocks, convolve_in_blocks, multiply_channels, single_by_fours
from ...variants.convolutions import in_blocks, is_long_dense
from ...variants.registry import variant
from ...variants.rounding import GENERAL, SIGNED
from .assembler import ASR, LR, LSL, NE, PC, SP, Thumb2
from .cpus import Dsp

_INPUTS = (0, 1, 2, 3)
_SUMS = (4, 5, 6, 7)
_FILTER, _SPREAD, _TARGET, _SPREAD_END = 10, 11, 12, LR
# What is fetched from the stack for each channel, into registers that the products have finished with.
_STRIDE, _ZERO_POINT, _TARGET_END, _ONE = 0, 1, 2, 3
_FETCHED = (_STRIDE, _ZERO_POINT, _TARGET_END, _ONE, _SPREAD)


def _spread_code(constants: Mapping[str, int], slots: Mapping[str, int], pixels: int) -> bytes:
    """(step, first, second, spread), or (step, column, spread) for one pixel."""
    code, count, spread = Thumb2(), 0, pixels + 1
    code.push((4, LR))
    code.ldr(count, 0, slots["groups"])
    loop = code.here()
    for column, distance in ((1, 8), (2, 8 * BLOCK - 8))[:pixels]:
        code.ldr_advancing(LR, column)
        code.sxtb16(4, LR, odd_bytes=False)
        code.sxtb16(LR, LR, odd_bytes=True)
        code.strd_advancing(4, LR, spread, distance)
    code.immediate("subs", count, 1)
    code.branch_back(NE, loop)
    code.pop((4, PC))
    return code.code()


def _block_products(code: Thumb2, groups: int, is_first: bool) -> None:
    even, odd = 8, 9
    for group in range(groups):
        code.ldr_advancing(odd, _FILTER)
        code.sxtb16(even, odd, odd_bytes=False)
        code.sxtb16(odd, odd, odd_bytes=True)
        for pixel, total in enumerate(_SUMS):
            if pixel % 2 == 0:
                code.ldm(_SPREAD, _INPUTS)
            # The bias is in the last sum, from which the others start.
            code.smlad(total, even, _INPUTS[pixel % 2 * 2], _SUMS[-1] if is_first and group == 0 else total)
            code.smlad(total, odd, _INPUTS[pixel % 2 * 2 + 1], total)


def _single_products(code: Thumb2, groups: int, is_first: bool) -> None:
    words, half, total = (4, 5, 6, 8), 9, _SUMS[-1]
    for first in range(0, groups, len(words)):
        loaded = words[: groups - first]
        code.ldm(_FILTER, loaded)
        for index, word in enumerate(loaded):
            if index % 2 == 0:
                code.ldm(_SPREAD, _INPUTS[: 2 * len(loaded[index:])])
            for odd_bytes in (False, True):
                code.sxtb16(half, word, odd_bytes)
                code.smlad(total, half, _INPUTS[index % 2 * 2 + odd_bytes], total)


def prepare_rescaling(code: Thumb2, multiplier: int, power: int, one: int) -> None:
    """From a channel's multiplier and shift, make the doubled multiplier and 2**(32 + shift)."""
    code.add(multiplier, multiplier)
    code.add_constant(power, power, 32)
    code.lsl(power, one, power)


def rescale(code: Thumb2, total: int, multiplier: int, power: int, zero_point: int, rounding: int) -> None:
    """Both roundings are SMMLARs: first as in `scale_by_high_word`, then by the power of two."""
    code.smmlar(total, total, multiplier, total)
    if rounding == SIGNED:
        code.add_shifted(total, total, total, ASR, 31)
    code.smmlar(total, total, power, zero_point)
    code.ssat_byte(total)


def _store_outputs(code: Thumb2, sums: tuple[int, ...], rounding: int) -> None:
    multiplier, power = 8, 9
    code.ldm(_FILTER, (multiplier, power))
    code.ldm(SP, _FETCHED, advancing=False)
    prepare_rescaling(code, multiplier, power, _ONE)
    for total in sums:
        rescale(code, total, multiplier, power, _ZERO_POINT, rounding)
    if len(sums) == BLOCK:
        code.add_shifted(_ONE, _STRIDE, _STRIDE, LSL, 1)
        code.strb_indexed(sums[3], _TARGET, _ONE)
        code.strb_indexed(sums[2], _TARGET, _STRIDE, 1)
        code.strb_indexed(sums[1], _TARGET, _STRIDE)
    code.strb_advancing(sums[0], _TARGET)


def _multiply_code(constants: Mapping[str, int], slots: Mapping[str, int], pixels: int) -> bytes:
    """(step, filters, target, count)"""
    products: Callable[[Thumb2, int, bool], None] = _block_products if pixels == BLOCK else _single_products
    code, step, sums = Thumb2(), 4, _SUMS[-pixels:]
    code.push((*range(4, 12), LR))
    code.mov(step, 0)
    code.mov(_FILTER, 1)
    code.mov(_TARGET, 2)
    code.add(_TARGET_END, 3)
    code.immediate("movs", _ONE, 1)
    for register, field in (_STRIDE, "out_channels"), (_ZERO_POINT, "output_zero_point"), (_SPREAD, "spread"):
        code.ldr(register, step, slots[field])
    code.ldr(_SPREAD_END, step, slots["groups"])
    code.add_shifted(_SPREAD_END, _SPREAD, _SPREAD_END, LSL, (8 * pixels).bit_length() - 1)
    code.push(_FETCHED)

    next_channel = code.here()
    code.ldr_advancing(_SUMS[-1], _FILTER)
    products(code, constants["lead_groups"], True)
    if constants["loop_groups"]:
        loop = code.here()
        products(code, constants["loop_groups"], False)
        code.cmp(_SPREAD, _SPREAD_END)
        code.branch_back(NE, loop)
    if constants["rounding"] == GENERAL:
        for total in sums:
            code.str_advancing(total, _TARGET)
    else:
        _store_outputs(code, sums, constants["rounding"])
        code.cmp(_TARGET, _TARGET_END)
        code.branch_back(NE, next_channel)
    code.drop_words(len(_FETCHED))
    code.pop((*range(4, 12), PC))
    return code.code()


def _dot_four_code(constants: Mapping[str, int], slots: Mapping[str, int]) -> bytes:
    """(step, column, filters, sums). The column is widened as it is read, which needs no scratch."""
    code, column, filters, groups = Thumb2(), 1, (2, 3, 8, 9), 0
    even, odd, half, word = 10, 11, 12, LR
    code.push((3, *range(4, 12), LR))
    code.ldr(groups, 0, slots["groups"])
    code.add_constant(half, groups, 3)
    code.add_constant(filters[0], filters[0], 4)
    for previous, following in pairwise(filters):
        code.add_shifted(following, previous, half, LSL, 2)
    for total in _SUMS:
        code.immediate("movs", total, 0)
    loop = code.here()
    code.ldr_advancing(odd, column)
    code.sxtb16(even, odd, odd_bytes=False)
    code.sxtb16(odd, odd, odd_bytes=True)
    for weights, total in zip(filters, _SUMS, strict=True):
        code.ldr_advancing(word, weights)
        for odd_bytes, inputs in enumerate((even, odd)):
            code.sxtb16(half, word, bool(odd_bytes))
            code.smlad(total, half, inputs, total)
    code.immediate("subs", groups, 1)
    code.branch_back(NE, loop)
    code.ldr(0, SP, 0)
    code.stm(0, _SUMS)
    code.pop((3, *range(4, 12), PC))
    return code.code()


@assembled(_dot_four_code)
def _dot_four(step: Blocks, column: Ints, filters: Ints, sums: Ints) -> None: ...


@assembled(partial(_spread_code, pixels=2))
def _spread_two(step: Blocks, first: Ints, second: Ints, spread: Ints) -> None: ...


@assembled(partial(_spread_code, pixels=1))
def _spread_one(step: Blocks, column: Ints, spread: Ints) -> None: ...


@assembled(partial(_multiply_code, pixels=BLOCK))
def _multiply_block(step: Blocks, filters: Ints, target: Ints, count: int) -> None: ...


@assembled(partial(_multiply_code, pixels=1))
def _multiply_single(step: Blocks, filters: Ints, target: Ints, count: int) -> None: ...


@inline
def _spread(step: Blocks, first: Ints, second: Ints, pair: int) -> None:
    _spread_two(step, first, second, advance(step.spread, 4 * pair))


@inline
def _single(step: Blocks, column: Ints, target: Ints) -> None:
    _spread_one(step, column, step.spread)
    multiply_channels(step, target, 1, _multiply_single)


def convolve(step: Blocks) -> None:
    convolve_in_blocks(step, _spread, _multiply_block, _single)


@inline
def _single_in_place(step: Blocks, column: Ints, target: Ints) -> None:
    single_by_fours(step, column, target, _dot_four)


def convolve_without_scratch(step: Blocks) -> None:
    convolve_in_blocks(step, _spread, _multiply_block, _single_in_place)


@variant(convolution.convolve, on=Dsp)
def _long_dense(step: Step, cpu: Target, room: int) -> Step | None:
    """Slower, but it needs no scratch."""
    if not is_long_dense(step, cpu, room):
        return None
    return in_blocks(step, cpu, room, convolve_without_scratch, unrolling=4, least_lead=1)


@variant(convolution.convolve, on=Dsp)
def _on_smlad(step: Step, cpu: Target, room: int) -> Step | None:
    return in_blocks(step, cpu, room, convolve, widens_singles=True, unrolling=4, least_lead=1)
