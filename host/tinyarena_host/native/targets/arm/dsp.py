"""Convolution for the Cortex-M4, M7 and M33: the loops around the routines of `dsp_routines`."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tinyarena.kernels import convolution
from tinyarena.kernels.subset import Ints
from tinyarena.kernels.window import window_corner

from ....program.steps import Scratch, Step, View
from ...intrinsics import advance, assembled, inline, noinline, stack_words, store_address
from ...target import Target
from ...variants.blocks import clamp_outputs
from ...variants.columns import WALK_WORDS, Columns, column_at, gather_at_border, next_column, start_walk
from ...variants.convolutions import BLOCK_ALLOWANCE, column_bytes, column_constants
from ...variants.registry import geometry_of, specialise, variant, window_fields, without_fields
from ...variants.rounding import GENERAL, general_output
from . import dsp_routines as routines
from .cpus import Dsp
from .dsp_routines import GROUP_WORDS, PIXELS

_MOST_GROUPS_IN_WINDOW = 12
_MOST_ROWS_WITH_SINGLES = 20  # with more, a block for one pixel wastes too little to be worth more code
_LONGEST_OFFSET = 4095


class Threes(Columns):
    stream: Ints
    rounding: int
    is_clamped: int
    has_blocks: int
    has_singles: int
    is_one_row: int  # whose column is the input as it lies
    has_whole_lines: int  # each line of the filter is whole groups
    # For `widen_window_code`, or zero.
    lines: int
    line_bytes: int
    pitch: int
    # For `dense_code`.
    dense_groups: int
    has_fours: int
    has_ones: int
    is_aligned: int


@assembled(routines.widen_runs_code)
def _widen_runs(source: Ints, stream: Ints, groups: int, runs: int, gap: int) -> None: ...


@assembled(routines.widen_pixels_code)
def _widen_pixels(source: Ints, stream: Ints, groups: int, second: int, third: int) -> None: ...


@assembled(routines.widen_window_code)
def _widen_window(step: Threes, corner: Ints, stream: Ints) -> None: ...


@assembled(routines.block_code)
def _multiply_block(step: Threes, filters: Ints, target: Ints, frame: Ints) -> None: ...


@assembled(routines.dense_code)
def _multiply_single(step: Threes, filters: Ints, target: Ints, end: Ints, column: Ints, zero_point: int) -> None: ...


@noinline
def _start_blocks(step: Threes, frame: Ints) -> None:
    size = 4 * step.groups + 12
    frame[routines.ZERO_POINT] = step.output_zero_point
    frame[routines.CHANNELS] = step.channel_end - step.channel_start
    frame[routines.SKIPPED_GROUPS] = (-step.groups & (routines.UNROLLED_GROUPS - 1)) + 1
    frame[routines.RECORD_BYTES] = size
    store_address(frame, routines.STREAM, step.stream)
    stream = step.stream
    for _ in range(step.groups):
        stream[GROUP_WORDS - 1] = size
        stream = advance(stream, GROUP_WORDS)
    advance(stream, -1)[0] = -size


@inline
def _finish_block(step: Threes, frame: Ints, target: Ints, pixels: int) -> None:
    if step.rounding == GENERAL:
        _finish_generally(step, frame, target, pixels)
        return
    frame[routines.SECOND_OFFSET] = step.out_channels if pixels > 1 else 0
    frame[routines.THIRD_OFFSET] = (pixels - 1) * step.out_channels
    _multiply_block(step, step.words, target, frame)
    if step.is_clamped:
        clamp_outputs(step, target, pixels)


@noinline
def _finish_generally(step: Threes, frame: Ints, target: Ints, pixels: int) -> None:
    sums = stack_words(2 * PIXELS)
    filters = step.words
    count = step.channel_end - step.channel_start
    for channel in range(count):
        if channel & 1 == 0:
            frame[routines.CHANNELS] = min(count - channel, 2)
            _multiply_block(step, filters, sums, frame)
        filters = advance(filters, step.groups + 3)
        for pixel in range(pixels):
            total = sums[(channel & 1) * PIXELS + pixel]
            target[pixel * step.out_channels + channel] = general_output(step, total, advance(filters, -2))


@inline
def _flat_blocks(step: Threes, frame: Ints, target: Ints, end: int) -> None:
    for row in range(step.row_start, end, PIXELS):
        pixels = min(end - row, PIXELS)
        depth = step.in_channels
        second = depth if pixels > 1 else 0
        _widen_pixels(advance(step.source, row * depth), step.stream, step.groups, second, (pixels - 1) * depth)
        _finish_block(step, frame, target, pixels)
        target = advance(target, PIXELS * step.out_channels)


@inline
def _widen_pixel(step: Threes, corner: Ints, top: int, left: int, is_inside: bool, stream: Ints) -> None:
    column = step.staging
    if not (step.lines or step.has_whole_lines):
        column = column_at(step, corner, top, left, column)
    elif step.has_border and not is_inside:
        gather_at_border(step, corner, top, left, column)
    else:
        if step.lines:
            _widen_window(step, corner, stream)
        else:
            size = step.filter_width * step.in_channels
            gap = step.dilation_y * step.in_width * step.in_channels - size
            _widen_runs(corner, stream, size >> 2, step.filter_height, gap)
        return
    _widen_runs(column, stream, step.groups, 1, 0)


@inline
def _sliding_blocks(step: Threes, frame: Ints, target: Ints, end: int) -> None:
    row, pixels = step.row_start, 0
    while row < end:
        image, top, left = window_corner(step, row)
        corner = advance(step.source, (image + top * step.in_width + left) * step.in_channels)
        is_cut = top < 0 or top + (step.filter_height - 1) * step.dilation_y >= step.in_height
        last_left = -1 if is_cut else step.in_width - step.filter_width
        line_end = min(row + step.out_width - row % step.out_width, end)
        while row < line_end:
            _widen_pixel(step, corner, top, left, 0 <= left <= last_left, advance(step.stream, pixels))
            corner = advance(corner, step.stride_x * step.in_channels)
            row, pixels, left = row + 1, pixels + 1, left + step.stride_x
            if pixels == PIXELS or row == end:
                _finish_block(step, frame, target, pixels)
                target, pixels = advance(target, PIXELS * step.out_channels), 0


@inline
def _single(step: Threes, column: Ints, target: Ints) -> None:
    filters = step.words
    count = step.channel_end - step.channel_start
    if step.rounding != GENERAL:
        _multiply_single(step, filters, target, advance(target, count), column, step.output_zero_point)
        if step.is_clamped:
            clamp_outputs(step, target, 1)
        return
    sums = stack_words(4)
    for channel in range(count):
        if channel & 3 == 0:
            _multiply_single(step, filters, sums, advance(sums, min(count - channel, 4)), column, 0)
        filters = advance(filters, step.dense_groups + 3)
        target[channel] = general_output(step, sums[channel & 3], advance(filters, -2))


def convolve(step: Threes) -> None:
    if step.is_one_row:
        _single(step, step.source, advance(step.target, step.channel_start))
        return
    row = step.row_start
    if step.has_blocks:
        row = step.row_end - (1 if step.has_singles and (step.row_end - row) % PIXELS == 1 else 0)
        frame = stack_words(routines.FRAME_WORDS)
        _start_blocks(step, frame)
        target = advance(step.target, step.row_start * step.out_channels + step.channel_start)
        if step.is_flat:
            _flat_blocks(step, frame, target, row)
        else:
            _sliding_blocks(step, frame, target, row)
    walk = stack_words(WALK_WORDS)
    if step.has_singles and not step.is_flat:
        start_walk(step, walk, row)
    while step.has_singles and row < step.row_end:
        target = advance(step.target, row * step.out_channels + step.channel_start)
        _single(step, next_column(step, walk, row, step.staging), target)
        row += 1


@variant(convolution.convolve, on=Dsp)
def _on_smlad(step: Step, cpu: Target, room: int) -> Step | None:
    window = geometry_of(step)
    if step.number("group_inputs") != window.in_channels:
        return None
    constants, (column, staged) = column_constants(step, cpu), column_bytes(step, cpu)
    groups, line_bytes = column // 4, window.filter_width * window.in_channels
    pitch = window.dilation_y * window.in_width * window.in_channels
    has_blocks = step.rows >= PIXELS and GROUP_WORDS * column + staged <= max(room, BLOCK_ALLOWANCE)
    has_lines = not constants["is_adjacent"] and not constants["is_spaced"]
    is_small = has_lines and groups <= _MOST_GROUPS_IN_WINDOW and window.filter_height * pitch <= _LONGEST_OFFSET
    constants |= {
        "has_blocks": has_blocks,
        "has_singles": not has_blocks or (step.rows % PIXELS == 1 and step.rows <= _MOST_ROWS_WITH_SINGLES),
        "is_one_row": step.rows == 1 and constants["is_flat"],
        "has_whole_lines": has_lines and line_bytes % 4 == 0,
        "lines": window.filter_height * is_small,
        "line_bytes": line_bytes,
        "pitch": pitch,
        "dense_groups": groups,
        "has_fours": step.channels >= 4,
        "has_ones": step.channels % 4 > 0,
        "is_aligned": window.in_channels % 4 == 0 or (step.rows == 1 and step.view("source").offset % 4 == 0),
    }
    stream_bytes = GROUP_WORDS * column * has_blocks
    scratch = Scratch(stream_bytes + staged)
    stream, staging = View(scratch, np.dtype(np.int32)), View(scratch, np.dtype(np.int8), stream_bytes)
    tuned = specialise(step, convolve, constants, stream=stream, staging=staging, groups=groups)
    return without_fields(replace(tuned, row_block=PIXELS), _unused_fields(tuned))


def _unused_fields(step: Step) -> set[str]:
    unused = {"weights", "record_words", "group_inputs", "group_outputs"}
    if step.number("is_flat"):
        unused |= window_fields(step) | {"input_zero_point"}
    if step.number("is_one_row"):
        unused |= {"stream", "groups", "staging", "in_channels"}
        if not step.number("is_clamped") and step.number("rounding") != GENERAL:
            unused |= {"low", "high", "out_channels"}
    return unused
