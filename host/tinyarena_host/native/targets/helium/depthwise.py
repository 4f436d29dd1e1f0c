"""Depthwise convolution, a piece of an output line and eight channels at a time.

The piece's inputs, padding included, are first scattered to a strip for each channel, where the lines of one x lie side
by side. The taps of an output are then adjacent bytes, and one instruction sums up to sixteen of them.
"""

from __future__ import annotations

import numpy as np

from tinyarena.kernels import convolution
from tinyarena.kernels.subset import Ints
from tinyarena.kernels.window import window_corner

from ....program.steps import Scratch, Step, View
from ...intrinsics import advance, stack_words, unrolled
from ...target import Target
from ...variants.registry import geometry_of, specialise, variant
from .cpus import Helium
from .rounding import LANES, FourChannels, Output, channel_count, filter_constants, rounds
from .vectors import ADDRESS, VECTOR_BYTES, WORD, Routine, Value, constant, routine

_STRIPS = 8  # and one more, which takes the lines that are padding
_MOST_TAPS = 64
_TILE_ALLOWANCE = 576  # scratch that a step may have even where the plan has no gap for it
_MOST_TILE_BYTES = 2048

# The words that describe a piece. Each line of the filter adds two: its offset in the input, and 1 if it is inside.
_OUTPUTS = 0
_STRIP_BYTES = 1
_FIRST_INSIDE = 2  # as an offset in a strip
_COLUMNS_INSIDE = 3
_LINES = 4


class Depthwise(convolution.Convolution):
    tile: Ints
    most_outputs: int  # in a piece


def _pad(out: Routine, tile: Value, strip: Value) -> None:
    padding = out.spread(out.field("input_zero_point"), VECTOR_BYTES)
    with out.repeat(rounds(out, out.do("mul", strip, _STRIPS), VECTOR_BYTES), tile) as state:
        out.store(state[0], padding)
        state[0] = out.at(state[0], VECTOR_BYTES)


def _places(out: Routine, piece: Value, strip: Value) -> list[Value]:
    """Where each line's lanes go in the tile."""
    spare = out.do("mul", strip, _STRIPS)
    from_spare = out.do("mul", constant(range(-_STRIPS, 0)), strip)
    return [
        out.do("add", out.do("mul", from_spare, out.word(piece, 4 * (_LINES + 2 * y + 1))), out.do("add", spare, y))
        for y in range(out.constants["filter_height"])
    ]


def _fill(out: Routine, source: Value, piece: Value, places: list[Value], left: Value) -> None:
    mask, depth = out.first_lanes(left, _STRIPS), out.field("in_channels")
    lines = [out.at(source, out.word(piece, 4 * (_LINES + 2 * y))) for y in range(len(places))]
    first = out.at(out.field("tile", ADDRESS), out.word(piece, 4 * _FIRST_INSIDE))
    with out.repeat(out.word(piece, 4 * _COLUMNS_INSIDE), first, *lines) as state:
        tile, *lines = state
        for offsets, values in zip(places, [out.load(line, _STRIPS, mask) for line in lines], strict=True):
            out.scatter(tile, offsets, values)
        state[:] = out.at(tile, len(lines)), *(out.at(line, depth) for line in lines)


def _weights_by_x(out: Routine, start: Value) -> list[Value]:
    """A channel's weights in the order of a strip, and zero beyond the last."""
    height, width = out.constants["filter_height"], out.constants["filter_width"]
    order = [y * width + x for x in range(width) for y in range(height)]
    parts = [order[at : at + VECTOR_BYTES] for at in range(0, len(order), VECTOR_BYTES)]
    return [
        out.gather(start, constant(part + [0] * (VECTOR_BYTES - len(part))), out.first_lanes(len(part), VECTOR_BYTES))
        for part in parts
    ]


