"""Depthwise convolution, a piece of an output line and four channels at a time.

The inputs of that piece are first copied to a tile, padding included: for each x, a word of four channels for each line
of the filter. The loop over the tile then has no borders, and the same constant offsets in every layer.
"""

from __future__ import annotations

from collections.abc import Mapping

from tinyarena.kernels.convolution import Convolution
from tinyarena.kernels.fixed_point import clamp
from tinyarena.kernels.subset import Ints, wrap_i32
from tinyarena.kernels.window import window_corner

from ..intrinsics import advance, as_int8, as_int32, as_unaligned_int32, inline, noinline, stack_words, unrolled
from .blocks import Routine
from .columns import BY_ALIGNED_WORDS, zero_point_word
from .rounding import GENERAL, USUAL_SHIFT, general_output, usual_output

LANES = 4

# Words of a piece.
_CORNER = 0  # the first input inside the image
_INTERIOR = 1  # its place in the tile
_LINES = 2
_COLUMNS = 3  # inside the image; in a segmented tile, the x of the first tap
_PIECE_WORDS = 4


class Depthwise(Convolution):
    tile: Ints
    most_outputs: int  # in a piece
    copying: int
    rounding: int  # of the channels with a usual shift
    has_odd_shifts: int  # nearly dead channels have them, in many trained models
    is_clamped: int  # the limits are narrower than int8's
    is_unrolled: int  # the filter's size and `tap_distance` are constants
    tap_distance: int  # in columns of the tile
    # Never constants, so that layers with other filters share `_start_piece`.
    tile_height: int
    tile_stride: int
    tile_reach: int  # the columns that one output needs
    is_segmented: int  # the taps lie so far apart that each has its own piece of the tile, without what is between
    flip: int  # -128 if the tile holds unsigned bytes, 128 above the inputs; else 0
    narrow_cpu: int


