"""A variant of the int8 sum."""

from __future__ import annotations

from tinyarena.kernels.add import HEADROOM, Add, add
from tinyarena.kernels.fixed_point import clamp

from ...program.steps import Step
from ..intrinsics import advance
from ..target import Target
from .registry import specialise, variant
from .rounding import USUAL_SHIFT, usual_output, usual_rounding

_PLACES = 31 - HEADROOM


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
    fine_zero_point, fine_places = step.fine_zero_point, ~step.fine_shift
    upper, lower = step.fine_multiplier >> _PLACES, step.fine_multiplier & ((1 << _PLACES) - 1)
    multiplier, shift, zero_point = step.multiplier, step.shift, step.output_zero_point
    for at in range(step.row_end - step.row_start):
        # `scale_q31` of a value with nine bits, by a multiplier in two parts.
        value = fine[at] - fine_zero_point
        scaled = value * upper + ((value * lower + (1 << (_PLACES - 1))) >> _PLACES)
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
