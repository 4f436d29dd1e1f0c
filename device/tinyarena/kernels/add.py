"""The sum of two int8 tensors of one shape: the residual connection."""

from .fixed_point import clamp, requantise
from .subset import Ints, Step, wrap_i32

HEADROOM = 20


class Add(Step):
    """Both inputs are brought to twice the larger of their scales, which for `coarse` is only a shift."""

    coarse: Ints
    fine: Ints
    target: Ints
    coarse_zero_point: int
    fine_zero_point: int
    fine_multiplier: int
    fine_shift: int
    multiplier: int
    shift: int
    output_zero_point: int
    low: int
    high: int


def add(step: Add) -> None:
    for row in range(step.row_start, step.row_end):
        coarse = (step.coarse[row] - step.coarse_zero_point) << (HEADROOM - 1)
        fine = requantise((step.fine[row] - step.fine_zero_point) << HEADROOM, step.fine_multiplier, step.fine_shift)
        value = wrap_i32(requantise(coarse + fine, step.multiplier, step.shift) + step.output_zero_point)
        step.target[row] = clamp(value, step.low, step.high)
