"""Variants of integer pooling."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels.fixed_point import clamp
from tinyarena.kernels.pooling import Pool, average_pool, covered_taps, max_pool, max_pool_pixel
from tinyarena.kernels.subset import Ints, wrap_i32
from tinyarena.kernels.window import window_corner

from ...program.steps import Step
from ..intrinsics import advance, as_int32, as_unaligned_int32, inline, unrolled
from ..target import Target
from .blocks import Routine
from .registry import geometry_of, specialise, variant

_MOST_UNROLLED_TAPS = 9
_MOST_TAPS_IN_HALVES = 0xFFFF // 0xFF
_EVEN_BYTES = 0x00FF00FF
_SIGNS = -0x7F7F7F80


@inline
def max_pool_by_lines(step: Pool, pool_pixel: Routine, least_channels: int) -> None:
    """`pool_pixel(step, source, target, count)` takes a pixel whose window lies inside the image."""
    row, count = step.row_start, step.channel_end - step.channel_start
    while row < step.row_end:
        image, top, left = window_corner(step, row)
        first = (image + top * step.in_width) * step.in_channels + step.channel_start
        is_whole = top >= 0 and top + step.filter_height <= step.in_height and count >= least_channels
        last_left = step.in_width - step.filter_width if is_whole else -1
        line_end = min(row + step.out_width - row % step.out_width, step.row_end)
        while row < line_end:
            if 0 <= left <= last_left:
                target = advance(step.target, row * step.in_channels + step.channel_start)
                pool_pixel(step, advance(step.source, first + left * step.in_channels), target, count)
            else:
                max_pool_pixel(step, row)
            row, left = row + 1, left + step.stride_x


@inline
def _largest(step: Pool, source: Ints, target: Ints, count: int) -> None:
    depth = step.in_channels
    line = step.in_width * depth
    for channel in range(count):
        largest = step.low
        for y in unrolled(step.filter_height):
            for x in unrolled(step.filter_width):
                largest = max(largest, advance(source, y * line + x * depth)[channel])
        target[channel] = min(largest, step.high)


def _max_pool(step: Pool) -> None:
    max_pool_by_lines(step, _largest, 1)


@variant(max_pool)
def unrolled_max_pool(step: Step, cpu: Target, room: int) -> Step | None:
    if geometry_of(step).taps > _MOST_UNROLLED_TAPS:
        return None
    names = ("filter_height", "filter_width", "low", "high")
    return specialise(step, _max_pool, {name: step.number(name) for name in names})


class WordPool(Pool):
    is_aligned: int


def _average_pool(step: WordPool) -> None:
    """Four channels at a time: made unsigned, their sums fit the halves of two words."""
    depth = step.in_channels
    for row in range(step.row_start, step.row_end):
        first, height, width = covered_taps(step, row)
        count = max(height * width, 1)
        for group in range(step.channel_start & -4, step.channel_end, 4):
            even, odd = 0, 0
            for y in range(height):
                source = advance(step.source, first + group + y * step.in_width * depth)
                for _ in range(width):
                    word = (as_int32(source)[0] if step.is_aligned else as_unaligned_int32(source)[0]) ^ _SIGNS
                    even, odd = wrap_i32(even + (word & _EVEN_BYTES)), wrap_i32(odd + (word >> 8 & _EVEN_BYTES))
                    source = advance(source, depth)
            for channel in range(group, min(group + 4, step.channel_end)):
                total = (even & 0xFFFF) - 128 * height * width
                even, odd = odd, even >> 16
                if channel >= step.channel_start:
                    size = (abs(total) + (count >> 1)) // count
                    step.target[row * depth + channel] = clamp(size if total > 0 else -size, step.low, step.high)


@variant(average_pool)
def _average_by_words(step: Step, cpu: Target, room: int) -> Step | None:
    window = geometry_of(step)
    has_words = window.in_channels % 4 == 0 or (cpu.has_unaligned_words and window.in_channels > 2)
    if step.view("source").dtype != np.int8 or window.taps > _MOST_TAPS_IN_HALVES or not has_words:
        return None
    return specialise(step, _average_pool, {"is_aligned": not cpu.has_unaligned_words})
