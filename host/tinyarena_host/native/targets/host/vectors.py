"""Convolution for the simulator, in loops that LLVM turns into this computer's vector instructions."""

from __future__ import annotations

from tinyarena.kernels import convolution
from tinyarena.kernels.fixed_point import clamp
from tinyarena.kernels.subset import Ints, wrap_i32

from ....program.steps import Step
from ...intrinsics import advance, as_int8, as_int16, inline, noinline
from ...target import Target
from ...variants.blocks import BLOCK, Blocks, convolve_in_blocks, multiply_channels
from ...variants.convolutions import in_blocks
from ...variants.registry import specialise, variant
from ...variants.rounding import GENERAL, usual_output
from .cpus import Host


@inline
def _widen(step: Blocks, column: Ints, pixel: int) -> None:
    wide = advance(as_int16(step.spread), pixel * 4 * step.groups)
    for at in range(4 * step.groups):
        wide[at] = column[at]


@inline
def _spread(step: Blocks, first: Ints, second: Ints, pair: int) -> None:
    _widen(step, first, 2 * pair)
    _widen(step, second, 2 * pair + 1)


@inline
def _store(step: Blocks, total: int, record: Ints, target: Ints, pixel: int) -> None:
    total = wrap_i32(total + record[0])
    if step.rounding == GENERAL:
        target[pixel] = total
    else:
        value = usual_output(
            total, record[step.groups + 1], record[step.groups + 2], step.output_zero_point, step.rounding, 1
        )
        target[pixel * step.out_channels] = clamp(value, -128, 127)


@inline
def _multiply_pixels(step: Blocks, filters: Ints, target: Ints, count: int, pixels: int) -> None:
    size = 4 * step.groups
    wide = as_int16(step.spread)
    for channel in range(count):
        record = advance(filters, channel * (step.groups + 3))
        weights = as_int8(advance(record, 1))
        sum0, sum1, sum2, sum3 = 0, 0, 0, 0
        for at in range(size):
            sum0 = wrap_i32(sum0 + wide[at] * weights[at])
            if pixels == BLOCK:
                sum1 = wrap_i32(sum1 + wide[size + at] * weights[at])
                sum2 = wrap_i32(sum2 + wide[2 * size + at] * weights[at])
                sum3 = wrap_i32(sum3 + wide[3 * size + at] * weights[at])
        _store(step, sum0, record, advance(target, channel), 0)
        if pixels == BLOCK:
            _store(step, sum1, record, advance(target, channel), 1)
            _store(step, sum2, record, advance(target, channel), 2)
            _store(step, sum3, record, advance(target, channel), 3)


@noinline
def _multiply_block(step: Blocks, filters: Ints, target: Ints, count: int) -> None:
    _multiply_pixels(step, filters, target, count, BLOCK)


@noinline
def _multiply_single(step: Blocks, filters: Ints, target: Ints, count: int) -> None:
    _multiply_pixels(step, filters, target, count, 1)


@inline
def _single(step: Blocks, column: Ints, target: Ints) -> None:
    _widen(step, column, 0)
    multiply_channels(step, target, 1, _multiply_single)


def convolve(step: Blocks) -> None:
    convolve_in_blocks(step, _spread, _multiply_block, _single)


@variant(convolution.convolve, on=Host)
def _in_vectors(step: Step, cpu: Target, room: int) -> Step | None:
    blocks = in_blocks(step, cpu, room, convolve, widens_singles=True)
    return blocks and specialise(blocks, convolve, {"groups": blocks.number("groups")})