def _slide(out: Routine, four: FourChannels, strips: list[Value], target: Value, count: Value) -> None:
    filters = [_weights_by_x(out, start) for start in four.weights]
    output, depth = Output(out), out.field("out_channels")
    with out.repeat(count, target, *strips) as state:
        target, *strips = state
        totals = []
        for strip, parts in zip(strips, filters, strict=True):
            total = WORD
            for index, weights in enumerate(parts):
                total = out.dot(total, weights, out.load(out.at(strip, index * VECTOR_BYTES), VECTOR_BYTES))
            totals.append(total)
        four.store(target, totals, output)
        stride = out.constants["stride_x"] * out.constants["filter_height"]
        state[:] = out.at(target, depth), *(out.at(strip, stride) for strip in strips)


def _write_piece(out: Routine, source: Value, target: Value, piece: Value) -> None:
    tile, strip, count = out.field("tile", ADDRESS), out.word(piece, 4 * _STRIP_BYTES), channel_count(out)
    _pad(out, tile, strip)
    places = _places(out, piece, strip)
    with out.repeat(rounds(out, count, _STRIPS), source, out.field("words", ADDRESS), target, count) as group:
        _fill(out, group[0], piece, places, group[3])
        with out.repeat(rounds(out, out.do("smin", group[3], _STRIPS), LANES), tile, *group[1:]) as state:
            first, records, target, left = state
            strips = [out.at(first, out.do("mul", strip, lane)) for lane in range(LANES + 1)]
            four = FourChannels(out, records, left)
            _slide(out, four, strips[:LANES], target, out.word(piece, 4 * _OUTPUTS))
            state[:] = strips[LANES], four.next, out.at(target, LANES), out.do("sub", left, LANES)
        group[:] = out.at(group[0], _STRIPS), *state[1:]


@routine(_write_piece)
def _convolve_piece(step: Depthwise, source: Ints, target: Ints, piece: Ints) -> None: ...


def convolve(step: Depthwise) -> None:
    piece = stack_words(_LINES + 2 * step.filter_height)
    row = step.row_start
    while row < step.row_end:
        image, top, left = window_corner(step, row)
        count = min(step.out_width - row % step.out_width, step.row_end - row, step.most_outputs)
        width = (count - 1) * step.stride_x + step.filter_width
        piece[_OUTPUTS] = count
        piece[_STRIP_BYTES] = width * step.filter_height
        piece[_FIRST_INSIDE] = max(-left, 0) * step.filter_height
        piece[_COLUMNS_INSIDE] = min(width, step.in_width - left) - max(-left, 0)
        for y in unrolled(step.filter_height):
            line = min(max(top, 0), step.in_height - 1)
            piece[_LINES + 2 * y] = line * step.in_width * step.in_channels
            piece[_LINES + 2 * y + 1] = line == top
            top += step.dilation_y
        source = advance(step.source, (image + max(left, 0)) * step.in_channels + step.channel_start)
        _convolve_piece(step, source, advance(step.target, row * step.out_channels + step.channel_start), piece)
        row += count


@variant(convolution.convolve, on=Helium)
def _in_strips(step: Step, cpu: Target, room: int) -> Step | None:
    window = geometry_of(step)
    is_one_to_one = step.number("group_inputs") == step.number("group_outputs") == 1
    last_left = (window.out_width - 1) * window.stride_x - window.pad_left
    always_meets_input = window.pad_left < window.filter_width and last_left < window.in_width
    suits = window.dilation_x == 1 and window.taps <= _MOST_TAPS and step.view("target").dtype == np.int8
    if not (is_one_to_one and always_meets_input and suits):
        return None
    column = (_STRIPS + 1) * window.filter_height
    most_width = min(max(room, _TILE_ALLOWANCE), _MOST_TILE_BYTES) // column
    fitting = max((most_width - window.filter_width) // window.stride_x + 1, 1)
    most_outputs = min(fitting, step.row_block)
    # The spare strip is long enough for the last vector that is read or padded.
    size = max(((most_outputs - 1) * window.stride_x + window.filter_width) * column, (_STRIPS + 1) * VECTOR_BYTES)
    shape = {name: step.number(name) for name in ("filter_height", "filter_width", "stride_x")}
    tile = View(Scratch(size), np.dtype(np.int8))
    return specialise(step, convolve, shape | filter_constants(step), tile=tile, most_outputs=most_outputs)