@inline
def convolve_in_tiles(step: Depthwise, slide: Routine) -> None:
    """`slide(step, tile, record, target, count, lanes)` computes `count` outputs in each of `lanes` channels."""
    row = step.row_start
    piece = stack_words(_PIECE_WORDS)
    while row < step.row_end:
        count = min(min(step.out_width - row % step.out_width, step.row_end - row), step.most_outputs)
        _start_piece(step, piece, row, count)
        target = advance(step.target, row * step.out_channels)
        record = step.words
        channel = step.channel_start
        while channel < step.channel_end:
            lane = channel // step.group_outputs % LANES
            if channel % (LANES * step.group_outputs) == 0 or channel == step.channel_start:
                _fill_tile(step, piece, advance(step.source, piece[_CORNER] + channel // step.group_outputs - lane))
            tile = advance(as_int8(step.tile), lane)
            lanes = _usual_lanes(step, record, min(LANES - lane, step.channel_end - channel))
            if step.rounding != GENERAL and (not step.has_odd_shifts or lanes > 0):
                slide(step, tile, record, advance(target, channel), count, lanes)
            else:
                _slide_generally(step, tile, record, advance(target, channel), count)
                lanes = 1
            record = advance(record, lanes * step.record_words)
            channel += lanes
        row += count


@inline
def _usual_lanes(step: Depthwise, record: Ints, most: int) -> int:
    """How many channels `slide` can take at once."""
    most = most if step.group_outputs == 1 else 1
    for lane in range(most if step.has_odd_shifts else 0):
        if record[(lane + 1) * step.record_words - 1] > USUAL_SHIFT:
            return lane
    return most


@noinline
def _start_piece(step: Depthwise, piece: Ints, row: int, count: int) -> None:
    """Find the part of the tile that lies inside the image, and pad the rest."""
    image, top, left = window_corner(step, row)
    first, end = 0, step.tile_height
    while first < end and top + first * step.dilation_y < 0:
        first += 1
    while first < end and top + (end - 1) * step.dilation_y >= step.in_height:
        end -= 1
    width = (count - 1) * step.tile_stride + step.tile_reach
    skipped = 0 if step.is_segmented else min(max(-left, 0), width)
    columns = 0 if step.is_segmented else max(min(width, step.in_width - left) - skipped, 0)
    piece[_CORNER] = (image + (top + first * step.dilation_y) * step.in_width + left + skipped) * step.in_channels
    piece[_INTERIOR] = skipped * step.tile_height + first
    piece[_LINES] = end - first
    piece[_COLUMNS] = left if step.is_segmented else columns
    word, tile, at = _flipped(step, zero_point_word(step)), step.tile, 0
    while at < width * step.tile_height:
        if at == skipped * step.tile_height and end - first == step.tile_height:
            at += columns * step.tile_height
            skipped = -1
        else:
            tile[at] = word
            at += 1


@inline
def _fill_tile(step: Depthwise, piece: Ints, source: Ints) -> None:
    tile = advance(step.tile, piece[_INTERIOR])
    if not step.is_segmented:
        _copy_columns(step, source, tile, piece[_LINES], piece[_COLUMNS])
        return
    for x in range(step.filter_width):
        left = piece[_COLUMNS] + x * step.dilation_x
        skipped = max(-left, 0)
        inside = advance(source, (x * step.dilation_x + skipped) * step.in_channels)
        interior = advance(tile, (x * step.tap_distance + skipped) * step.filter_height)
        _copy_columns(step, inside, interior, piece[_LINES], min(step.tap_distance, step.in_width - left) - skipped)


@noinline
def _copy_columns(step: Depthwise, source: Ints, tile: Ints, lines: int, columns: int) -> None:
    line = step.dilation_y * step.in_width * step.in_channels
    while lines > 0 and columns > 0:
        if lines >= 3:
            _copy_lines(step, source, tile, line, columns, 3)
        elif lines == 2:
            _copy_lines(step, source, tile, line, columns, 2)
        else:
            _copy_lines(step, source, tile, line, columns, 1)
        source, tile, lines = advance(source, 3 * line), advance(tile, 3), lines - 3


@inline
def _copy_lines(step: Depthwise, source: Ints, tile: Ints, line: int, columns: int, lines: int) -> None:
    depth = step.in_channels
    for _ in range(columns):
        for y in unrolled(lines):
            at = advance(source, y * line)
            tile[y] = _flipped(step, as_int32(at)[0] if step.copying == BY_ALIGNED_WORDS else as_unaligned_int32(at)[0])
        source = advance(source, depth)
        tile = advance(tile, step.filter_height)


@inline
def _flipped(step: Depthwise, word: int) -> int:
    return word ^ wrap_i32((step.flip & 0xFF) * 0x01010101)


@inline
def _tap(step: Depthwise, y: int, x: int) -> int:
    return (x * step.filter_height + y) * LANES


@inline
def _input(step: Depthwise, tile: Ints, y: int, x: int) -> int:
    return tile[_tap(step, y, x * step.tap_distance)] ^ step.flip


@inline
def _sum_in_loops(step: Depthwise, tile: Ints, record: Ints) -> int:
    weights = as_int8(advance(record, 1))
    total = record[0]
    for y in range(step.filter_height):
        for x in range(step.filter_width):
            total = wrap_i32(total + _input(step, tile, y, x) * weights[x])
        weights = advance(weights, step.filter_width)
    return total


@inline
def _sum_unrolled(step: Depthwise, tile: Ints, record: Ints) -> int:
    weights = as_int8(advance(record, 1))
    total = record[0]
    for y in unrolled(step.filter_height):
        for x in unrolled(step.filter_width):
            total = wrap_i32(total + _input(step, tile, y, x) * weights[y * step.filter_width + x])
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


@inline
def each_lane(step: Depthwise, tile: Ints, record: Ints, target: Ints, count: int, lanes: int, slide: Routine) -> None:
    for lane in range(lanes):
        slide(step, advance(tile, lane), advance(record, lane * step.record_words), advance(target, lane), count)


@inline
def _slide_lanes(step: Depthwise, tile: Ints, record: Ints, target: Ints, count: int, lanes: int) -> None:
    each_lane(step, tile, record, target, count, lanes, _slide)


def convolve(step: Depthwise) -> None:
    convolve_in_tiles(step, _slide_lanes)


def tap_offsets(shape: Mapping[str, int]) -> list[int]:
    """Where the input of each of the filter's weights lies in the tile."""
    height, taps_across = shape["filter_height"], range(shape["filter_width"])
    return [(x * shape["tap_distance"] * height + y) * LANES for y in range(height) for x in taps_across]
