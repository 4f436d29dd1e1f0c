"""The inner loops of `variants/paired.py` for RV32, by hand and two channels at a time: LLVM spills registers."""

from __future__ import annotations

from collections.abc import Mapping

from tinyarena.kernels import convolution
from tinyarena.kernels.subset import Ints

from ....program.steps import Step
from ...intrinsics import advance, assembled, inline, noinline
from ...target import Target
from ...variants.blocks import BLOCK, Blocks, convolve_in_blocks, single_by_fours
from ...variants.convolutions import in_blocks
from ...variants.paired import OFFSET, spread_columns
from ...variants.registry import variant
from ...variants.rounding import GENERAL, RECTIFIED, SIGNED
from .assembler import ARGUMENTS, FREE, SAVED, ZERO, RiscV
from .cpus import Rv32

_STEP, _FIRST, _TARGET, _COUNT = ARGUMENTS
_SECOND, _SPREAD, _SPREAD_END, _OFFSETS, _START, _APART, _VALUE, _SPARE = FREE[:8]
_INPUTS = FREE[8:10]
_WEIGHTS = (SAVED[0:2], SAVED[2:4])  # by channel
_SUMS = (SAVED[4:8], SAVED[8:12])  # by channel: the words and the upper halves of each pair of pixels


def _products(code: RiscV) -> None:
    """Of one word of weights in each channel."""
    for at in (0, 2):
        for filters, weights in zip((_FIRST, _SECOND), _WEIGHTS, strict=True):
            for index, weight in enumerate(weights):
                code.immediate("lb", weight, filters, 4 + at + index)
        for pair in (0, 2):
            for index, register in enumerate(_INPUTS):
                code.immediate("lw", register, _SPREAD, 4 * (2 * at + pair + index))
            for weights, sums in zip(_WEIGHTS, _SUMS, strict=True):
                code.binary("mul", _VALUE, _INPUTS[0], weights[0])
                code.binary("mul", _SPARE, _INPUTS[1], weights[1])
                code.binary("add", _VALUE, _VALUE, _SPARE)
                code.binary("add", _VALUE, _VALUE, _OFFSETS)
                code.binary("add", sums[pair], sums[pair], _VALUE)
                code.immediate("srli", _VALUE, _VALUE, 16)
                code.binary("add", sums[pair + 1], sums[pair + 1], _VALUE)
    for pointer, distance in (_FIRST, 4), (_SECOND, 4), (_SPREAD, 32):
        code.immediate("addi", pointer, pointer, distance)


def _start_sums(code: RiscV, filters: int, sums: tuple[int, ...]) -> None:
    """Both halves start at the bias, less all the offsets to come."""
    code.immediate("lw", sums[1], filters, 0)
    code.binary("sub", sums[1], sums[1], _START)
    code.immediate("slli", sums[0], sums[1], 16)
    code.binary("add", sums[0], sums[0], sums[1])
    code.move(sums[2], sums[0])
    code.move(sums[3], sums[1])


def _separate_sums(code: RiscV, sums: tuple[int, ...]) -> None:
    for pair in (0, 2):
        code.immediate("slli", _SPARE, sums[pair + 1], 16)
        code.binary("sub", sums[pair], sums[pair], _SPARE)


def _store_outputs(code: RiscV, slots: Mapping[str, int], rounding: int) -> None:
    """As `usual_output`. The result is kept 128 too high, so that one unsigned comparison checks both limits."""
    (doubled, places), (stride, zero_point), (addend, limit) = *_WEIGHTS, _INPUTS
    target = _SPREAD
    code.immediate("lw", stride, _STEP, slots["out_channels"])
    code.immediate("lw", zero_point, _STEP, slots["output_zero_point"])
    code.binary("add", addend, zero_point, zero_point)
    code.immediate("addi", addend, addend, 257)
    code.immediate("addi", limit, ZERO, 256)
    for filters, sums, beside in zip((_FIRST, _SECOND), _SUMS, (ZERO, _APART), strict=True):
        _separate_sums(code, sums)
        code.immediate("lw", doubled, filters, 4)
        code.immediate("lw", places, filters, 8)
        code.binary("add", doubled, doubled, doubled)
        code.immediate("xori", places, places, -1)
        code.binary("add", target, _TARGET, beside)
        for pixel, total in enumerate(sums):
            if pixel:
                code.binary("add", target, target, stride)
            if rounding == RECTIFIED:
                code.move(_VALUE, zero_point)
                is_zero = code.branch("bge", ZERO, total)
            code.binary("mulh", _VALUE, total, doubled)
            code.binary("mul", _SPARE, total, doubled)
            code.immediate("srli", _SPARE, _SPARE, 31)
            code.binary("add", _VALUE, _VALUE, _SPARE)
            code.binary("add", _VALUE, _VALUE, total)
            if rounding == SIGNED:
                code.immediate("srai", _SPARE, _VALUE, 31)
                code.binary("add", _VALUE, _VALUE, _SPARE)
            code.binary("sra", _VALUE, _VALUE, places)
            code.binary("add", _VALUE, _VALUE, addend)
            code.immediate("srai", _VALUE, _VALUE, 1)
            fits = code.branch("bltu", _VALUE, limit)
            code.immediate("srai", _VALUE, _VALUE, 31)
            code.immediate("xori", _VALUE, _VALUE, -1)
            code.land(fits)
            code.immediate("xori", _VALUE, _VALUE, 128)
            if rounding == RECTIFIED:
                code.land(is_zero)
            code.store("sb", _VALUE, target)


