"""Variants of the int8 sum and of max pooling."""

from __future__ import annotations

from dataclasses import replace

from tinyarena.kernels.add import HEADROOM, Add, add
from tinyarena.kernels.fixed_point import clamp, scale_q31
from tinyarena.kernels.pooling import Pool, covered_taps, max_pool, max_pool_pixel

from ...program.steps import Step
from ..intrinsics import advance, unrolled
from ..target import Target
from .registry import geometry_of, specialise, variant
from .rounding import USUAL_SHIFT, usual_output, usual_rounding

_MOST_UNROLLED_TAPS = 9


class UsualAdd(Add):
    rounding: int
    narrow_cpu: int
    shifts_fine: int


def _add(step: UsualAdd) -> None:
    coarse, fine, target = (
        advance(step.coarse, step.row_start),
        advance(step.fine, step.row_start),
        advance(step.target, step.row_start),
    )
    offset = step.coarse_zero_point << (HEADROOM - 1)
    fine_zero_point, fine_multiplier, fine_places = step.fine_zero_point, step.fine_multiplier, ~step.fine_shift
    multiplier, shift, zero_point = step.multiplier, step.shift, step.output_zero_point
    for at in range(step.row_end - step.row_start):
        scaled = scale_q31((fine[at] - fine_zero_point) << HEADROOM, fine_multiplier)
        if step.shifts_fine:
            scaled = (((scaled + (scaled >> 31)) >> fine_places) + 1) >> 1
        total = (coarse[at] << (HEADROOM - 1)) - offset + scaled
        value = usual_output(total, multiplier, shift, zero_point, step.rounding, step.narrow_cpu)
        target[at] = clamp(value, step.low, step.high)


@variant(add)
def _usual_add(step: Step, cpu: Target, room: int) -> Step | None:
    if step.number("shift") > USUAL_SHIFT or step.number("multiplier") == 0:
        return None
    constants = {
        "rounding": usual_rounding(step),
        "narrow_cpu": not cpu.has_high_multiply,
        "shifts_fine": step.number("fine_shift") < 0,
        "low": step.number("low"),
        "high": step.number("high"),
    }
    return specialise(step, _add, constants)


def _max_pool(step: Pool) -> None:
    depth = step.in_channels
    line = step.in_width * depth
    for row in range(step.row_start, step.row_end):
        first, height, width = covered_taps(step, row)
        if height < step.filter_height or width < step.filter_width:
            max_pool_pixel(step, row)
            continue
        source, target = advance(step.source, first), advance(step.target, row * depth)
        for channel in range(step.channel_start, step.channel_end):
            largest = step.low
            for y in unrolled(step.filter_height):
                for x in unrolled(step.filter_width):
                    largest = max(largest, advance(source, y * line + x * depth)[channel])
            target[channel] = min(largest, step.high)


@variant(max_pool)
def _unrolled_max_pool(step: Step, cpu: Target, room: int) -> Step | None:
    if geometry_of(step).taps > _MOST_UNROLLED_TAPS:
        return None
    return replace(step, kernel=_max_pool, specialised=frozenset(("filter_height", "filter_width", "low", "high")))
