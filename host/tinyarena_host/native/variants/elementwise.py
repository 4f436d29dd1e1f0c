"""A variant of the int8 sum."""

from __future__ import annotations

from tinyarena.kernels.add import HEADROOM, Add, add
from tinyarena.kernels.fixed_point import clamp

from ...program.steps import Step
from ..intrinsics import advance, inline
from ..target import Target
from .registry import specialise, variant
from .rescaling import is_normal
from .rounding import USUAL_SHIFT, scale_by_high_word, usual_output, usual_rounding

_PLACES = 31 - HEADROOM


class UsualAdd(Add):
    rounding: int
    narrow_cpu: int
    shifts_fine: int


@inline
def _scaled_fine(step: UsualAdd, value: int) -> int:
    """`scale_q31` of a value with nine bits and its headroom."""
    if not step.narrow_cpu:
        return scale_by_high_word((value << HEADROOM) - (step.fine_zero_point << HEADROOM), step.fine_multiplier)
    value -= step.fine_zero_point
    upper, lower = step.fine_multiplier >> _PLACES, step.fine_multiplier & ((1 << _PLACES) - 1)
    return value * upper + ((value * lower + (1 << (_PLACES - 1))) >> _PLACES)


def _add(step: UsualAdd) -> None:
    coarse, fine, target = (
        advance(step.coarse, step.row_start),
        advance(step.fine, step.row_start),
        advance(step.target, step.row_start),
    )
    offset = step.coarse_zero_point << (HEADROOM - 1)
    left = step.row_end - step.row_start
    while True:
        scaled = _scaled_fine(step, fine[0])
        if step.shifts_fine:
            scaled = ((scaled + (scaled >> 31)) >> ~step.fine_shift) + (1 - 2 * offset) >> 1
        else:
            scaled -= offset
        total = (coarse[0] << (HEADROOM - 1)) + scaled
        value = usual_output(total, step.multiplier, step.shift, step.output_zero_point, step.rounding, step.narrow_cpu)
        target[0] = clamp(value, step.low, step.high)
        coarse, fine, target, left = advance(coarse, 1), advance(fine, 1), advance(target, 1), left - 1
        if not left:
            break


@variant(add)
def _usual_add(step: Step, cpu: Target, room: int) -> Step | None:
    if step.number("shift") > USUAL_SHIFT or step.number("multiplier") == 0:
        return None
    constants = {
        "rounding": usual_rounding(step),
        "narrow_cpu": not (cpu.has_high_multiply and is_normal(step.number("fine_multiplier"))),
        "shifts_fine": step.number("fine_shift") < 0,
        "low": step.number("low"),
        "high": step.number("high"),
    }
    return specialise(step, _add, constants)
