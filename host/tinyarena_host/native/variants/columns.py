"""The inputs under a filter as one run of bytes, a column, so that a convolution becomes dot products."""

from __future__ import annotations

from tinyarena.kernels.convolution import Convolution
from tinyarena.kernels.subset import Ints, wrap_i32
from tinyarena.kernels.window import window_corner

from ..intrinsics import advance, as_int32, as_unaligned_int32, inline, noinline, unrolled

# How bytes may be copied.
BY_BYTES = 0
BY_ALIGNED_WORDS = 1
BY_ANY_WORDS = 2

# Words of a walk over the output pixels.
_IMAGE = 0
_TOP = 1
_LEFT = 2
_COLUMNS_LEFT = 3
WALK_WORDS = 4


class Columns(Convolution):
    staging: Ints  # room for two columns
    groups: int  # the words in a column
    is_flat: int  # each output pixel reads just the input pixel in its own place
    is_adjacent: int  # a column inside the image is one run of the input already
    has_border: int
    is_spaced: int  # the taps of a line are not adjacent
    copying: int
    short_line: int  # the bytes in each line of the filter, if they are few enough to copy without a loop


@noinline
def start_walk(step: Columns, walk: Ints, row: int) -> None:
    image, top, left = window_corner(step, row)
    walk[_IMAGE] = image
    walk[_TOP] = top
    walk[_LEFT] = left
    walk[_COLUMNS_LEFT] = step.out_width - row % step.out_width


@inline
def next_column(step: Columns, walk: Ints, row: int, staging: Ints) -> Ints:
    """The column of `row`, where the walk stands. It is in the input or in `staging`."""
    if step.is_flat:
        return advance(step.source, row * step.in_channels)
    return _gather(step, walk, row, staging)


@noinline
def _gather(step: Columns, walk: Ints, row: int, staging: Ints) -> Ints:
    top = walk[_TOP]
    left = walk[_LEFT]
    corner = advance(step.source, (walk[_IMAGE] + top * step.in_width + left) * step.in_channels)
    walk[_LEFT] = left + step.stride_x
    walk[_COLUMNS_LEFT] -= 1
    if walk[_COLUMNS_LEFT] == 0:
        start_walk(step, walk, row + 1)
    return column_at(step, corner, top, left, staging)


@inline
def column_at(step: Columns, corner: Ints, top: int, left: int, staging: Ints) -> Ints:
    """`corner` points at the first tap, as if the image had no border."""
    if step.is_spaced:
        _gather_taps(step, corner, top, left, staging)
    elif step.has_border and not _is_inside(step, top, left):
        gather_at_border(step, corner, top, left, staging)
    elif step.is_adjacent:
        return corner
    else:
        _gather_lines(step, corner, staging)
    return staging


@inline
def _is_inside(step: Columns, top: int, left: int) -> bool:
    bottom = top + (step.filter_height - 1) * step.dilation_y
    return (top | left) >= 0 and bottom < step.in_height and left + step.filter_width <= step.in_width


@inline
def _gather_lines(step: Columns, source: Ints, target: Ints) -> None:
    size = step.short_line if step.short_line else step.filter_width * step.in_channels
    line = step.dilation_y * step.in_width * step.in_channels
    for _ in range(step.filter_height):
        if step.short_line:
            _copy_short(source, target, step.short_line, step.copying)
        else:
            _copy(source, target, size, step.copying)
        source = advance(source, line)
        target = advance(target, size)


@noinline
def gather_at_border(step: Columns, source: Ints, top: int, left: int, target: Ints) -> None:
    _fill_with_zero_point(step, target)
    depth = step.in_channels
    skipped = max(-left, 0)
    size = (min(step.filter_width, step.in_width - left) - skipped) * depth
    source = advance(source, skipped * depth)
    target = advance(target, skipped * depth)
    for _ in range(step.filter_height if size > 0 else 0):
        if 0 <= top < step.in_height:
            _copy(source, target, size, step.copying)
        top += step.dilation_y
        source = advance(source, step.dilation_y * step.in_width * depth)
        target = advance(target, step.filter_width * depth)


@inline
def _gather_taps(step: Columns, corner: Ints, top: int, left: int, target: Ints) -> None:
    if step.has_border:
        _fill_with_zero_point(step, target)
    depth = step.in_channels
    for down in range(0, step.filter_height * step.dilation_y, step.dilation_y):
        for across in range(0, step.filter_width * step.dilation_x, step.dilation_x):
            if 0 <= top + down < step.in_height and 0 <= left + across < step.in_width:
                _copy(advance(corner, (down * step.in_width + across) * depth), target, depth, step.copying)
            target = advance(target, depth)


@inline
def zero_point_word(step: Convolution) -> int:
    return wrap_i32((step.input_zero_point & 0xFF) * 0x01010101)


@inline
def _fill_with_zero_point(step: Columns, column: Ints) -> None:
    word = zero_point_word(step)
    words = as_int32(column)
    for index in range(step.groups):
        words[index] = word


@inline
def _copy_word(source: Ints, target: Ints, at: int, copying: int) -> None:
    if copying == BY_BYTES:  # stores that follow each other share one barrier on an ESP32
        source, target = advance(source, at), advance(target, at)
        target[0], target[1], target[2], target[3] = source[0], source[1], source[2], source[3]
    elif copying == BY_ALIGNED_WORDS:
        as_int32(advance(target, at))[0] = as_int32(advance(source, at))[0]
    else:
        as_unaligned_int32(advance(target, at))[0] = as_unaligned_int32(advance(source, at))[0]


@inline
def _copy_short(source: Ints, target: Ints, size: int, copying: int) -> None:
    whole = size & -4
    for at in unrolled(0, whole, 4):
        _copy_word(source, target, at, copying)
    for at in unrolled(whole, size):
        target[at] = source[at]


@inline
def _copy(source: Ints, target: Ints, size: int, copying: int) -> None:
    """At least one byte. Counting down makes the shortest loops."""
    if copying != BY_ALIGNED_WORDS and size < 4:
        while size:
            size -= 1
            target[size] = source[size]
        return
    size -= 4
    while size > 0:
        _copy_word(source, target, size, copying)
        size -= 4
    _copy_word(source, target, 0, copying)