def _multiply_code(constants: Mapping[str, int], slots: Mapping[str, int]) -> bytes:
    """(step, filters, target, count). An odd last channel is computed twice, as its own neighbour."""
    code = RiscV()
    code.enter(SAVED)
    code.constant(_OFFSETS, OFFSET << 16 | OFFSET)
    code.immediate("lw", _SPREAD_END, _STEP, slots["groups"])
    code.constant(_START, 2 * OFFSET)
    code.binary("mul", _START, _START, _SPREAD_END)
    code.immediate("slli", _SPREAD_END, _SPREAD_END, 5)
    code.immediate("lw", _SPREAD, _STEP, slots["spread"])
    code.binary("add", _SPREAD_END, _SPREAD_END, _SPREAD)

    next_channels = code.here()
    code.immediate("addi", _COUNT, _COUNT, -2)
    code.immediate("srai", _APART, _COUNT, 31)
    code.immediate("addi", _APART, _APART, 1)
    code.immediate("lw", _SECOND, _STEP, slots["record_words"])
    code.binary("mul", _SECOND, _SECOND, _APART)
    code.immediate("slli", _SECOND, _SECOND, 2)
    code.binary("add", _SECOND, _SECOND, _FIRST)
    code.immediate("lw", _SPREAD, _STEP, slots["spread"])
    _start_sums(code, _FIRST, _SUMS[0])
    _start_sums(code, _SECOND, _SUMS[1])
    loop = code.here()
    _products(code)
    code.branch("bne", _SPREAD, _SPREAD_END, loop)
    if constants["rounding"] == GENERAL:
        _separate_sums(code, _SUMS[0])
        for pixel in range(BLOCK):
            code.store("sw", _SUMS[0][pixel], _TARGET, 4 * pixel)
    else:
        _store_outputs(code, slots, constants["rounding"])
        code.immediate("addi", _FIRST, _SECOND, 12)
        code.immediate("addi", _TARGET, _TARGET, 2)
        code.branch("blt", ZERO, _COUNT, next_channels)
    return code.leave(SAVED)


def _dot_four_code(constants: Mapping[str, int], slots: Mapping[str, int]) -> bytes:
    """(step, column, filters, sums)"""
    code, (step, column, first, results) = RiscV(), ARGUMENTS
    filters, sums, (end, value, product) = (first, *FREE[:3]), FREE[3:7], FREE[7:10]
    code.immediate("lw", end, step, slots["groups"])
    code.immediate("slli", end, end, 2)
    code.immediate("addi", value, end, 12)
    code.binary("add", end, end, column)
    for index, total in enumerate(sums):
        code.move(total, ZERO)
        if index:
            code.binary("add", filters[index], filters[index - 1], value)

    def products(groups: int) -> None:
        for at in range(4 * groups):
            code.immediate("lb", value, column, at)
            for weights, total in zip(filters, sums, strict=True):
                code.immediate("lb", product, weights, 4 + at)
                code.binary("mul", product, product, value)
                code.binary("add", total, total, product)
        for pointer in (column, *filters) if groups else ():
            code.immediate("addi", pointer, pointer, 4 * groups)

    products(constants["lead_groups"])
    if constants["loop_groups"]:
        loop = code.here()
        products(constants["loop_groups"])
        code.branch("bne", column, end, loop)
    for index, total in enumerate(sums):
        code.store("sw", total, results, 4 * index)
    return code.leave(())


@assembled(_multiply_code)
def _multiply(step: Blocks, filters: Ints, target: Ints, count: int) -> None: ...


@assembled(_dot_four_code)
def _dot_four(step: Blocks, column: Ints, filters: Ints, sums: Ints) -> None: ...


@inline
def _spread(step: Blocks, first: Ints, second: Ints, pair: int) -> None:
    spread_columns(first, second, advance(step.spread, 2 * pair), step.groups)


@noinline
def _single(step: Blocks, column: Ints, target: Ints) -> None:
    single_by_fours(step, column, target, _dot_four)


def convolve(step: Blocks) -> None:
    convolve_in_blocks(step, _spread, _multiply, _single)


@variant(convolution.convolve, on=Rv32)
def _in_pairs(step: Step, cpu: Target, room: int) -> Step | None:
    return in_blocks(step, cpu, room, convolve, unrolling=1)
