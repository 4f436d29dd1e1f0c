"""Depthwise convolution, a piece of an output line and four channels at a time.

The inputs of that piece are first copied to a tile, padding included: for each x, a word of four channels for each line
of the filter. The loop over the tile then has no borders, and the same constant offsets in every layer.
"""

from __future__ import annotations

from tinyarena.kernels.convolution import Convolution
from tinyarena.kernels.fixed_point import clamp
from tinyarena.kernels.subset import Ints, wrap_i32
from tinyarena.kernels.window import window_corner

from ..intrinsics import advance, as_int8, as_int32, as_unaligned_int32, inline, noinline, unrolled
from .blocks import Routine
from .columns import BY_ALIGNED_WORDS, zero_point_word
from .rounding import GENERAL, USUAL_SHIFT, general_output, usual_output

LANES = 4


class Depthwise(Convolution):
    tile: Ints
    most_outputs: int  # in a piece
    copying: int
    rounding: int  # of the channels with a usual shift
    has_odd_shifts: int  # nearly dead channels have them, in many trained models
    is_clamped: int  # the limits are narrower than int8's
    is_unrolled: int  # the filter's size, stride and dilation are constants
    narrow_cpu: int


@inline
def convolve_in_tiles(step: Depthwise, slide: Routine) -> None:
    """`slide(step, tile, record, target, count)` computes one channel of a piece."""
    row = step.row_start
    while row < step.row_end:
        image, top, left = window_corner(step, row)
        count = min(min(step.out_width - row % step.out_width, step.row_end - row), step.most_outputs)
        width = (count - 1) * step.stride_x + (step.filter_width - 1) * step.dilation_x + 1
        inside = max(min(width, step.in_width - left) - max(-left, 0), 0)
        _pad_tile(step, width)
        source = advance(step.source, (image + top * step.in_width + max(left, 0)) * step.in_channels)
        interior = advance(step.tile, max(-left, 0) * step.filter_height)
        target = advance(step.target, row * step.out_channels)
        record = step.words
        for channel in range(step.channel_start, step.channel_end):
            lane = channel // step.group_outputs % LANES
            if channel % (LANES * step.group_outputs) == 0 or channel == step.channel_start:
                _fill_tile(step, advance(source, channel // step.group_outputs - lane), interior, top, inside)
            tile = advance(as_int8(step.tile), lane)
            if step.rounding == GENERAL or (step.has_odd_shifts and record[step.record_words - 1] > USUAL_SHIFT):
                _slide_generally(step, tile, record, advance(target, channel), count)
            else:
                slide(step, tile, record, advance(target, channel), count)
            record = advance(record, step.record_words)
        row += count


@noinline
def _pad_tile(step: Depthwise, width: int) -> None:
    word = zero_point_word(step)
    tile = step.tile
    for at in range(width * step.filter_height):
        tile[at] = word


@noinline
def _fill_tile(step: Depthwise, source: Ints, tile: Ints, top: int, count: int) -> None:
    depth = step.in_channels
    line = step.dilation_y * step.in_width * depth
    if step.is_unrolled and top >= 0 and top + (step.filter_height - 1) * step.dilation_y < step.in_height:
        for _ in range(count):
            for y in unrolled(step.filter_height if step.is_unrolled else 0):
                tile[y] = _word(advance(source, y * line), step.copying)
            source = advance(source, depth)
            tile = advance(tile, step.filter_height)
        return
    for y in range(step.filter_height):
        if 0 <= top + y * step.dilation_y < step.in_height:
            for x in range(count):
                tile[x * step.filter_height + y] = _word(advance(source, y * line + x * depth), step.copying)


@inline
def _word(source: Ints, copying: int) -> int:
    return as_int32(source)[0] if copying == BY_ALIGNED_WORDS else as_unaligned_int32(source)[0]


@inline
def _tap(step: Depthwise, y: int, x: int) -> int:
    return (x * step.filter_height + y) * LANES


@inline
def _sum_in_loops(step: Depthwise, tile: Ints, record: Ints) -> int:
    weights = as_int8(advance(record, 1))
    total = record[0]
    for y in range(step.filter_height):
        for x in range(step.filter_width):
            total = wrap_i32(total + tile[_tap(step, y, x * step.dilation_x)] * weights[x])
        weights = advance(weights, step.filter_width)
    return total


@inline
def _sum_unrolled(step: Depthwise, tile: Ints, record: Ints) -> int:
    weights = as_int8(advance(record, 1))
    total = record[0]
    for y in unrolled(step.filter_height):
        for x in unrolled(step.filter_width):
            total = wrap_i32(total + tile[_tap(step, y, x * step.dilation_x)] * weights[y * step.filter_width + x])
    return total


@inline
def _sum(step: Depthwise, tile: Ints, record: Ints) -> int:
    if step.is_unrolled:
        return _sum_unrolled(step, tile, record)
    return _sum_in_loops(step, tile, record)


@noinline
def _slide_generally(step: Depthwise, tile: Ints, record: Ints, target: Ints, count: int) -> None:
    for _ in range(count):
        target[0] = general_output(step, _sum(step, tile, record), advance(record, step.record_words - 2))
        tile = advance(tile, _tap(step, 0, step.stride_x))
        target = advance(target, step.out_channels)


@noinline
def _slide(step: Depthwise, tile: Ints, record: Ints, target: Ints, count: int) -> None:
    multiplier = record[step.record_words - 2]
    shift = record[step.record_words - 1]
    zero_point = step.output_zero_point
    stride = step.out_channels
    for _ in range(count):
        value = usual_output(_sum(step, tile, record), multiplier, shift, zero_point, step.rounding, step.narrow_cpu)
        target[0] = clamp(value, step.low, step.high) if step.is_clamped else clamp(value, -128, 127)
        tile = advance(tile, _tap(step, 0, step.stride_x))
        target = advance(target, stride)


def convolve(step: Depthwise) -> None:
    convolve_in_tiles(step, _slide)
