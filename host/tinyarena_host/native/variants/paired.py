"""Convolution for a CPU with a plain 32-bit multiplier, which makes two products in one multiply.

Two pixels share a word, as `first + (second << 16)`. One weight times that word is both products, and two such
products still fit 16 bits a half once OFFSET has made the halves positive. The sum of the words and the sum of their
upper halves are kept, and at the end their difference gives the sum of the lower halves.
"""

from __future__ import annotations

from tinyarena.kernels.fixed_point import clamp
from tinyarena.kernels.subset import Ints, int32, wrap_i32, wrap_u32

from ..intrinsics import advance, as_int8, inline, noinline, unrolled
from .blocks import Blocks, convolve_in_blocks, single_by_fours
from .rounding import GENERAL, usual_output

OFFSET = 2 * 128 * 127  # the most by which a sum of two products is below zero
_OFFSETS = OFFSET << 16 | OFFSET


@noinline
def spread_columns(first: Ints, second: Ints, spread: Ints, groups: int) -> None:
    """For each two weights there are four words: two of the first pair of pixels, then two of the second."""
    for _ in range(groups):
        for at in unrolled(0, 4, 2):
            one, other = first[at] + (second[at] << 16), first[at + 1] + (second[at + 1] << 16)
            spread[2 * at], spread[2 * at + 1] = one, other
        first = advance(first, 4)
        second = advance(second, 4)
        spread = advance(spread, 8)


@inline
def _spread(step: Blocks, first: Ints, second: Ints, pair: int) -> None:
    spread_columns(first, second, advance(step.spread, 2 * pair), step.groups)


@inline
def _accumulate(words: int, uppers: int, inputs: Ints, weights: Ints, at: int, pair: int) -> tuple[int, int]:
    first = 2 * at + 2 * pair
    both = wrap_i32(inputs[first] * weights[at] + _OFFSETS + inputs[first + 1] * weights[at + 1])
    return wrap_i32(words + both), wrap_i32(uppers + int32(wrap_u32(both) >> 16))


@inline
def _store_pair(step: Blocks, words: int, uppers: int, record: Ints, target: Ints, pair: int) -> None:
    start = wrap_i32(record[0] - step.groups * (2 * OFFSET))
    multiplier = record[step.groups + 1]
    shift = record[step.groups + 2]
    zero_point = step.output_zero_point
    stride = step.out_channels
    for upper in unrolled(2):
        total = wrap_i32(start + uppers if upper else start + words - (uppers << 16))
        if step.rounding == GENERAL:
            target[2 * pair + upper] = total
        else:
            value = usual_output(total, multiplier, shift, zero_point, step.rounding, step.narrow_cpu)
            target[(2 * pair + upper) * stride] = clamp(value, -128, 127)


@inline
def _multiply_channel(step: Blocks, record: Ints, target: Ints) -> None:
    inputs = step.spread
    weights = as_int8(advance(record, 1))
    words0, uppers0, words1, uppers1 = 0, 0, 0, 0
    for _ in range(step.groups):
        for at in unrolled(0, 4, 2):
            words0, uppers0 = _accumulate(words0, uppers0, inputs, weights, at, 0)
            words1, uppers1 = _accumulate(words1, uppers1, inputs, weights, at, 1)
        inputs = advance(inputs, 8)
        weights = advance(weights, 4)
    _store_pair(step, words0, uppers0, record, target, 0)
    _store_pair(step, words1, uppers1, record, target, 1)


@noinline
def _multiply(step: Blocks, filters: Ints, target: Ints, count: int) -> None:
    for channel in range(count):
        _multiply_channel(step, advance(filters, channel * step.record_words), advance(target, channel))


@noinline
def _dot_four(step: Blocks, column: Ints, filters: Ints, sums: Ints) -> None:
    stride = 4 * step.record_words
    weights = as_int8(advance(filters, 1))
    sum0, sum1, sum2, sum3 = 0, 0, 0, 0
    for _ in range(step.groups):
        for at in unrolled(4):
            sum0 = wrap_i32(sum0 + column[at] * weights[at])
            sum1 = wrap_i32(sum1 + column[at] * advance(weights, stride)[at])
            sum2 = wrap_i32(sum2 + column[at] * advance(weights, 2 * stride)[at])
            sum3 = wrap_i32(sum3 + column[at] * advance(weights, 3 * stride)[at])
        column = advance(column, 4)
        weights = advance(weights, 4)
    sums[0], sums[1], sums[2], sums[3] = sum0, sum1, sum2, sum3


@noinline
def _single(step: Blocks, column: Ints, target: Ints) -> None:
    single_by_fours(step, column, target, _dot_four)


def convolve(step: Blocks) -> None:
    convolve_in_blocks(step, _spread, _multiply, _single)
