"""Works out the record and the scratch of an int8 convolution, in blocks of pixels or in tiles."""

from __future__ import annotations

import numpy as np

from tinyarena.kernels.convolution import convolve

from ...graph.window import Geometry
from ...program.steps import Kernel, Scratch, Step, View
from ..target import Target
from . import depthwise, paired
from .blocks import BLOCK
from .columns import BY_ALIGNED_WORDS, BY_ANY_WORDS, BY_BYTES
from .registry import geometry_of, specialise, variant
from .rounding import GENERAL, has_odd_shifts, rounding_of

# Scratch that a step may always have, even where the plan has no gap for it.
BLOCK_ALLOWANCE = 3072
_DENSE_ALLOWANCE = 768
_LONGEST_SHORT_LINE = 16  # in copies
_MOST_UNROLLED_TAPS = 25
_MOST_OUTPUTS_IN_TILE = 48
_INT8, _INT32 = np.dtype(np.int8), np.dtype(np.int32)


def _copying(window: Geometry, cpu: Target) -> int:
    if cpu.has_unaligned_words:
        return BY_ANY_WORDS
    return BY_ALIGNED_WORDS if window.in_channels % 4 == 0 else BY_BYTES


def _is_clamped(step: Step) -> bool:
    return (step.number("low"), step.number("high")) != (-128, 127)


def _gathering(window: Geometry, cpu: Target) -> dict[str, int]:
    reach_y = (window.out_height - 1) * window.stride_y + (window.filter_height - 1) * window.dilation_y
    reach_x = (window.out_width - 1) * window.stride_x + (window.filter_width - 1) * window.dilation_x
    has_border = window.pad_top > 0 or window.pad_left > 0 or reach_y >= window.in_height or reach_x >= window.in_width
    is_spaced = window.dilation_x > 1 and window.filter_width > 1
    has_whole_lines = window.filter_width == window.in_width and window.dilation_y == 1
    is_adjacent = not is_spaced and (window.filter_height == 1 or has_whole_lines)
    keeps_places = (window.in_height, window.in_width) == (window.out_height, window.out_width) and not has_border
    copying, line = _copying(window, cpu), window.filter_width * window.in_channels
    is_short = not is_adjacent and line <= _LONGEST_SHORT_LINE * (1 if copying == BY_BYTES else 4)
    return {
        "is_flat": keeps_places and window.taps == 1,
        "is_adjacent": is_adjacent,
        "has_border": has_border,
        "is_spaced": is_spaced,
        "copying": copying,
        "short_line": line if is_short else 0,
    }


def column_bytes(step: Step, cpu: Target) -> tuple[int, int]:
    """The size of a column, and of the room in which to gather one."""
    gathering, column = _gathering(geometry_of(step), cpu), 4 * (step.number("record_words") - 3)
    return column, 0 if gathering["is_adjacent"] and not gathering["has_border"] else column


def column_constants(step: Step, cpu: Target) -> dict[str, int]:
    rounding = GENERAL if has_odd_shifts(step) else rounding_of(step)
    return {**_gathering(geometry_of(step), cpu), "rounding": rounding, "is_clamped": _is_clamped(step)}


def is_long_dense(step: Step, cpu: Target, room: int) -> bool:
    """Whether its one column, widened, would take too much scratch."""
    column, staged = column_bytes(step, cpu)
    return step.rows == 1 and 2 * column + staged > max(room, _DENSE_ALLOWANCE)


def in_blocks(
    step: Step,
    cpu: Target,
    room: int,
    kernel: Kernel,
    *,
    widens_singles: bool = False,
    unrolling: int = 0,
) -> Step | None:
    """`kernel` calls `convolve_in_blocks`. Its assembled loops take `unrolling` words of a column a round."""
    window = geometry_of(step)
    if step.number("group_inputs") != window.in_channels:
        return None
    column, staged = column_bytes(step, cpu)
    fits_blocks = cpu.has_memory_to_spare or 2 * BLOCK * column + 2 * staged <= max(room, BLOCK_ALLOWANCE)
    has_blocks = step.rows >= BLOCK and fits_blocks
    spread = 2 * column * (BLOCK if has_blocks else widens_singles)
    scratch = Scratch(spread + staged * (2 if has_blocks else 1))
    groups, per_round = column // 4, unrolling * (1 if has_blocks else 2)
    lead = groups % per_round if per_round else 0
    constants = {
        **column_constants(step, cpu),
        "lead_groups": lead,
        "loop_groups": per_round if lead < groups else 0,
        "has_blocks": has_blocks,
        "narrow_cpu": not cpu.has_high_multiply,
    }
    views = {"spread": View(scratch, _INT32), "staging": View(scratch, _INT8, spread)}
    return specialise(step, kernel, constants, **views, groups=groups)


@variant(convolve)
def _in_pairs(step: Step, cpu: Target, room: int) -> Step | None:
    return in_blocks(step, cpu, room, paired.convolve)


@variant(convolve)
def in_tiles(step: Step, cpu: Target, room: int) -> Step | None:
    window = geometry_of(step)
    if step.number("group_inputs") != 1 or window.in_channels == 1:
        return None
    for most_outputs in range(min(step.row_block, _MOST_OUTPUTS_IN_TILE), 0, -1):
        span = (most_outputs - 1) * window.stride_x + 1
        tap_distance = min(window.dilation_x, span)
        size = (span + (window.filter_width - 1) * tap_distance) * window.filter_height * depthwise.LANES
        if size <= max(room, BLOCK_ALLOWANCE):
            break
    is_unrolled = window.taps <= _MOST_UNROLLED_TAPS
    shape = ("filter_height", "filter_width", "record_words") if is_unrolled else ()
    constants = {
        **{name: step.number(name) for name in (*shape, "group_outputs")},
        "rounding": rounding_of(step),
        "has_odd_shifts": has_odd_shifts(step),
        "is_clamped": _is_clamped(step),
        "copying": _copying(window, cpu),
        "is_unrolled": is_unrolled,
        "tap_distance": tap_distance,
        "is_segmented": tap_distance < window.dilation_x and window.filter_width > 1,
        "flip": 0,
        "narrow_cpu": not cpu.has_high_multiply,
    }
    reach = (window.filter_width - 1) * tap_distance + 1
    fields = {"tile_height": window.filter_height, "tile_stride": window.stride_x, "tile_reach": reach}
    return specialise(
        step, depthwise.convolve, constants, **fields, tile=View(Scratch(size), _INT32), most_outputs=most_outputs
    )
