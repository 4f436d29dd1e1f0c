"""1 / sqrt(x) of quantised values, in TFLM's fixed-point arithmetic."""

from .fixed_point import requantise
from .normalising import inverse_square_root
from .subset import Ints, Step

ROOT_BITS = 20  # the fraction bits of the root before it is rescaled


class InverseRoot(Step):
    source: Ints
    target: Ints
    input_zero_point: int
    multiplier: int
    shift: int
    output_zero_point: int
    high: int


def inverse_root(step: InverseRoot) -> None:
    for row in range(step.row_start, step.row_end):
        value = step.source[row] - step.input_zero_point
        result = step.high
        if value > 0:
            multiplier, shift = inverse_square_root(value)
            root = requantise(1, multiplier, shift + ROOT_BITS)
            result = min(requantise(root, step.multiplier, step.shift) + step.output_zero_point, result)
        step.target[row] = result
