"""The quantised softmax over vectors so short that the sum of their exponentials cannot saturate."""

from __future__ import annotations

from tinyarena.kernels import softmax as plain
from tinyarena.kernels.fixed_point import scale_q31
from tinyarena.kernels.softmax import SUM_INTEGER_BITS, Softmax, reciprocal

from ...program.steps import Step
from ..intrinsics import advance
from ..target import Target
from .boards import board_variant
from .registry import specialise


def softmax(step: Softmax) -> None:
    """Nothing here is below zero, which makes rounding simple."""
    for row in range(step.row_start, step.row_end):
        source, target = advance(step.source, row * step.depth), advance(step.target, row * step.depth)
        largest, total = source[0], 0
        for at in range(1, step.depth):
            largest = max(largest, source[at])
        for at in range(step.depth):
            total += (step.exponentials[min(largest - source[at], step.last_entry)] >> SUM_INTEGER_BITS - 1) + 1 >> 1
        fraction, places = reciprocal(total)
        places = min(places + 30 - step.output_bits, 31)
        for at in range(step.depth):
            share = scale_q31(fraction, step.exponentials[min(largest - source[at], step.last_entry)])
            target[at] = min((share >> places) + 1 >> 1, (1 << step.output_bits) - 1) + step.low


@board_variant(plain.softmax)
def _of_short_vectors(step: Step, cpu: Target, room: int) -> Step | None:
    if step.number("depth") >= 1 << SUM_INTEGER_BITS:
        return None
    return specialise(step, softmax, {name: step.number(name) for name in ("output_bits", "low")})
