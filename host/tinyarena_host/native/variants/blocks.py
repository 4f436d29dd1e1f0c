"""Convolution in blocks of four pixels, so that each weight is loaded once for four products.

This file is what all CPUs share. Each supplies three functions:

- `spread(step, first, second, pair)` puts two columns, pair 0 or 1 of the block, into `step.spread` in its own form;
- `multiply(step, filters, target, count)` computes the block for `count` channels, saturated to int8. With GENERAL
  rounding it computes one channel and stores the four bare sums as int32 instead;
- `single(step, column, target)` computes all channels of one pixel: a dense layer, or what the blocks leave over.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tinyarena.kernels.convolution import Convolution
from tinyarena.kernels.fixed_point import clamp
from tinyarena.kernels.subset import Ints, wrap_i32

from ..intrinsics import advance, as_int8, inline, noinline, stack_words
from .columns import WALK_WORDS, Columns, next_column, start_walk
from .rounding import GENERAL, general_output, usual_output

BLOCK = 4

Routine = Callable[..., Any]


class Blocks(Columns):
    spread: Ints
    rounding: int
    is_clamped: int  # the limits are narrower than int8's
    has_blocks: int
    narrow_cpu: int
    # Assembled code takes `lead_groups` words of a column in a straight line, then any rest `loop_groups` a round.
    lead_groups: int
    loop_groups: int


@inline
def convolve_in_blocks(step: Blocks, spread: Routine, multiply: Routine, single: Routine) -> None:
    walk = stack_words(WALK_WORDS)
    row = step.row_start
    if not step.is_flat:
        start_walk(step, walk, row)
    target = advance(step.target, row * step.out_channels + step.channel_start)
    while step.has_blocks and row + BLOCK <= step.row_end:
        for pair in range(2):
            first = next_column(step, walk, row, step.staging)
            second = next_column(step, walk, row + 1, advance(step.staging, 4 * step.groups))
            spread(step, first, second, pair)
            row += 2
        multiply_channels(step, target, BLOCK, multiply)
        target = advance(target, BLOCK * step.out_channels)
    while row < step.row_end:
        single(step, next_column(step, walk, row, step.staging), target)
        target = advance(target, step.out_channels)
        row += 1


@inline
def multiply_channels(step: Blocks, target: Ints, pixels: int, multiply: Routine) -> None:
    count = step.channel_end - step.channel_start
    if step.rounding != GENERAL:
        multiply(step, step.words, target, count)
        if step.is_clamped:
            clamp_outputs(step, target, pixels)
        return
    sums = stack_words(BLOCK)
    filters = step.words
    for channel in range(count):
        multiply(step, filters, sums, 1)
        for pixel in range(pixels):
            target[pixel * step.out_channels + channel] = general_output(
                step, sums[pixel], advance(filters, step.groups + 1)
            )
        filters = advance(filters, step.record_words)


@noinline
def clamp_outputs(step: Convolution, target: Ints, pixels: int) -> None:
    low = step.low
    high = step.high
    count = step.channel_end - step.channel_start
    for _ in range(pixels):
        for channel in range(count):
            target[channel] = clamp(target[channel], low, high)
        target = advance(target, step.out_channels)


@inline
def single_by_fours(step: Blocks, column: Ints, target: Ints, dot_four: Routine) -> None:
    """`dot_four(step, column, filters, sums)` gives the sums of four adjacent channels, without their biases."""
    sums = stack_words(4)
    filters = step.words
    count = step.channel_end - step.channel_start
    for channel in range(count):
        if channel >= count & -4:
            sums[channel & 3] = _dot_one(column, as_int8(advance(filters, 1)), 4 * step.groups)
        elif channel & 3 == 0:
            dot_four(step, column, filters, sums)
        total = wrap_i32(filters[0] + sums[channel & 3])
        filters = advance(filters, step.record_words)
        scaling = advance(filters, -2)
        if step.rounding == GENERAL:
            target[channel] = general_output(step, total, scaling)
        else:
            value = usual_output(total, scaling[0], scaling[1], step.output_zero_point, step.rounding, 1)
            target[channel] = clamp(value, step.low, step.high)


@noinline
def _dot_one(column: Ints, weights: Ints, size: int) -> int:
    total = 0
    while size:
        size -= 2
        total = wrap_i32(total + column[size] * weights[size] + column[size + 1] * weights[size + 1])
    return total
